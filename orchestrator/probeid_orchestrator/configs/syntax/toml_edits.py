"""Changes a table in TOML text, and leaves the comments and the layout around the change alone."""

import re
from collections import Counter
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit

from probeid.model.values import Json, JsonObject, JsonPath
from probeid_orchestrator.configs.syntax.json_edits import common_end

_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^\\]|\\.)*?"{3,5}|' r"'''.*?'{3,5}|" r'"(?:[^"\\]|\\.)*"|' r"'[^']*'|(#[^\r\n]*)", re.DOTALL
)


def edit_toml(text: str, keys: JsonPath, new: JsonObject) -> str:
    old = _at(tomlkit.parse(text), keys).unwrap()
    for key, value in new.items():
        if isinstance(old.get(key), dict) and isinstance(value, dict):
            text = edit_toml(text, (*keys, key), value)
        elif old.get(key) != value:
            text = _with_member(text, keys, key, value)
    for key in [key for key in old if key not in new]:
        text = _with_member(text, keys, key, None)
    return text


def _with_member(text: str, keys: JsonPath, key: str, value: Json) -> str:
    """None removes it. The text is parsed anew each time: tomlkit loses track of a table written in parts."""
    document = tomlkit.parse(text)
    table = _at(document, keys)
    if value is None:
        del table[key]
    elif isinstance(value, list) and isinstance(table.get(key), list):
        _change_front(table[key], value)
    elif isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update(value)
        table[key] = inline
    else:
        table[key] = value
    return _with_comments_of(text, tomlkit.dumps(document))


def _change_front(array: Any, new: list[Json]) -> None:
    kept = common_end(array.unwrap(), new)
    added, dropped = new[: len(new) - kept], len(array) - kept
    for index, value in enumerate(added):
        array.insert(index, value)
    for _ in range(dropped):
        del array[len(added)]


def _with_comments_of(before: str, after: str) -> str:
    """A removed key takes its comment along, which is put back on a line of its own."""
    lost = _comments(before) - _comments(after)
    lines = after.split("\n")
    pairs = enumerate(zip(before.split("\n"), lines, strict=False))
    changed = next((number for number, (old, new) in pairs if old != new), 0)
    return "\n".join([*lines[:changed], *lost.elements(), *lines[changed:]])


def _comments(text: str) -> Counter[str]:
    return Counter(filter(None, _STRING_OR_COMMENT.findall(text)))


def _at(document: Any, keys: JsonPath) -> Any:
    return reduce(getitem, keys, document)
