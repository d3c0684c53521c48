"""What one tool's exploration has found and cost, and whether that is enough."""

from collections import Counter

import msgspec

from probeid import limits
from probeid.exploration.selection import Find, Worth
from probeid.model.values import stable_json

_FEWEST_ATTEMPTS = 48  # Finding the way in costs the same however small the bank.
_MOST_REPEATS = 16
_KEPT_PER_KIND = 40  # Of errors and the like, which get a small share of the bank.


class ToolProgress:
    def __init__(self, size: int, most_bytes: int, *, restarts: bool) -> None:
        self.size = size
        self.finds: list[Find] = []
        self.real: list[Find] = []
        self.worths: Counter[Worth] = Counter()
        self.attempts = 0
        self.episodes = 0
        self.seconds = 0.0
        self.singles_missed = 0  # In a row: times that no new arguments were found.
        self.hangs: list[str] = []
        self.running = 0
        self._restarts = restarts
        self._bytes_left = most_bytes
        self._repeats = 0
        self._seen: set[int] = set()
        self._answers: set[int] = set()
        self._kinds: Counter[tuple[Worth, str]] = Counter()

    def add(self, find: Find | None) -> None:
        if find is None or not self._is_news(find):
            self._repeats += 1
            return
        self._repeats = 0
        self.worths[find.worth] += 1
        self._kinds[find.worth, find.kind] += 1
        count = self._kinds[find.worth, find.kind]
        if find.worth == "real":
            self.real.append(find)
        elif count > _KEPT_PER_KIND:
            return
        self.finds.append(find)
        self._bytes_left -= len(msgspec.json.encode((find.trace.calls, find.trace.observations)))

    def has_seen(self, answer: int) -> bool:
        return answer in self._answers

    def _is_news(self, find: Find) -> bool:
        """An episode is worth its cost only if its scene led to an answer that was not seen without it."""
        key = hash(stable_json([(call.tool, call.arguments) for call in find.trace.calls]))
        is_idle = len(find.trace.calls) > 1 and self.has_seen(find.answer) and not self._restarts
        if key in self._seen or is_idle:
            return False
        self._seen.add(key)
        self._answers.add(find.answer)
        return True

    @property
    def is_done(self) -> bool:
        if self._repeats >= _MOST_REPEATS * (1 if self.real or self._restarts else 4) or self._bytes_left < 0:
            return True
        if self.seconds > limits.TOOL_EXPLORATION_SECONDS:
            return True
        if len(self.hangs) >= limits.TOOL_HANGS and not self.finds:
            return True
        if self._restarts:
            return (
                self.attempts >= (2 if self.real else 1) * max(self.size, 16) or len(self.real) >= self.size
            )
        if self.attempts >= 2.5 * self.size + (1 if self.real else 5) * _FEWEST_ATTEMPTS:
            return True
        counts = [count for (worth, _), count in self._kinds.items() if worth == "real"]
        is_even = max(counts, default=0) <= 3 * min(counts, default=0)
        is_settled = is_even or len(self.real) >= 1.4 * self.size
        return len(self.real) >= self.size and self.attempts >= _FEWEST_ATTEMPTS and is_settled

    @property
    def is_dry(self) -> bool:
        """Whether single calls have run out of new arguments."""
        return self.singles_missed >= 3

    @property
    def lacks_errors(self) -> bool:
        return self.worths["error"] < len(self.real) / 6

    @property
    def turn(self) -> tuple[bool, int, float]:
        """Lowest goes next. Every tool answers a few times first: each may know what the others need."""
        may_hang = self.running > 0 and not self.finds
        return may_hang, min(self.attempts, 4), self.seconds * min(1.0, 0.3 + len(self.real) / 16)
