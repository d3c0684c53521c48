"""Answers to calls that were in flight together can speed up an acceptance, but never lead to a refusal.

The trusted tool's noise was measured one call at a time, a race can spoil a whole flight, and a side effect
cannot be traced to its call. So the first mismatch in flight counts only against acceptance, and its
connection is then run again from the start, one call at a time.
"""

from probeid.compare.mismatch import Mismatch
from probeid.verification.plan import Plan


class Flights:
    """Decides which calls may be in flight together, and what follows a mismatch among them."""

    def __init__(self) -> None:
        self.mismatch: Mismatch | None = None
        self.spoiled: Plan | None = None  # Until it has been planned again.

    @property
    def allowed(self) -> bool:
        return self.mismatch is None

    def voids(self, plan: Plan, *, in_flight: bool) -> bool:
        """Whether an answer is left unread. That never depends on what it says."""
        return plan is self.spoiled or (in_flight and not self.allowed)

    def end(self, plan: Plan, mismatch: Mismatch) -> None:
        self.spoiled, self.mismatch = plan, mismatch

    def rerun(self) -> list[Plan]:
        plan, self.spoiled = self.spoiled, None
        return [] if plan is None else [Plan(list(plan.entries), plan.second_start, plan.min_calls)]
