"""Words a server's failure for a list of thousands, where nobody opens each one's output."""

import re

from probeid import limits
from probeid.errors import ProbeIDError, StartError

# As Python, Node and argument parsers name what ended a program.
_ERROR_LINE = re.compile(r"(?m)^(?:[\w.-]+: )?[\w.]*(?:[Ee]rror|ERROR|Exception)(?: \[\w+\])?: .+")


def reason_for(error: ProbeIDError) -> str:
    """A failed start ends with the last error that the server named."""
    named = _ERROR_LINE.findall(error.detail) if isinstance(error, StartError) else []
    if not named:
        return str(error)
    return f"{str(error).rpartition('; ')[0] or error}: {named[-1][: limits.QUOTED_CHARACTERS]}"
