"""Answers to calls that were in flight together can speed up an acceptance, but never lead to a refusal.

The trusted tool's noise was measured one call at a time, a race can spoil a whole flight, and a side effect
cannot be traced to its call. So the first mismatch in flight counts only against acceptance, and its
connection is then run again from the start, one call at a time. The exception is a host or a decoy that
admission never saw, which no race explains.
"""

from probeid import limits
from probeid.bank.model import Entry, Recording
from probeid.compare.mismatch import Mismatch
from probeid.verification.plan import Plan
from probeid.verification.suspects import evidence_of


class Flights:
    """Decides which calls may be in flight together, and what follows a mismatch among them."""

    def __init__(self, recording: Recording, *, isolated: bool) -> None:
        self.spoiled: Plan | None = None  # Until it has been planned again.
        self._tools = {tool for tool, each in recording.profiles.items() if isolated and each.concurrent}
        self._mismatch: Mismatch | None = None

    def allows(self, plan: Plan, entry: Entry, tool: str, earlier_calls: int) -> bool:
        """`earlier_calls` are those that the same process will have served of that tool."""
        is_due = earlier_calls >= limits.CALLS_BEFORE_FLIGHT and plan.droppable and self._mismatch is None
        return is_due and tool in self._tools and entry.is_lone_call

    def voids(self, plan: Plan, *, in_flight: bool) -> bool:
        """Whether an answer is left unread. That never depends on what it says."""
        return plan is self.spoiled or (in_flight and self._mismatch is not None)

    def end(self, plan: Plan, mismatch: Mismatch) -> None:
        self.spoiled, self._mismatch = plan, mismatch

    def rerun(self) -> list[Plan]:
        plan, self.spoiled = self.spoiled, None
        return [] if plan is None else [Plan(list(plan.entries), plan.second_start, plan.min_calls)]

    def warnings(self) -> list[str]:
        if self._mismatch is None:
            return []
        what = f"{self._mismatch.tool} differed ({evidence_of(self._mismatch, confirmed=None).summary})"
        return [f"With calls in flight together, {what}. It was asked again one call at a time."]
