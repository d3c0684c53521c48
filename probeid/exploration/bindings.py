"""Ties an argument to the earlier answer that it came from, so that generated ids and hashes replay."""

from collections.abc import Sequence

from probeid.compare.outcome import payload
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.facts import looks_generated
from probeid.model.calls import WORD, Binding, Call, Observation
from probeid.model.values import Json, JsonObject, JsonPath, leaves

_NUMBERED = frozenset({"id", "handle", "ticket", "token", "key", "ref", "pid", "code"})


def bind(tool: str, arguments: JsonObject, calls: Sequence[Call], answers: Sequence[Observation]) -> Call:
    bindings = []
    for path, value in leaves(arguments) if calls else ():
        if not _may_be_generated(path, value):
            continue
        for step, (call, answer) in enumerate(zip(calls, answers, strict=True)):
            if isinstance(value, str) and any(value == given for _, given in leaves(call.arguments)):
                break  # We made it up, and any answer that holds it is an echo.
            if found := _locate(value, answer):
                bindings.append(Binding(path, step, *found))
                break
    return Call(tool, arguments, tuple(bindings))


def paths_to(call: Call, name: str, text: str) -> list[JsonPath]:
    """Where a call gives that text to a parameter of that name."""
    holding = (path for path, value in leaves(call.arguments) if text and value == text)
    return [path for path in holding if next(key for key in reversed(path) if isinstance(key, str)) == name]


def _is_numbered(path: JsonPath) -> bool:
    return any(not _NUMBERED.isdisjoint(mining.words(key)) for key in path[-2:] if isinstance(key, str))


def _may_be_generated(path: JsonPath, value: Json) -> bool:
    if isinstance(value, str):
        return bool(value) and (looks_generated(value) or _is_numbered(path))
    return type(value) is int and _is_numbered(path)


def _locate(value: Json, answer: Observation) -> tuple[JsonPath, int | None] | None:
    found = list(payload(answer))
    whole = [path for path, each in found if type(each) is type(value) and each == value]
    if whole:
        return max(whole, key=_is_numbered), None
    for path, each in found:
        if isinstance(each, str) and str(value) in each and str(value) in (words := WORD.findall(each)):
            return path, words.index(str(value))
    return None
