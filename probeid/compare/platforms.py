"""What follows from the runtime or the machine in an answer, where those are not the admitted ones."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from probeid.bank.model import Entry, Step
from probeid.compare.answers import differences
from probeid.model.calls import Observation
from probeid.model.values import Json, value_at, with_value

INTERPRETERS = ("Node.js", "Python", "PyPy", "Bun", "Deno")
# As uname, Node and Go spell each.
_MACHINES = {"x86_64": ("x86_64", "x64", "amd64"), "aarch64": ("aarch64", "arm64", "arm64")}
# What a runtime itself adds to an error: its own stack frames, and where its parser stopped.
_RUNTIME_WORDING = re.compile(
    r"\n +at (?:async |new )?(?:[\w.<>]{1,60}(?: \[as \w{1,20}\])? \()?node:[a-z_/]{1,60}:\d+:\d+\)?"
    r"| \(line \d+ column \d+\)"
)


class PlatformChange:
    """Reads an answer as it would have been on the admitted platform."""

    def __init__(self, admitted: Mapping[str, str], found: Mapping[str, str], *, same_code: bool) -> None:
        changed = [name for name in admitted if found.get(name, admitted[name]) != admitted[name]]
        self._spellings = [one for name in changed for one in _spellings(name, admitted[name], found[name])]
        runtimes = [name for name in changed if name in INTERPRETERS]
        # Changed code could write anything in the shape of a stack frame.
        self.only_runtime_differs = bool(runtimes) and same_code
        self.summary = " and ".join(
            f"runs on {name} {found[name]}, and was admitted on {admitted[name]}" for name in runtimes
        )

    def as_admitted(self, entry: Entry, observed: Sequence[Observation]) -> Sequence[Observation]:
        if not self._spellings:
            return observed
        return [self._step(step, seen) for step, seen in zip(entry.steps, observed, strict=True)]

    def _step(self, step: Step, seen: Observation) -> Observation:
        if not (found := differences(step.expected, step.masks, seen)):
            return seen
        output, files, network = self._translated([seen.output, seen.files, seen.network])
        translated = replace(seen, output=output, files=files, network=network)
        if len(left := differences(step.expected, step.masks, translated)) <= len(found):
            seen, found = translated, left
        for one in found if self.only_runtime_differs else ():
            before, now = one.expected, one.observed
            is_text = one.path[0] == "output" and isinstance(before, str) and isinstance(now, str)
            if is_text and _RUNTIME_WORDING.sub("", before) == _RUNTIME_WORDING.sub("", now):
                seen = _with_text(seen, one.path[1:], now, before)
        return seen

    def _translated(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {key: self._translated(child) for key, child in value.items()}
        if isinstance(value, list):
            return list(map(self._translated, value))
        for pattern, admitted in self._spellings if isinstance(value, str) else ():
            value = pattern.sub(admitted, value)
        return value


def _spellings(name: str, admitted: str, found: str) -> Iterator[tuple[re.Pattern[str], str]]:
    """Patterns for the ways in which programs write what was found, each with its replacement."""
    pairs = [(found, admitted)]
    if found in _MACHINES and admitted in _MACHINES:
        pairs = list(zip(_MACHINES[found], _MACHINES[admitted], strict=True))
    # A short version, such as 3.12, could be any number. So it counts only after the name.
    label = rf"(?i)({re.escape(name.removesuffix('.js'))}[\w.-]{{0,8}}?[/ =_-]?v?)"
    for now, before in pairs:
        is_short = re.fullmatch(r"\d+(\.\d+)?", now)
        yield _pattern(label if is_short else "()", now, before)
    for parts in (2, 1) if name in INTERPRETERS else ():
        yield _pattern(label, *(".".join(one.split(".")[:parts]) for one in (found, admitted)))


def _pattern(before: str, found: str, admitted: str) -> tuple[re.Pattern[str], str]:
    return re.compile(rf"{before}(?<![\d.]){re.escape(found)}(?!\d|\.\d)"), rf"\g<1>{admitted}"


def _with_text(seen: Observation, path: tuple[str | int, ...], now: str, before: str) -> Observation:
    """A difference's path is the recorded answer's, which a reordered list may not share."""
    try:
        is_there = value_at(seen.output, path) == now
    except LookupError:
        is_there = False
    return replace(seen, output=with_value(seen.output, path, before)) if is_there else seen
