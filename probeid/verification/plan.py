"""Draws the order of the entries, and lays out those wanted next as work for one or more connections."""

import os
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, cycle, islice

from probeid import limits
from probeid.bank.model import Recording

# A tool that is wrong on 30% of calls at random survives this many calls less than once in 100.
CALLS_PER_TOOL = 16
REPEAT_SECONDS_PER_TOOL = 2.0
SECOND_START_ENTRIES_PER_TOOL = 2
# A further connection costs a server start, so it must take over at least this much work.
SECONDS_PER_CONNECTION = 4.0


def secret_order(entries: int, seed: int | None = None) -> tuple[int, ...]:
    """A uniform shuffle. Restricted to one tool's entries it is still uniform, so one order serves all."""
    if seed is not None:
        return tuple(random.Random(seed).sample(range(entries), entries))
    # One system call for all. Among a million 64-bit keys, any two tie less than once in ten million draws.
    keys = memoryview(os.urandom(8 * entries)).cast("Q")
    return tuple(sorted(range(entries), key=keys.__getitem__))


@dataclass(eq=False)
class Plan:
    """Entries to run in order on one fresh connection, and which of them have been answered."""

    entries: list[int]
    second_start: int | None = None  # From this position on, a new process on the same disk.
    min_calls: int = 0
    droppable: bool = True  # Whether entries of tools that are already decided may be left out.
    answered: dict[int, int] = field(default_factory=dict)  # Position to the calls served before it.

    def on_second_start(self, position: int) -> bool:
        return self.second_start is not None and position >= self.second_start


class Planner:
    """Lays out a bank's entries as plans, by what admission measured of their cost."""

    def __init__(self, recording: Recording) -> None:
        self._entries = recording.entries
        self._profiles = recording.profiles

    def spread(self, wanted: Sequence[int], connections: int) -> list[Plan]:
        """Episodes that restart the server go first, so that the rest share one unbroken connection."""
        ordered = sorted(wanted, key=self._is_shared)
        worthwhile = int(sum(map(self._seconds, ordered)) / SECONDS_PER_CONNECTION)
        count = max(1, min(connections, worthwhile, len(ordered)))
        return [Plan(ordered[lane::count]) for lane in range(count)]

    def deepen(self, plans: Sequence[Plan], banks: Mapping[str, Sequence[int]], depth: int) -> list[str]:
        """Turns the first plan into a sleeper check: a long connection, then a second start.

        Returns the tools that are called both at depth and on the second start.
        """
        plan = plans[0]
        planned = set(chain.from_iterable(each.entries for each in plans))
        # Entries not yet planned come first: they are new evidence, where the others are repeats.
        shared = {
            tool: sorted(filter(self._is_shared, order), key=planned.__contains__)
            for tool, order in banks.items()
            if any(map(self._is_shared, order))
        }
        plan.min_calls = depth
        if not shared:
            self._end_on_longest_episode(plan, list(chain.from_iterable(banks.values())))
            return []
        supplies = {tool: cycle(order) for tool, order in shared.items()}
        for tool, supply in supplies.items():
            missing = min(depth, CALLS_PER_TOOL) - len(planned.intersection(banks[tool]))
            affordable = int(REPEAT_SECONDS_PER_TOOL / max(self._profiles[tool].seconds, 1e-3))
            plan.entries += [next(supply) for _ in range(min(missing, affordable))]
        quick = self._quick(list(supplies))
        calls = sum(len(self._entries[index].steps) for index in plan.entries if self._is_shared(index))
        for tool in cycle(quick):
            if calls >= depth:
                break
            plan.entries.append(next(supplies[tool]))
            calls += len(self._entries[plan.entries[-1]].steps)
        # A tool whose calls all came early would never be seen once the server has turned.
        late = self._entries_at_depth(plan, depth)
        for tool, supply in supplies.items():
            plan.entries += islice(supply, max(0, self._late_entries(tool) - late[tool]))
        plan.second_start = len(plan.entries)
        for tool, supply in supplies.items():
            least = SECOND_START_ENTRIES_PER_TOOL if tool in quick else 1
            plan.entries += islice(supply, max(least, self._late_entries(tool)))
        return list(supplies)

    def _entries_at_depth(self, plan: Plan, depth: int) -> Counter[str]:
        entries = [self._entries[index] for index in plan.entries if self._is_shared(index)]
        served = accumulate(len(entry.steps) for entry in entries)
        late = (entry for entry, calls in zip(entries, served, strict=True) if calls >= depth)
        return Counter(tool for entry in late for tool in entry.tools)

    def _late_entries(self, tool: str) -> int:
        return limits.NOISY_LATE_ENTRIES if self._profiles[tool].mismatches else 1

    def _end_on_longest_episode(self, plan: Plan, episodes: Sequence[int]) -> None:
        longest = max(episodes, key=lambda index: len(self._entries[index].steps))
        plan.entries = [*(index for index in plan.entries if index != longest), longest]
        plan.min_calls = 0
        plan.second_start = len(plan.entries)
        plan.entries.append(episodes[0])

    def _quick(self, tools: Sequence[str]) -> Sequence[str]:
        quick = [tool for tool in tools if self._profiles[tool].seconds <= REPEAT_SECONDS_PER_TOOL / 2]
        return quick or [min(tools, key=lambda tool: self._profiles[tool].seconds)]

    def _is_shared(self, index: int) -> bool:
        return self._entries[index].reset != "restart"

    def _seconds(self, index: int) -> float:
        return max(self._profiles[tool].seconds for tool in self._entries[index].tools)
