"""JSON values and paths into them."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Json]
JsonPath: TypeAlias = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[A-Za-z_$][\w$-]*")


def stable_json(value: Json) -> str:
    """One spelling for each value. Unlike `==`, it tells `true` from `1`."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def leaves(value: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """Every scalar and empty container, with its path."""
    if isinstance(value, dict) and value:
        for key, child in value.items():
            yield from leaves(child, (*path, key))
    elif isinstance(value, list) and value:
        for index, child in enumerate(value):
            yield from leaves(child, (*path, index))
    else:
        yield path, value


def value_at(value: Json, path: JsonPath) -> Json:
    """Raises `LookupError` if the path leads nowhere."""
    for key in path:
        if not isinstance(value, list if isinstance(key, int) else dict):
            raise LookupError(key)
        value = value[key]  # type: ignore[index]  # The key's type was just matched to the container's.
    return value


def with_value(value: Json, path: JsonPath, replacement: Json) -> Json:
    """A copy of `value` that holds `replacement` at `path`."""
    if not path:
        return replacement
    copy = value.copy()
    copy[path[0]] = with_value(value[path[0]], path[1:], replacement) if path[1:] else replacement
    return copy


def path_text(path: JsonPath) -> str:
    """A path as people read and type it: `output.content[0].text`."""
    parts = (
        f".{key}" if isinstance(key, str) and _PLAIN_KEY.fullmatch(key) else f"[{stable_json(key)}]"
        for key in path
    )
    return "".join(parts).removeprefix(".")


def place_text(path: JsonPath) -> str:
    """The same, with one place for all the items of a list: `output.content[*].text`."""
    return path_text(tuple("*" if isinstance(key, int) else key for key in path)).replace('["*"]', "[*]")
