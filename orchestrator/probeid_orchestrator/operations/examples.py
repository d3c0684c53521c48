"""Reads the calls that a user supplies with `--examples`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from probeid import limits
from probeid.canonical.form import TooDeepError, plain
from probeid.errors import UsageError
from probeid.model.calls import Binding, Call
from probeid.model.values import Json, JsonObject, stable_json, value_at
from probeid_orchestrator.configs.syntax.errors import broken_json
from probeid_orchestrator.configs.syntax.jsonc import as_plain_json
from probeid_orchestrator.text_files import read_text

_FORM = '{"tool": NAME, "arguments": {...}}'
_TOOL_KEYS = ("tool", "name")
_ARGUMENT_KEYS = ("arguments", "args", "input")
_OTHER_KEYS = ("bindings", "_meta", "comment", "description", "id", "type")
_BETWEEN_VALUES = re.compile(r"[\s,\x1e]*")


def read_examples(path: Path) -> tuple[tuple[Call, ...], ...]:
    """Each example is one call, or the calls of an episode under `calls`. A list holds several examples."""
    examples = []
    for line, document in _documents(path, read_text(path)):
        if isinstance(document, dict) and document.keys() == {"examples"}:
            document = document["examples"]
        items = document if isinstance(document, list) else [document]
        for number, item in enumerate(items, 1):
            try:
                examples.append(_example(item))
            except (ValueError, msgspec.ValidationError) as error:
                which = f", example {number}" if items is document else ""
                raise UsageError(f"{path}, line {line}{which}: {error}.") from None
    if not examples:
        raise UsageError(f"{path} holds no examples. Write one {_FORM} on each line.")
    if len(examples) > limits.EXAMPLES:
        raise UsageError(f"{path} holds over {limits.EXAMPLES:,} examples.")
    return tuple(examples)


def _documents(path: Path, text: str) -> Iterator[tuple[int, Json]]:
    """JSON values one after another, which covers both a whole file and JSON Lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
    end, line = 0, 1
    try:
        bare = as_plain_json(text)
        while (start := _skip_space(bare, end)) < len(bare):
            line += bare.count("\n", end, start)
            document, end = decoder.raw_decode(bare, start)
            yield line, document
            line += bare.count("\n", start, end)
    except json.JSONDecodeError as error:
        raise broken_json(path, text, error) from None
    except RecursionError:
        raise UsageError(f"{path}, line {line}: this is nested too deeply.") from None
    except ValueError as error:
        raise UsageError(f"{path}, line {line}: {error}.") from None


def _skip_space(text: str, start: int) -> int:
    match = _BETWEEN_VALUES.match(text, start)
    return match.end() if match else start


def _unique_keys(pairs: list[tuple[str, Json]]) -> JsonObject:
    value: JsonObject = {}
    for key, child in pairs:
        if key in value:
            raise ValueError(f"the key {key!r} is given twice")
        value[key] = child
    return value


def _example(item: Json) -> tuple[Call, ...]:
    steps = item["calls"] if isinstance(item, dict) and "calls" in item else item
    steps = steps if isinstance(steps, list) else [steps]
    if not steps:
        raise ValueError("an episode needs at least one call")
    return tuple(_call(step, index) for index, step in enumerate(steps))


def _call(item: Json, index: int) -> Call:
    if isinstance(item, dict) and item.get("method") == "tools/call":  # Copied from a client's log.
        item = item.get("params")
    if not isinstance(item, dict):
        raise ValueError(f"expected {_FORM}")
    if unknown := item.keys() - {*_TOOL_KEYS, *_ARGUMENT_KEYS, *_OTHER_KEYS}:
        raise ValueError(f"unknown key {min(unknown)!r}; expected {_FORM}")
    tool, arguments = _one_of(item, _TOOL_KEYS), _one_of(item, _ARGUMENT_KEYS)
    if not isinstance(tool, str) or not tool:
        raise ValueError(f"the tool's name is missing; expected {_FORM}")
    arguments = {} if arguments is None else arguments
    if not isinstance(arguments, dict):
        raise ValueError(f"the arguments of {tool!r} must be an object")
    _check_storable(arguments)
    bindings = msgspec.convert(item.get("bindings") or [], tuple[Binding, ...])
    for binding in bindings:
        _check_binding(binding, arguments, index)
    return Call(tool, arguments, bindings)


def _one_of(item: JsonObject, keys: tuple[str, ...]) -> Json:
    given = [key for key in keys if key in item]
    if len(given) > 1:
        raise ValueError(f"give {given[0]!r} or {given[1]!r}, not both")
    return item[given[0]] if given else None


def _check_storable(arguments: JsonObject) -> None:
    try:
        plain(arguments)
        stable_json(arguments).encode()
        json.dumps(arguments, allow_nan=False)
    except TooDeepError:
        raise ValueError("the arguments are nested too deeply") from None
    except ValueError:
        raise ValueError("the arguments hold NaN, an infinity or half of a surrogate pair") from None


def _check_binding(binding: Binding, arguments: JsonObject, index: int) -> None:
    if not 0 <= binding.step < index:
        raise ValueError("a binding's step must be an earlier call of its episode, counted from 0")
    try:
        value_at(arguments, binding.argument or (0,))
    except LookupError:
        raise ValueError(f"a binding fills {list(binding.argument)}, which the arguments lack") from None
