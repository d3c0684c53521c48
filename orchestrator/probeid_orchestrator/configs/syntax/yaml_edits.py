"""Changes a mapping in YAML text, and leaves the comments and the layout around the change alone."""

import json
import re

from probeid.model.values import Json, JsonObject, JsonPath
from probeid_orchestrator.configs.syntax.json_edits import common_end
from probeid_orchestrator.configs.syntax.yaml_nodes import root_of

# Text that needs no quotes, in any version of YAML.
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)(--?)?[A-Za-z/_][\w./@=-]*", re.ASCII)
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")


def edit_yaml(text: str, keys: JsonPath, old: JsonObject, new: JsonObject) -> str:
    """The text is parsed anew for each step, since each moves what follows it."""
    previous = None
    for key, value in new.items():
        if key not in old or old[key] != value:
            text = _with_member(text, keys, key, old.get(key), value, previous)
        previous = key
    for key in old:
        if key not in new:
            text = _without(text, keys, key)
    return text


def _with_member(text: str, keys: JsonPath, key: str, old: Json, new: Json, previous: str | None) -> str:
    mapping = root_of(text).nearest(keys)
    node = mapping.child(key)
    if node is None or node.key is None:
        last = (mapping.child(previous) if previous else None) or mapping.children[-1]
        member = f"{_spelled(key)}: {_spelled(new)}"
        if mapping.is_flow:
            return f"{text[: last.end]}, {member}{text[last.end :]}"
        end = _line_end(text, last.end)
        return f"{text[:end]}\n{_indent(text, last.first)}{member}{text[end:]}"
    if old and new and node.kind == "mapping" and isinstance(new, dict):
        return edit_yaml(text, (*keys, key), old, new)
    if old and new and node.kind == "list" and isinstance(new, list):
        return _with_front(text, (*keys, key), old, new)
    if node.kind == "scalar" and node.start < node.end:
        return _replaced(text, node.start, node.end, _spelled(new, like=text[node.start]))
    return _replaced(text, node.key.end, node.end, f": {_spelled(new)}")


def _with_front(text: str, keys: JsonPath, old: list[Json], new: list[Json]) -> str:
    """Wrapping changes only the front of a list."""
    kept = common_end(old, new)
    added, node = new[: len(new) - kept], root_of(text).nearest(keys)
    start = node.children[0].start
    gap = ", " if node.is_flow else "\n" + text[_line_start(text, start) : start]
    text = text[:start] + "".join(_spelled(one) + gap for one in added) + text[start:]
    for _ in range(len(old) - kept):
        text = _without(text, keys, len(added))
    return text


def _without(text: str, keys: JsonPath, key: str | int) -> str:
    parent = root_of(text).nearest(keys)
    node = parent.child(key)
    if node is None:
        raise LookupError(key)  # It comes from an anchor, which others may use.
    index = parent.children.index(node)
    if index + 1 < len(parent.children) and (parent.is_flow or index == 0):
        return _replaced(text, node.first, parent.children[index + 1].first, "")
    if parent.is_flow:
        return _replaced(text, parent.children[index - 1].end, node.end, "")
    return _replaced(text, _line_start(text, node.first) - 1, _line_end(text, node.end), "")


def _replaced(text: str, start: int, end: int, new: str) -> str:
    """Comments in the span are put on lines of their own, above it."""
    bare = list(text)
    for scalar in root_of(text).scalars():
        bare[scalar.start : scalar.end] = "x" * (scalar.end - scalar.start)
    line = _line_start(text, start)
    kept = "".join(f"{comment}\n" for comment in _COMMENT.findall("".join(bare), start, end))
    return text[:line] + kept + text[line:start] + new + text[end:]


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _line_end(text: str, position: int) -> int:
    return (text + "\n").index("\n", position)


def _indent(text: str, position: int) -> str:
    return " " * (position - _line_start(text, position))


def _spelled(value: Json, like: str = "") -> str:
    """`like` is how the value that it replaces began. Its quotes are kept."""
    if isinstance(value, list):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spelled(key)}: {_spelled(one)}" for key, one in value.items()) + "}"
    if isinstance(value, str) and like == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, str) and like != '"' and _PLAIN.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False)
