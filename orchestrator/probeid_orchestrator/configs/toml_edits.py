"""Changes a table in TOML text, and leaves the comments and the layout around the change alone."""

from collections.abc import Sequence
from typing import Any

import tomlkit

from probeid.values import JsonObject


def edit_toml(text: str, keys: Sequence[str], new: JsonObject) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    for key in keys:
        table = table[key]
    comments = _change(table, table.unwrap(), new)
    edited = tomlkit.dumps(document)
    # A comment goes with the key that it stands beside, so those of removed keys are put back.
    lost = "".join(f"{comment}\n" for comment in comments if comment not in edited)
    return edited + "\n" * bool(lost and not edited.endswith("\n")) + lost


def _change(table: Any, old: JsonObject, new: JsonObject) -> list[str]:
    comments: list[str] = []
    for key in [key for key in old if key not in new]:
        comments += _comments(table, key)
        del table[key]
    for key, value in new.items():
        before = old.get(key)
        if before == value:
            continue
        if isinstance(before, dict) and isinstance(value, dict):
            comments += _change(table[key], before, value)
        elif isinstance(before, list) and isinstance(value, list):
            _change_front(table[key], before, value)
        elif isinstance(value, dict):
            table[key] = tomlkit.inline_table()
            table[key].update(value)
        else:
            table[key] = value
    return comments


def _change_front(array: Any, old: list[Any], new: list[Any]) -> None:
    kept = 0
    while kept < min(len(old), len(new)) and old[-1 - kept] == new[-1 - kept]:
        kept += 1
    added = new[: len(new) - kept]
    for index, value in enumerate(added):
        array.insert(index, value)
    for _ in range(len(old) - kept):
        del array[len(added)]


def _comments(table: Any, key: str) -> list[str]:
    item = table[key]
    own = getattr(getattr(item, "trivia", None), "comment", "")
    body = getattr(getattr(item, "value", None), "body", ())
    return [
        comment
        for comment in (own, *(child.trivia.comment for _, child in body if _has_trivia(child)))
        if comment
    ]


def _has_trivia(item: Any) -> bool:
    return not isinstance(item, tomlkit.items.Whitespace | tomlkit.items.Null)
