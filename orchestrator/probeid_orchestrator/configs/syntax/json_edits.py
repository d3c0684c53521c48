"""Changes a value in JSON text, and leaves the comments and the layout around the change alone."""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from probeid.model.values import Json, JsonObject, JsonPath
from probeid_orchestrator.configs.syntax.jsonc import as_plain_json, comments_in, without_comments

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"\n[ \t]*\Z")


@dataclass(frozen=True)
class Item:
    """A member of an object, or an element of a list."""

    key: str | None
    value: Json
    start: int
    value_start: int
    end: int


def edit_json(text: str, keys: JsonPath, new: Json) -> str:
    plain = as_plain_json(text)
    start = _skip(plain, 0)
    old, end = _DECODER.raw_decode(plain, start)
    for key in keys:
        item = members_of(plain, start)[key]
        start, old, end = item.value_start, item.value, item.end
    return text[:start] + _changed(text[start:end], old, new) + text[end:]


def members_of(plain: str, start: int) -> dict[str | int, Item]:
    """Those of the object or list at `start`. Of two with one key, the last wins."""
    return {index if item.key is None else item.key: item for index, item in enumerate(_items(plain, start))}


def common_end(old: list[Json], new: list[Json]) -> int:
    """How many elements the lists end with alike."""
    pairs = zip(reversed(old), reversed(new), strict=False)
    return next((count for count, (one, other) in enumerate(pairs) if one != other), min(len(old), len(new)))


def _changed(text: str, old: Json, new: Json) -> str:
    """`text` spells `old`, and the result `new`."""
    if old == new:
        return text
    if old and new and type(old) is type(new) and isinstance(new, dict | list):
        return _changed_object(text, new) if isinstance(new, dict) else _changed_list(text, old, new)
    return comments_in(text) + _spelled(new)


def _changed_object(text: str, new: JsonObject) -> str:
    """Works from the end, so that the positions before each change still hold."""
    old_keys, keys = [item.key for item in _items_of(text)], list(new)
    steps = SequenceMatcher[str | None](None, old_keys, keys, autojunk=False).get_opcodes()
    for _, first, last, new_first, new_last in reversed(steps):
        paired = min(last - first, new_last - new_first)
        if added := keys[new_first + paired : new_last]:
            text = _inserted(text, last, [f"{_spelled(key)}: {_spelled(new[key])}" for key in added])
        for index in reversed(range(first + paired, last)):
            text = _removed(text, index)
        for offset in range(paired):
            item, key = _items_of(text)[first + offset], keys[new_first + offset]
            name_end = _DECODER.raw_decode(text, item.start)[1]
            name = text[item.start : name_end] if key == item.key else _spelled(key)
            value = _changed(text[item.value_start : item.end], item.value, new[key])
            text = text[: item.start] + name + text[name_end : item.value_start] + value + text[item.end :]
    return text


def _changed_list(text: str, old: list[Json], new: list[Json]) -> str:
    """Wrapping changes only the front of a list."""
    kept = common_end(old, new)
    added = new[: len(new) - kept]
    text = _inserted(text, 0, list(map(_spelled, added))) if added else text
    for _ in range(len(old) - kept):
        text = _removed(text, len(added))
    return text


def _inserted(text: str, index: int, pieces: list[str]) -> str:
    items = _items_of(text)
    if index < len(items):
        start = items[index].start
        gap = found[0] if (found := _INDENT.search(text, 0, start)) else " "
        return text[:start] + "".join(f"{piece},{gap}" for piece in pieces) + text[start:]
    last = items[-1]
    if not (found := _INDENT.search(text, 0, last.start)):
        return text[: last.end] + "".join(f", {piece}" for piece in pieces) + text[last.end :]
    # A comment at the end of the line stays with the member that it is about.
    rest = without_comments(text)[last.end : -1]
    has_comma = "," in rest
    line_end = last.end + len(text[last.end : -1].rstrip())
    lines = ",".join(found[0] + piece for piece in pieces) + "," * has_comma
    closing = text[line_end:] if "\n" in text[line_end:] else "\n" + text[line_end:]
    return text[: last.end] + "," * (not has_comma) + text[last.end : line_end] + lines + closing


def _removed(text: str, index: int) -> str:
    items, bare = _items_of(text), without_comments(text)
    item = items[index]
    comma = bare.find(",", item.end)
    follows = comma >= 0
    if not follows:
        comma = bare.rfind(",", 0, item.start)
    text = text[:comma] + "\0" + text[comma + 1 :] if comma >= 0 else text
    before, after = text[: item.start], text[item.end :]
    kept = comments_in(text[item.start : item.end])
    before, after = before.replace("\0", ""), after.replace("\0", "")
    indent = _INDENT.search(before)
    if not kept and indent and re.match(r"[ \t]*\r?\n", after):
        return before[: indent.start()] + after.lstrip(" \t")
    return before + kept + after.lstrip(" \t") if follows else before.rstrip(" \t") + kept + after


def _items_of(text: str) -> list[Item]:
    return _items(as_plain_json(text), 0)


def _items(plain: str, start: int) -> list[Item]:
    items, position = [], _skip(plain, start + 1)
    while plain[position] not in "]}":
        key, value_start = None, position
        if plain[start] == "{":
            key, key_end = _DECODER.raw_decode(plain, position)
            value_start = _skip(plain, key_end)
        value, end = _DECODER.raw_decode(plain, value_start)
        items.append(Item(key, value, position, value_start, end))
        position = _skip(plain, end)
    return items


def _skip(plain: str, position: int) -> int:
    return found.end() if (found := _GAP.match(plain, position)) else position


def _spelled(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
