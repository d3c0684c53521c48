"""Pairs the inputs that came nearest to a change with the surroundings that it may be waiting for."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, zip_longest

from probeid import limits
from probeid.code.changes.difference import Change
from probeid.updates.inputs import Tried, nearest
from probeid.updates.surroundings import surroundings_for
from probeid.updates.verdict import Findings
from probeid_workers.comparison.versions import Plan, Versions

_NEAREST_INPUTS = 8


class Variations:
    """Gives each plan once."""

    def __init__(self, versions: Versions, found: Findings, tools: Collection[str]) -> None:
        self._versions, self._found, self._tools = versions, found, tools
        self._given: set[str] = set()

    def plans(
        self, changes: Sequence[Change], tried: Sequence[Tried], *, counts: bool
    ) -> Iterator[tuple[Change, Plan]]:
        """Changes take turns, those that have not run first. One that has run meanwhile gets no more."""
        run = self._found.run
        changes = sorted(
            (one for one in changes if one.place), key=lambda one: (one in run, -len(one.approach))
        )
        plans = (self._plans_for(change, tried, counts) for change in changes[: limits.VARIED_CHANGES])
        for change, plan in filter(None, chain.from_iterable(zip_longest(*plans))):
            tools = sorted({calls[-1].tool for calls in plan.inputs})
            if (key := repr((plan.surroundings, len(plan.inputs), tools, change in run))) not in self._given:
                self._given.add(key)
                yield change, plan

    def _plans_for(
        self, change: Change, tried: Sequence[Tried], counts: bool
    ) -> Iterator[tuple[Change, Plan]]:
        versions, had_run = self._versions, change in self._found.run
        if had_run and change.is_governed:
            return
        most = _NEAREST_INPUTS if change.approach else max(len(self._tools), _NEAREST_INPUTS)
        near = [one.calls for one in nearest(tried, change, most)]
        upstream = versions.targets["old"].upstream
        has_replies = bool(upstream and upstream.routes) and not had_run
        varied = surroundings_for(change.mentions, datetime.now(UTC), has_replies=has_replies)
        plans = [
            Plan(near * 2, one, len(near)) if one.waited_seconds else Plan(near, one)
            for one in (varied if versions.can_vary else ())
        ]
        numbers = [int(one) for one in change.mentions.numbers if 1 < one <= limits.REPEATED_CALLS]
        if counts and near and numbers and versions.are_isolated:
            # Second: it may take all the time, and the first varies everything else at once.
            plans.insert(1, Plan(near[:1] * (max(numbers) + 2)))
        for plan in plans:
            if change in self._found.run and not had_run:
                return
            yield change, plan
