"""Decides when a tool has been explored enough, and which tool goes next."""

from collections import Counter
from collections.abc import Hashable

import msgspec

from probeid import limits
from probeid.exploration.guidance.guide import Guide
from probeid.exploration.selection import BankSize, Grade, GradedTrace
from probeid.model.values import stable_json

_FEWEST_ATTEMPTS = 48  # Finding a call that works costs the same however small the bank.
_MOST_REPEATS = 16
_KEPT_PER_KIND = 40  # Of errors and the like, which get a small share of the bank.
_ATTEMPTS_PER_ENTRY = 2.5
_UNREACHED_ATTEMPTS = 5  # A tool with no real answer yet gets so many times `_FEWEST_ATTEMPTS`,
_UNREACHED_REPEATS = 4  # and so many times `_MOST_REPEATS`.
_FEWEST_RESTARTS = 16
# Attempts without a gain after which a tool is left, by whether each costs a start.
_PATIENCE = {False: 24, True: 2}
_PATIENCE_SHARE = 0.5  # Of the attempts up to the last gain, which is added to that.
_MOST_IMBALANCE = 3  # Between the commonest and the rarest kind of real answer.
_SURPLUS = 1.4  # Real answers for each entry, at which an imbalance is left to selection.
_SLOW_SECONDS, _SLOW_ANSWERS = 3.0, 2  # Every verification would wait for each entry of such a tool.
_MOST_MISSES = 3
_REAL_PER_ERROR = 6
_FIRST_ATTEMPTS = 4
_UNREACHED_TIME_SHARE = 0.3  # How much of its time counts against a tool. It grows with each real answer,
_FULL_TIME_ANSWERS = 16  # by one part in so many.


class ToolProgress:
    """One tool's graded traces, with the attempts, time and bytes that were spent on them."""

    def __init__(self, size: BankSize, most_bytes: int, guide: Guide, *, restarts: bool) -> None:
        self.size, self.most = size
        self.kept: list[GradedTrace] = []
        self.real: list[GradedTrace] = []
        self.grades: Counter[Grade] = Counter()
        self.attempts = 0
        self.episodes = 0
        self.seconds = 0.0
        self.singles_missed = 0  # In a row: times that no new arguments were found.
        self.hangs: list[str] = []
        self.running = 0
        self._guide = guide
        self._gains = guide.gains
        self._last_gain = 0  # The attempt that last ran new code.
        self._last_real = 0
        self._features: set[Hashable] = set()
        self._restarts = restarts
        self._bytes_left = most_bytes
        self._repeats = 0
        self._seen: set[int] = set()
        self._answers: set[int] = set()
        self._kinds: Counter[tuple[Grade, str]] = Counter()

    def add(self, graded: GradedTrace | None) -> None:
        if self._guide.gains > self._gains:
            self._gains, self._last_gain = self._guide.gains, self.attempts
        adds = graded is not None and not graded.features <= self._features
        if graded is None or not (self._is_new(graded) or adds):
            self._repeats += 1
            return
        self._repeats = 0
        self._features |= graded.features
        if adds or not self.kept:  # Its answer, or its code, may have named more fields.
            self.singles_missed = 0
        self.grades[graded.grade] += 1
        self._kinds[graded.grade, graded.kind] += 1
        if graded.grade == "real":
            self.real.append(graded)
            self._last_real = self.attempts
        elif self._kinds[graded.grade, graded.kind] > _KEPT_PER_KIND and not adds:
            return
        self.kept.append(graded)
        self._bytes_left -= len(msgspec.json.encode((graded.trace.calls, graded.trace.observations)))

    def has_seen(self, answer: int) -> bool:
        return answer in self._answers

    def _is_new(self, graded: GradedTrace) -> bool:
        """An episode is worth its cost only if its setup led to an answer that was not seen without it."""
        key = hash(stable_json([(call.tool, call.arguments) for call in graded.trace.calls]))
        is_redundant = len(graded.trace.calls) > 1 and self.has_seen(graded.answer) and not self._restarts
        if key in self._seen or is_redundant:
            return False
        self._seen.add(key)
        self._answers.add(graded.answer)
        return True

    @property
    def is_done(self) -> bool:
        if self._bytes_left < 0 or (len(self.hangs) >= limits.TOOL_HANGS and not self.kept):
            return True
        if len(self.real) >= _SLOW_ANSWERS and all(
            one.trace.seconds > _SLOW_SECONDS * len(one.trace.calls) for one in self.real
        ):
            return True
        if self.attempts >= _ATTEMPTS_PER_ENTRY * self.most + _FEWEST_ATTEMPTS * _UNREACHED_ATTEMPTS * (
            not self.real
        ):
            return self._has_enough or self.most > self.size
        if self._guide.has_due and self.most > 1:
            return False
        is_stuck = self._repeats >= _MOST_REPEATS * (1 if self.real or self._restarts else _UNREACHED_REPEATS)
        return is_stuck or (self._has_enough and not self._is_gaining)

    @property
    def _is_gaining(self) -> bool:
        patience = (
            _PATIENCE[self._restarts] * (1 + self._guide.has_guesses) + _PATIENCE_SHARE * self._last_gain
        )
        return self.most > self.size and bool(self._last_gain) and self.attempts - self._last_gain < patience

    @property
    def _has_enough(self) -> bool:
        if self._restarts:
            most = (2 if self.real else 1) * max(self.size, _FEWEST_RESTARTS)
            return self.attempts >= most or len(self.real) >= self.size
        fewest = _FEWEST_ATTEMPTS * (1 if self.real else _UNREACHED_ATTEMPTS)
        if self.attempts >= _ATTEMPTS_PER_ENTRY * self.size + fewest:
            # Calls that look for new code mostly fail, and may have taken most of the attempts.
            return len(self.real) >= self.size or self.attempts - self._last_real >= _PATIENCE[False]
        counts = [count for (grade, _), count in self._kinds.items() if grade == "real"]
        is_even = max(counts, default=0) <= _MOST_IMBALANCE * min(counts, default=0)
        is_settled = is_even or len(self.real) >= _SURPLUS * self.size
        return len(self.real) >= self.size and self.attempts >= _FEWEST_ATTEMPTS and is_settled

    @property
    def is_exhausted(self) -> bool:
        """Whether single calls have run out of new arguments."""
        return self.singles_missed >= _MOST_MISSES

    @property
    def lacks_errors(self) -> bool:
        return self.grades["error"] < len(self.real) / _REAL_PER_ERROR

    @property
    def turn(self) -> tuple[bool, int, float]:
        """Lowest goes next. Every tool answers a few times first: each may know what the others need."""
        may_hang = self.running > 0 and not self.kept
        share = min(1.0, _UNREACHED_TIME_SHARE + len(self.real) / _FULL_TIME_ANSWERS)
        return may_hang, min(self.attempts, _FIRST_ATTEMPTS), self.seconds * share
