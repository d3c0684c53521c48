"""One sequence of calls from a reset sandbox, made up as its answers arrive."""

from collections.abc import Generator, Mapping
from typing import NamedTuple, TypeAlias, TypeVar

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Label
from probeid.code.coverage.source import Branch
from probeid.compare import outcome
from probeid.exploration.bindings import bind, paths_to
from probeid.exploration.guidance.agenda import Seed
from probeid.exploration.guidance.guide import Guided, Shown
from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.search.search import SLOW_SECONDS, Search
from probeid.exploration.selection import Grade
from probeid.exploration.trace import Trace
from probeid.model.calls import NO_ANSWER, Call, Observation, bound_arguments
from probeid.model.values import JsonObject, JsonPath, stable_json, with_value

T = TypeVar("T")


class Answered(NamedTuple):
    """What came of a call, how long it took, and what it ran of the server's own code."""

    observation: Observation
    seconds: float
    branches: frozenset[Branch] = frozenset()


# Yields each call to make, and is sent what came of it.
Script: TypeAlias = Generator[Call, Answered, T]


class UnansweredError(Exception):
    """The server hung, crashed or sent garbage, which ends the episode."""

    def __init__(self, tool: str, status: str) -> None:
        self.tool = tool
        self.status = status


class Episode:
    """The calls made since the last reset, with their answers and what those offer to later calls."""

    def __init__(self, searches: Mapping[str, Search], *, keeps_failures: bool) -> None:
        self.calls: list[Call] = []
        self.answers: list[Observation] = []
        self.labels: list[Label] = []
        self.shown: list[Shown] = []
        self.draft: Draft | None = None  # Of the last call.
        self._seconds: list[float] = []
        self._searches = searches
        self._keeps_failures = keeps_failures  # Where state is in memory, even a failed call may change it.
        self._facts = Facts()
        self._learned = 0

    @property
    def facts(self) -> Facts:
        for step in range(self._learned, len(self.calls)):
            if self.labels[step] == "real":
                call, answer = self.calls[step], self.answers[step]
                self._facts.learn(call, answer)
                self._facts.read(call.tool, {"path": list(answer.files)})
                databases = [each for each in answer.files.values() if "$sqlite" in str(each)[:12]]
                self._facts.read("file", databases)
        self._learned = len(self.calls)
        return self._facts

    @property
    def has_room(self) -> bool:
        return len(self.calls) < limits.EPISODE_CALLS

    @property
    def seconds(self) -> float:
        return sum(self._seconds)

    def trace(self, *tools: str) -> Trace:
        branches = frozenset[Branch]().union(*(one.branches for one in self.shown))
        steps = tuple(self.calls), tuple(self.answers), tuple(self.labels)
        return Trace(*steps, tools, self.seconds, branches=branches)

    def grade(self, step: int = -1) -> Grade:
        label = self.labels[step]
        return "empty" if label == "real" and outcome.is_empty(self.answers[step]) else label

    def steps_of(self, tool: str, start: int) -> list[int]:
        return [step for step in range(start, len(self.calls)) if self.calls[step].tool == tool]

    def fingerprint(self, tool: str, start: int) -> int:
        return hash(stable_json([self.answers[step].tree() for step in self.steps_of(tool, start)]))

    def replay(self, calls: tuple[Call, ...]) -> Script[None]:
        start = len(self.calls)
        for call in calls:
            bindings = tuple(replace(each, step=each.step + start) for each in call.bindings)
            moved = replace(call, bindings=bindings)
            yield from self._make(replace(moved, arguments=bound_arguments(moved, self.answers)))

    def adopt(self, calls: tuple[Call, ...]) -> Script[None]:
        """Makes calls from elsewhere, and lets the search vary them as if they were its own."""
        for call in calls:
            yield from self._make(replace(call, arguments=bound_arguments(call, self.answers)))
            if draft := self._searches[call.tool].given(self.calls[-1].arguments):
                self._learn(draft)

    def send(self, tool: str, arguments: JsonObject, *, is_invalid: bool = False) -> Script[None]:
        yield from self._make(bind(tool, arguments, self.calls, self.answers))
        if is_invalid:
            self.labels[-1] = "invalid"

    def attempt(self, tool: str, draft: Draft, origin: Guided | None = None) -> Script[list[JsonPath]]:
        """Returns the places that an error seems to be about."""
        search = self._searches[tool]
        try:
            yield from self.send(tool, draft.arguments)
        except UnansweredError:
            search.learn(draft, Observation("timeout"), 0.0, is_first=not self.calls)
            if origin:
                search.guide.avoid(origin)
            raise
        return self._learn(draft, origin)

    def follow(self, guided: Guided) -> Script[int]:
        """Makes the calls that came before a seed, and then its variation. Returns the step of that."""
        yield from self.replay(tuple(self._renamed(call, guided) for call in guided.seed.before))
        guided.draft.arguments = bound_arguments(guided.call, self.answers)
        yield from self.attempt(guided.call.tool, guided.draft, guided)
        return len(guided.seed.before)

    def reach(self, tool: str, tries: int) -> Script[None]:
        """Calls the tool with what the earlier calls offer, and repairs the arguments while it fails."""
        search = self._searches[tool]
        draft = search.following(self.facts)
        for tries_left in reversed(range(tries)):
            suspects = yield from self.attempt(tool, draft)
            if self.grade() == "real" or not (tries_left and draft.places and self.has_room):
                return
            self.undo()
            draft = search.repaired(draft, suspects, self.facts) if suspects else search.following(self.facts)

    def undo(self) -> None:
        """Forgets the last call, if it changed nothing."""
        if not self._keeps_failures and not self.answers[-1].files:
            for steps in (self.calls, self.answers, self.labels, self.shown, self._seconds):
                steps.pop()
            self.draft = None

    def _learn(self, draft: Draft, origin: Guided | None = None) -> list[JsonPath]:
        """From the last call."""
        search, before = self._searches[self.calls[-1].tool], tuple(self.calls[:-1])
        self.draft = draft
        seed = Seed(before, self.calls[-1], draft, self.shown[-1].branches, self.labels[-1] == "real")
        is_quick = self._seconds[-1] <= SLOW_SECONDS
        if is_quick or not origin:
            self.shown[-1] = search.guide.learn(seed, origin)
        else:
            self.shown[-1] = search.guide.learn_slow(seed, origin)
        suspects = search.learn(draft, self.answers[-1], self._seconds[-1], is_first=not before)
        if is_quick or seed.is_real:
            search.guide.operations.learn(seed, suspects, has_written=bool(self.answers[-1].files))
        return suspects

    def _renamed(self, call: Call, guided: Guided) -> Call:
        """What an earlier call made for the seed is made under the variation's name for it."""
        old, new, arguments = guided.seed.draft, guided.draft, call.arguments
        names = [one for one in new.revised if new.text_at(one) and "enum" not in new.filled[one].schema]
        for path in () if self._searches[call.tool].tool.is_read_only else names:
            for place in paths_to(call, new.filled[path].name, old.text_at(path)):
                arguments = with_value(arguments, place, new.text_at(path))
        return replace(call, arguments=arguments)

    def _make(self, call: Call) -> Script[None]:
        self.calls.append(call)
        self.draft = None
        answer, seconds, branches = yield call
        if answer.status in NO_ANSWER:
            self.calls.pop()
            raise UnansweredError(call.tool, answer.status)
        label = outcome.label(answer)
        # Where a schema is stricter than its tool, a real answer is still real.
        is_valid = label == "real" or self._searches[call.tool].tool.validity.allows(call.arguments)
        self.answers.append(answer)
        self.labels.append(label if is_valid else "invalid")
        self.shown.append(Shown(branches))
        self._seconds.append(seconds)
