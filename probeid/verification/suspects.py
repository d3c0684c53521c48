"""Follows up a mismatch, since clean replays at admission do not prove that a tool never flakes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from probeid import limits
from probeid.compare.contacts import decoys_added, hosts_in, hosts_of
from probeid.compare.effects import endpoint
from probeid.compare.mismatch import KINDS, Mismatch
from probeid.model.calls import NO_ANSWER
from probeid.model.difference import Difference
from probeid.model.report import CaseStep, Evidence
from probeid.model.upstream import REPLY, UNMATCHED
from probeid.model.values import path_text
from probeid.stats.distances.paired import structural
from probeid.verification.plan import Plan

DIFFERENCES_SHOWN = 20


@dataclass(eq=False)
class Suspect:
    """A mismatch that is tried again: alone on fresh connections, then after the calls that led to it."""

    mismatch: Mismatch
    origin: Plan
    position: int
    needed: int
    is_first: bool = False  # Of its tool.
    stage: Literal["alone", "lead-up"] = "alone"
    repeats: int = 0
    dismissed: bool = False

    @property
    def confirmed(self) -> bool:
        return self.repeats >= self.needed

    @property
    def open(self) -> bool:
        return not self.confirmed and not self.dismissed

    @property
    def may_wait(self) -> bool:
        """Whether its tool's draw goes on: a changed answer to the bank's own client would say more.

        It also does after one wrong answer far into a connection. That is most often a flake, and a tool that
        was stopped for it would need the whole sleeper check again.
        """
        is_late = self.origin.answered[self.position] >= limits.LATE_MISMATCH_CALLS
        if is_late and self.is_first and self.mismatch.observed.status not in NO_ANSWER:
            return True
        return self.mismatch.is_rewording or self.mismatch.entry.client is not None

    def retried(self, again: Mismatch | None) -> None:
        if again is not None and again.position == self.mismatch.position:
            self.repeats += 1
        elif self.stage == "alone" and self._has_lead_up():
            self.stage, self.repeats = "lead-up", 0
        else:
            self.dismissed = True

    def with_lead_up(self, evidence: Evidence) -> Evidence:
        if self.stage == "alone":
            return evidence
        return replace(
            evidence,
            after_calls=self.origin.answered[self.position] + self.mismatch.position,
            second_start=self.origin.on_second_start(self.position),
            lead_up=self._lead_up(),
        )

    def _lead_up(self) -> tuple[CaseStep, ...]:
        origin = self.origin
        earlier = sorted(position for position in origin.answered if position < self.position)
        steps: list[CaseStep] = [origin.entries[position] for position in earlier]
        if origin.on_second_start(self.position):
            steps.insert(sum(not origin.on_second_start(position) for position in earlier), "restart")
        return tuple(steps)

    def _has_lead_up(self) -> bool:
        return self.origin.answered[self.position] > 0 or self.origin.on_second_start(self.position)


def evidence_of(mismatch: Mismatch, part: Sequence[Difference] = (), *, confirmed: bool | None) -> Evidence:
    """Of all the differences, or of a `part` that has one cause and is given worst first."""
    hosts = hosts_of(mismatch.step.expected)

    def order(one: Difference) -> tuple[bool, bool, bool, bool, int]:
        first = (not decoys_added(one), hosts_in(one) <= hosts, not _is_unmatched(one), one.is_bookkeeping)
        return *first, 0 if part else KINDS.index(mismatch.kind_of(one))

    differences = list(part or mismatch.differences)
    if changed := {one.path[:2] for one in part if mismatch.kind_of(one) == "side effects"}:
        replies = (one for one in mismatch.differences if one.is_bookkeeping and one not in part)
        differences += [one for one in replies if one.path[:2] in changed]
    differences.sort(key=order)
    return Evidence(
        kind=min(map(mismatch.kind_of, differences), key=KINDS.index, default=mismatch.kind),
        summary=_summary(mismatch, differences),
        differences=tuple(differences[:DIFFERENCES_SHOWN]),
        entry=mismatch.index,
        client=mismatch.entry.client,
        calls=mismatch.calls,
        expected=mismatch.step.expected,
        observed=mismatch.observed,
        distance=structural(mismatch.step.expected, mismatch.observed),
        confirmed=confirmed,
    )


def has_unmatched_request(differences: Sequence[Difference]) -> bool:
    return any(map(_is_unmatched, differences))


def _is_unmatched(difference: Difference) -> bool:
    seen = difference.observed
    if difference.path[0] != "network":
        return False
    if len(difference.path) == 2 and isinstance(seen, dict):
        return bool(seen.get(REPLY) == UNMATCHED)
    return difference.path[2:] == (REPLY,) and seen == UNMATCHED


def _summary(mismatch: Mismatch, differences: Sequence[Difference]) -> str:
    if has_unmatched_request(differences):
        added = [one.observed for one in differences if _is_unmatched(one) and len(one.path) == 2]
        unmatched = added or [event for event in mismatch.observed.network if event.get(REPLY) == UNMATCHED]
        new = [event for event in unmatched if event not in mismatch.step.expected.network]
        return f"the request {endpoint((new or unmatched)[0])} matches no admitted reply"
    told = [difference for difference in differences if not difference.is_bookkeeping]
    if not told:
        return "a request got another of the admitted replies"
    first, others = told[0], len(told) - 1
    return f"{path_text(first.path)} {first.change}" + (f", and {others} more" if others else "")


class FollowUps:
    """One round of plans that try each suspect once more."""

    def __init__(self, suspects: Sequence[Suspect] = ()) -> None:
        self.plans: dict[Plan, dict[int, Suspect]] = {}  # With the position at which each suspect is due.
        by_client = defaultdict(list)
        for suspect in (one for one in suspects if one.stage == "alone"):
            by_client[suspect.mismatch.entry.client].append(suspect)
        for alone in by_client.values():
            plan = Plan([suspect.mismatch.index for suspect in alone], droppable=False)
            self.plans[plan] = dict(enumerate(alone))
        later = [suspect for suspect in suspects if suspect.stage == "lead-up"]
        for origin in dict.fromkeys(suspect.origin for suspect in later):
            self._add_lead_up(origin, [suspect for suspect in later if suspect.origin is origin])

    def due_at(self, plan: Plan, position: int) -> Suspect | None:
        return self.plans.get(plan, {}).get(position)

    def unanswered(self, plan: Plan) -> list[Suspect]:
        return [suspect for at, suspect in self.plans.get(plan, {}).items() if at not in plan.answered]

    def _add_lead_up(self, origin: Plan, suspects: Sequence[Suspect]) -> None:
        last = max(suspect.position for suspect in suspects)
        positions = sorted(position for position in origin.answered if position <= last)
        second_start = next((at for at, old in enumerate(positions) if origin.on_second_start(old)), None)
        plan = Plan([origin.entries[position] for position in positions], second_start, droppable=False)
        self.plans[plan] = {positions.index(suspect.position): suspect for suspect in suspects}
