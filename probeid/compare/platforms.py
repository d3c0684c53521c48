"""What follows from the runtime or the machine in an answer, where those are not the admitted ones."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from probeid.bank.model import Entry, Recording, Step
from probeid.code.inventory import Inventory, compare_code
from probeid.compare.answers import differences, differs
from probeid.compare.runtime_wording import is_reworded_error, spelled_alike, words_of
from probeid.model.calls import Observation
from probeid.model.difference import Difference
from probeid.model.values import Json, leaves

INTERPRETERS = ("Node.js", "Python", "PyPy", "Bun", "Deno")
# As uname, Node and Go spell each.
_MACHINES = {"x86_64": ("x86_64", "x64", "amd64"), "aarch64": ("aarch64", "arm64", "arm64")}


class PlatformChange:
    """Reads an answer as it would have been on the admitted platform."""

    def __init__(
        self, recording: Recording, now: Inventory | None = None, *, same_releases: bool = False
    ) -> None:
        """`same_releases` says that no package has another version."""
        self._recording, before = recording, recording.inventory
        admitted, found = (one.platform if one else {} for one in (before, now))
        changed = [name for name in admitted if found.get(name, admitted[name]) != admitted[name]]
        self._spellings = [one for name in changed for one in _spellings(name, admitted[name], found[name])]
        runtimes = [name for name in changed if name in INTERPRETERS]
        code = compare_code(before, now) if runtimes and before else None
        # Another Python needs other builds of its packages.
        self.only_runtime_differs = code is not None and (
            code.state == "same" or ("Python" in runtimes and same_releases and not code.files)
        )
        self.summary = " and ".join(
            f"runs on {name} {found[name]}, and was admitted on {admitted[name]}" for name in runtimes
        )

    def as_admitted(self, entry: Entry, observed: Sequence[Observation]) -> Sequence[Observation]:
        if not self._spellings:
            return observed
        return [self._step(step, seen) for step, seen in zip(entry.steps, observed, strict=True)]

    def _step(self, step: Step, seen: Observation) -> Observation:
        if not differs(step.expected, step.masks, seen):
            return seen
        # A text may hold the new version by chance, so those that match already are left alone.
        kept = {text for _, text in leaves(step.expected.tree()) if isinstance(text, str)}
        seen = _with_texts(seen, lambda text: text if text in kept else self._translated(text))
        found = differences(step.expected, step.masks, seen) if self.summary else []
        alike = {one.observed: one.expected for one in found if self._is_by_runtime(step, one)}
        return _with_texts(seen, lambda text: alike.get(text, text))

    def _translated(self, text: str) -> str:
        for pattern, admitted in self._spellings:
            text = pattern.sub(admitted, text)
        return text

    def _is_by_runtime(self, step: Step, difference: Difference) -> bool:
        if not (isinstance(difference.expected, str) and isinstance(difference.observed, str)):
            return False
        known = self._folder_words.union(*(words_of(str(one)) for _, one in leaves(step.call.arguments)))
        before, now = (spelled_alike(text, known) for text in (difference.expected, difference.observed))
        is_error = step.label != "real" and difference.path[0] == "output"
        return before == now or (
            self.only_runtime_differs and is_error and is_reworded_error(before, now, known)
        )

    @cached_property
    def _folder_words(self) -> frozenset[str]:
        """Those of the paths in the bank's calls, against which a relative one is resolved."""
        calls = (step.call for entry in self._recording.entries for step in entry.steps)
        texts = (one for call in calls for _, one in leaves(call.arguments) if isinstance(one, str))
        return frozenset[str]().union(*(words_of(one) for one in texts if one.startswith("/")))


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


def _with_texts(seen: Observation, change: Callable[[str], str]) -> Observation:
    def changed(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: changed(child) for key, child in value.items()}
        if isinstance(value, list):
            return list(map(changed, value))
        return change(value) if isinstance(value, str) else value

    return replace(
        seen, output=changed(seen.output), files=changed(seen.files), network=changed(seen.network)
    )
