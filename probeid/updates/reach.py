"""Which changes a set of branches shows to have run, and how near it came to the others."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from probeid import limits
from probeid.code.changes.difference import Change
from probeid.code.changes.regions import Place
from probeid.code.coverage.source import Branch


class Reached(NamedTuple):
    """The changes that ran, and for each other one the number of places on the way to it that did."""

    run: frozenset[Change]
    near: Mapping[Change, int]


class ReachIndex:
    """The changes of one version, by where its coverage reports would show them."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self.changes = changes
        self._by_path: defaultdict[str, list[Change]] = defaultdict(list)
        for change in changes:
            self._by_path[change.path].append(change)
        parts = dict.fromkeys((one.path, place) for one in changes for place in one.places if place.columns)
        # The Python hook reports a part of a line as a step from a line that cannot exist.
        self._ways = {part: -1 - at for at, part in enumerate(list(parts)[: limits.WATCHED_LINE_PARTS])}
        self._known: dict[frozenset[Branch], Reached] = {}

    @property
    def line_parts(self) -> list[tuple[str, int, int, int, int]]:
        """For the hook: each one's file, and the line and column at which it starts and ends."""
        return [
            (path, place.lines[0], place.columns[0], place.lines[-1], place.columns[1])
            for path, place in self._ways
            if place.columns
        ]

    def of(self, branches: frozenset[Branch], *, is_answered: bool = True) -> Reached:
        if branches not in self._known:
            self._known[branches] = self._find(branches)
        run, near = self._known[branches]
        if is_answered:
            return Reached(run, near)
        cut_short = {change: len(change.approach) + 1 for change in run if change.needs_answer}
        return Reached(run.difference(cut_short), {**near, **cut_short})

    def imported(self, lines: Mapping[str, int]) -> set[Change]:
        """Those that ran as modules were imported, so far, before the hook was loaded."""
        return {
            change
            for path, line in lines.items()
            for change in self._by_path.get(path, ())
            if any(place.at_import and place.lines[0] <= line for place in change.places)
        }

    def _find(self, branches: frozenset[Branch]) -> Reached:
        by_path = defaultdict(list)
        for branch in branches:
            by_path[branch.path].append(branch)
        run, near = set(), {}
        for path in by_path.keys() & self._by_path.keys():
            changes = self._by_path[path]
            places = {place for change in changes for place in (*change.places, *change.approach)}
            shown = self._shown(path, places, by_path[path])
            for change in changes:
                if not shown.isdisjoint(change.places):
                    run.add(change)
                elif steps := len(shown.intersection(change.approach)):
                    near[change] = steps
        return Reached(frozenset(run), near)

    def _shown(self, path: str, places: Collection[Place], branches: Sequence[Branch]) -> set[Place]:
        lines = {branch.start for branch in branches if branch.is_line and branch.way >= 0}
        ways = {branch.way for branch in branches}
        painted = bytearray(max((place.offset for place in places), default=0) + 1)
        for branch in branches:
            start, end = max(branch.start, 0), min(branch.end, len(painted))
            painted[start : max(start, end)] = b"\1" * (end - start)

        def has_run(place: Place) -> bool:
            if place.columns:
                return self._ways.get((path, place)) in ways
            return not lines.isdisjoint(place.lines) if place.lines else bool(painted[place.offset])

        return set(filter(has_run, places))
