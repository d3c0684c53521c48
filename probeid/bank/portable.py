"""Which recorded calls would get the same answer on someone's real machine, as far as a bank can tell."""

import re
from collections.abc import Iterable

from probeid.bank.model import Entry, Step
from probeid.canonical.form import REQUESTS
from probeid.model.values import stable_json

# Places that exist only in a sandbox, secrets, and questions that another client might answer.
_LOCAL = re.compile(rf"/(?:data|tmp|opt|home)\b|\$\{{secret:|input_required|{re.escape(REQUESTS)}")


def portable_steps(tool: str, entries: Iterable[Entry]) -> list[Step]:
    """The tool's real answers that need no earlier call, and that name nothing of the sandbox."""
    alone = (entry.steps[0] for entry in entries if entry.is_lone_call and not entry.client)
    real = (step for step in alone if step.call.tool == tool and step.label == "real")
    return [one for one in real if not _LOCAL.search(stable_json([one.call.arguments, one.expected.output]))]
