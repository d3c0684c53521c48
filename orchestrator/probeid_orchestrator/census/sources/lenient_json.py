"""JSON that many publishers wrote a part of. What one of them put there must not make the rest unreadable."""

import json
import re

from probeid import limits
from probeid.model.values import Json

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)


def loads(text: str) -> Json:
    """Numbers stay as they were written: version 1.10 is not 1.1."""
    try:
        return json.loads(text, parse_float=str, parse_int=str)
    except RecursionError:
        return json.loads(_pruned(text), parse_float=str, parse_int=str)


def _pruned(text: str) -> str:
    """With null in place of whatever lies too deep."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += bool(token[1])
        if depth == limits.REGISTRY_DEPTH and token[1]:
            kept += [text[start : token.start()], "null"]
            start = len(text)
        elif depth == limits.REGISTRY_DEPTH and token[2]:
            start = token.end()
        depth -= bool(token[2])
    return "".join((*kept, text[start:]))
