"""Names the line and the cause, for a file that someone wrote by hand and that does not parse."""

import json
from pathlib import Path

from probeid.errors import UsageError


def broken_json(path: Path, text: str, error: json.JSONDecodeError) -> UsageError:
    return broken(path, text, error.lineno, _json_cause(error))


def broken(path: Path, text: str, number: int, cause: str) -> UsageError:
    """Text that was copied from a web page has faults that a parser cannot name."""
    line = text.split("\n")[number - 1]
    if line.lstrip().startswith("```"):
        cause = "remove the Markdown fence"
    elif "\u00a0" in line:
        cause += ", and the line holds a no-break space"
    return UsageError(f"{path}, line {number}: {cause}.")


def _json_cause(error: json.JSONDecodeError) -> str:
    """Never quotes the text, which may hold a credential."""
    found = error.doc[error.pos : error.pos + 1]
    if "escape" in error.msg:
        return "a backslash in a string must be doubled"
    if "control character" in error.msg:
        return "a string is not closed" if found == "\n" else "a string holds a tab or a control character"
    if not found:
        return "the file ends before its brackets are closed"
    if found in "'‘’“”":
        return "strings need straight double quotes"
    if error.msg == "Extra data":
        return "there is more text after the closing bracket"
    return error.msg.removesuffix(" starting at").lower()
