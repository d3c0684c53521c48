"""The evidence on one tool of one candidate."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from probeid import limits
from probeid.bank.model import Entry, Recording
from probeid.compare.mismatch import Mismatch
from probeid.compare.outcome import label
from probeid.model.calls import SIDE_EFFECTS, Observation
from probeid.model.report import SkipReason, TracePoint
from probeid.stats.gates.gate import Gate
from probeid.stats.gates.settings import Reference, Sample
from probeid.stats.tails import hypergeometric_tail
from probeid.verification.plan import Plan
from probeid.verification.suspects import Suspect

# Each follow-up costs server starts. Past this many that came to nothing, the gate alone decides.
FOLLOW_UPS = 4


class Result(Struct, frozen=True):
    """The first run of an entry."""

    observed: Sequence[Observation]
    mismatch: Mismatch | None
    attributable: bool = True  # Whether a mismatch can be traced to its call.


class ToolTrial:
    """Feeds a gate the first result of each entry, in drawn order whatever order they arrive in."""

    def __init__(
        self,
        name: str,
        recording: Recording,
        order: Sequence[int],
        results: Mapping[int, Result],
        new_gate: Callable[[Reference], Gate],
    ) -> None:
        self.name = name
        self.bank = tuple(order)
        self.order = list(order)  # Without the entries that are left out.
        self.profile = recording.profiles[name]
        self.calls = 0
        self.wrong_repeats = 0  # Among entries asked again, which are no part of the draw.
        self.as_others: list[bool] = []  # For each entry of another client, whether it differed.
        self.skipped: SkipReason | None = None
        self.mismatches: dict[int, Mismatch] = {}  # Blamed on this tool, in any run of the entry.
        self.suspects: list[Suspect] = []
        self.blocked_by: list[str] = []
        self._entries = recording.entries
        self._results = results
        self.new_gate = new_gate
        self._unscored: set[int] = set()
        self._repeats: Counter[int] = Counter()
        self._repeats_due = 0  # Of each entry.
        self._gave_other_answers = False  # As opposed to failures.
        self.restart_gate()

    def restart_gate(self) -> None:
        profile = self.profile
        size = max(len(self.order), 1)
        self.gate = self.new_gate(
            Reference(size, profile.replays, profile.mismatches, profile.self_distance, steady=profile.steady)
        )
        self.consumed = 0
        self.counted: set[int] = set()  # Entries that the gate was told differ.
        self.trace: list[TracePoint] = []
        self.consume()

    def consume(self) -> None:
        scoring = ("continue", "refuse") if self.gate.settings.full else ("continue",)
        while self.gate.decision in scoring and self.consumed < len(self.order):
            index = self.order[self.consumed]
            if index not in self._results:
                return
            sample = self._sample(index)
            self.gate.observe(sample)
            self.consumed += 1
            if sample.differs:
                self.counted.add(index)
            self.trace.append(TracePoint(self.consumed, *self.gate.progress()))

    def blame(self, mismatch: Mismatch, origin: Plan, position: int) -> None:
        self._gave_other_answers |= label(mismatch.observed) == "real" or any(
            one.path[0] in SIDE_EFFECTS and one.change != "removed" for one in mismatch.differences
        )
        if mismatch.index in self.mismatches:
            return
        self.mismatches[mismatch.index] = mismatch
        if self.gate.confirmations is not None:
            self.suspects.append(
                Suspect(mismatch, origin, position, self.gate.confirmations, not self.suspects)
            )

    def repeated(self, index: int, *, differs: bool) -> None:
        self._repeats[index] += 1
        self.wrong_repeats += differs

    @property
    def repeats(self) -> int:
        return self._repeats.total()

    @property
    def erratic(self) -> bool:
        """Whether a noisy tool's repeats differ more often than its replays did, by Fisher's exact test.

        They cannot be counted one by one: the trusted tool would give some too.
        """
        return bool(self.profile.mismatches) and self._is_beyond_noise(self.wrong_repeats, self.repeats)

    @property
    def differs_for_others(self) -> bool:
        """The same for other clients' entries, where no follow-up could confirm one."""
        return self._is_beyond_noise(sum(self.as_others), len(self.as_others))

    def _is_beyond_noise(self, wrong: int, asked: int) -> bool:
        if not wrong:
            return False
        profile = self.profile
        chance = hypergeometric_tail(wrong, asked + profile.replays, wrong + profile.mismatches, asked)
        return chance <= self.gate.settings.delta / self.gate.tools

    @property
    def refused(self) -> bool:
        confirmed = bool(self.suspects) and any(suspect.confirmed for suspect in self.suspects)
        return confirmed or self.gate.decision == "refuse"

    @property
    def suspect(self) -> Suspect | None:
        """The mismatch to follow up next."""
        if not self.suspects or self.refused or sum(each.dismissed for each in self.suspects) >= FOLLOW_UPS:
            return None
        waiting = (suspect for suspect in self.suspects if suspect.open)
        return min(waiting, key=lambda suspect: suspect.may_wait, default=None)

    @property
    def paused(self) -> bool:
        """Whether drawing more is wasted for now."""
        if self.skipped or self.refused:
            return True
        suspect = self.suspect
        return suspect is not None and not suspect.may_wait

    def wanted(self) -> list[int]:
        """The entries that would settle the matter if all of them matched."""
        if self.paused or self.gate.decision != "continue":
            return []
        ahead = self.order[self.consumed : self.consumed + self.gate.clean_run()]
        return [index for index in ahead if index not in self._results]

    def weigh_passes(self) -> None:
        """A bank may be too small to tell rare failures from drift. The gate accepts, or asks for passes."""
        self._repeats_due = 0
        is_flaky = self.profile.mismatches or not self._gave_other_answers
        if self.paused or not is_flaky or self.consumed < len(self.order) or not self.order:
            return
        made = 1 + min(self._repeats[index] for index in self.order)
        first = (self._results[index].mismatch for index in self.order)
        wrong = self.wrong_repeats + sum(one is not None and one.spoils(self.name) for one in first)
        passes = made + self.gate.reconsider(made, wrong)
        if passes * len(self.order) * self.profile.seconds <= limits.REPEATED_DRAW_SECONDS:
            self._repeats_due = passes - 1

    def wanted_again(self) -> Counter[int]:
        """How often each entry is yet to be asked for those passes."""
        due = self._repeats_due
        return Counter(dict.fromkeys(self.order, due)) - self._repeats if due else Counter()

    def unread(self) -> list[int]:
        return [index for index in self.bank if index not in self._results]

    def count_unscored(self) -> None:
        """Holds against an acceptance the mismatches seen in repeats, or after the gate had stopped.

        They move to the front of the order, which can only make a second acceptance harder than the first.
        """
        unscored = (self.mismatches.keys() & set(self.order)) - self.counted
        settings = self.gate.settings
        exact = not self.profile.mismatches and (settings.gate, settings.distance) == ("betting", "default")
        if unscored and exact and self.gate.decision == "accept":
            self._unscored |= unscored
            self.order.sort(key=lambda index: index not in self._unscored)
            self.restart_gate()

    def avoid(self, refused: Collection[str]) -> None:
        """Leaves out the episodes that pass through a refused tool, once one of them has been spoiled."""
        spoilers = (self._results[index].mismatch for index in self.counted)
        blockers = {found.tool for found in spoilers if found and found.tool in refused} - {self.name}
        if not blockers or self.refused or self.gate.decision == "accept":
            return
        self.blocked_by += sorted(blockers)
        clear = [index for index in self.order if blockers.isdisjoint(self._setup(self._entries[index]))]
        steps = (step for index in clear for step in self._entries[index].steps)
        reaches = any(step.call.tool == self.name and step.label == "real" for step in steps)
        self.order = clear if reaches else []
        self.restart_gate()

    def _setup(self, entry: Entry) -> set[str]:
        """The tools called up to the last call of this one."""
        return {step.call.tool for step in entry.steps[: entry.last_call_of(self.name) + 1]}

    def _sample(self, index: int) -> Sample:
        steps, result = self._entries[index].steps, self._results[index]
        mismatch = result.mismatch
        if mismatch is not None and mismatch.spoils(self.name):
            blamed = mismatch.tool == self.name and index not in self._unscored and result.attributable
            return Sample(True, blamed, mismatch.step.expected, mismatch.observed)
        last = self._entries[index].last_call_of(self.name)
        return Sample(index in self._unscored, False, steps[last].expected, result.observed[last])


class PausedTools:
    """Remembers which tools are paused. To ask them all after each answer would be quadratic."""

    def __init__(self, tools: Mapping[str, ToolTrial]) -> None:
        self.names = frozenset(name for name, tool in tools.items() if tool.paused)
        self._tools = tools

    def review(self, names: Iterable[str]) -> None:
        if turned := [name for name in names if self._tools[name].paused != (name in self.names)]:
            self.names = self.names.symmetric_difference(turned)
