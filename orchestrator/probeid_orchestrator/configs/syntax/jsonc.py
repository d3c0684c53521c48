"""JSON with comments and trailing commas, which is what editors accept."""

import json
import re

from probeid.model.values import Json

# Each alternative also ends at the end of the text, so that an unclosed one is scanned once.
_STRING = r'"(?:[^"\\\r\n]++|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?(?:\*/|\Z)|[\u00a0\ufeff])", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])", re.DOTALL)


def loads(text: str) -> Json:
    """None for a text that holds no value."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        plain = as_plain_json(text)
        return json.loads(plain) if plain.strip() else None


def as_plain_json(text: str) -> str:
    """Spaces take the place of what JSON lacks, so every position stays the same."""
    return _STRING_OR_LAST_COMMA.sub(_blanked, without_comments(text))


def without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(_blanked, text)


def comments_in(text: str) -> str:
    """The comments alone, in a form that can stand between any two tokens."""
    found = (match[1] for match in _STRING_OR_COMMENT.finditer(text) if (match[1] or "").startswith("/"))
    return "".join(comment + ("\n" if comment.startswith("//") else " ") for comment in found)


def _blanked(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[0]
    if match[1].startswith("/*") and not match[1][2:].endswith("*/"):
        raise json.JSONDecodeError("Unterminated comment", match.string, match.start())
    return re.sub(r"[^\r\n]", " ", match[1])
