"""Asks what the gates left unread, so that under `--full` a refusal for one change hides no other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from probeid.bank.model import Entry
from probeid.model.calls import NO_ANSWER, Observation
from probeid.verification.plan import Plan, Planner
from probeid.verification.tool import ToolTrial

# Each costs a time-out or a server start, so a tool is given up after so many of its entries.
HANGS_IN_A_ROW = 3
UNANSWERED_ENTRIES = 32


class Remainder:
    """Plans the last rounds of a trial, which begin once every tool is decided."""

    def __init__(self, tools: Mapping[str, ToolTrial], planner: Planner, depth: int) -> None:
        self.is_under_way = False
        self.given_up: frozenset[str] = frozenset()
        self._tools = tools
        self._planner = planner
        self._depth = depth
        self._planned: list[int] | None = None
        self._unanswered: dict[str, set[int]] = defaultdict(set)
        self._hangs: dict[str, set[int]] = defaultdict(set)  # Since the tool last answered.

    def plans(self, connections: int) -> list[Plan]:
        tools = [tool for tool in self._tools.values() if not (tool.skipped or tool.name in self.given_up)]
        unread = list(dict.fromkeys(index for tool in tools for index in tool.unread()))
        # A refused tool was left out of the sleeper checks.
        unchecked = self._depth and self._planned is None
        refused = {tool.name: tool.bank for tool in tools if unchecked and tool.refused}
        if not refused and unread in ([], self._planned):
            return []
        self.is_under_way, self._planned = True, unread
        plans = self._planner.spread(unread, connections)
        if refused:
            self._planner.deepen(plans, refused, self._depth)
        return plans

    def answered(self, index: int, entry: Entry, observed: Sequence[Observation]) -> None:
        statuses = {seen.status for seen in observed}
        for tool in entry.tools:
            if statuses.isdisjoint(NO_ANSWER):
                self._hangs.pop(tool, None)
                continue
            self._unanswered[tool].add(index)
            if "timeout" in statuses:
                self._hangs[tool].add(index)
            if len(self._hangs[tool]) >= HANGS_IN_A_ROW or len(self._unanswered[tool]) >= UNANSWERED_ENTRIES:
                self.given_up |= {tool}
