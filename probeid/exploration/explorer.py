"""Plans a server's exploration: which tool is next, and whether it gets one call or an episode."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from random import Random

from msgspec.structs import replace

from probeid import limits
from probeid.code.literals.index import LiteralIndex
from probeid.compare import outcome
from probeid.exploration.episode import Episode, Script, UnansweredError
from probeid.exploration.episode_builder import EpisodeBuilder
from probeid.exploration.guidance.guide import CodeKnowledge, Guided
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Tool
from probeid.exploration.progress import ToolProgress
from probeid.exploration.search.search import Search
from probeid.exploration.selection import BankSize, GradedTrace, choose
from probeid.exploration.trace import Trace
from probeid.model.calls import Call
from probeid.model.upstream import REPLY
from probeid.model.values import JsonObject

_EPISODE_SHARES = {"usual": 0.2, "restarted": 0.85, "needs setup": 0.85, "unreached": 0.5}
_SINGLES_FIRST = 10
_UNGUIDED_FIRST = 4
_GUIDED_SHARES = {True: 0.75, False: 0.3}  # By whether the search has found its way in.
_ENTRIES_PER_EPISODE = 3  # Where single calls have run out and no setup is needed.
_INVALID_PERIOD = 14  # Attempts from one call that breaks the schema to the next.
_FAILING_PERIOD = 7  # The same, for valid calls that are meant to fail.
_FAILURES = {
    "timeout": "did not answer in time",
    "crash": "ended the server",
    "garbage": "answered with garbage",
}


class Explorer:
    """Explores a server's tools by scripts of calls, of which several may be under way, but in one thread."""

    def __init__(
        self,
        definitions: Mapping[str, JsonObject],
        server: ServerKnowledge,
        rng: Random,
        literals: LiteralIndex | None = None,
    ) -> None:
        self._server = server
        self._rng = rng
        self._code = code = CodeKnowledge(literals)
        self._searches = {
            name: Search(Tool(name, each), server, code, rng) for name, each in definitions.items()
        }
        self._episodes = EpisodeBuilder(self._searches, rng)
        self._progress: dict[str, ToolProgress] = {}
        self._wanted: Mapping[str, BankSize] = {}
        self._examples: list[Trace] = []
        self._restarts = False
        self.on_trace: Callable[[Trace], None] = lambda _: None  # Is given each, whether or not it is kept.

    def begin(self, wanted: Mapping[str, BankSize], *, restarts: bool) -> None:
        """Starts a round. With `restarts`, each script is run on a new process."""
        self._episodes.begin(wanted if restarts else ())
        self._wanted, self._restarts, self._examples = wanted, restarts, []
        if restarts:
            self._code.run.clear()
            self._code.claimed.clear()
            for name in wanted:
                self._searches[name].guide.begin_again()
        room = min(limits.TOOL_ANSWER_BYTES, limits.RECORDING_BYTES // 2 // max(len(wanted), 1))
        # The others are tried a little, for the values and the setup that they provide.
        self._progress = {
            name: ToolProgress(wanted.get(name, BankSize(1, 1)), room, search.guide, restarts=restarts)
            for name, search in self._searches.items()
            if name in wanted or not restarts
        }

    @property
    def is_cut_short(self) -> bool:
        """Whether some tool has more to show."""
        return any(not self._progress[name].is_done for name in self._wanted)

    def next_tool(self, most_seconds: float = math.inf) -> str | None:
        """None once each tool is done, or has had that much time."""
        tools = self._progress.items()
        waiting = [name for name, each in tools if each.seconds < most_seconds and not each.is_done]
        if not any(name in self._wanted for name in waiting):
            return None
        return min(waiting, key=lambda name: self._progress[name].turn)

    def charge(self, tool: str, seconds: float) -> None:
        self._progress[tool].seconds += seconds

    def progress(self) -> tuple[int, int]:
        tools = [self._progress[name] for name in self._wanted]
        done = sum(each.size if each.is_done else min(len(each.real), each.size - 1) for each in tools)
        return done, sum(each.size for each in tools)

    def script(self, tool: str) -> Script[None]:
        progress = self._progress[tool]
        progress.attempts += 1
        progress.running += 1
        episode = Episode(self._searches, keeps_failures=self._restarts)
        try:
            start = yield from self._run(tool, episode)
            if self._restarts and episode.calls:
                yield from self._episodes.lengthen(tool, episode)
                # A start is dear, so the episode counts for every tool that it calls.
                for other in {call.tool for call in episode.calls} & self._wanted.keys() - {tool}:
                    self._progress[other].attempts += 1
                    self._progress[other].add(self._graded(other, episode, 0))
            progress.add(self._graded(tool, episode, 0 if self._restarts else start))
            if episode.calls:
                self.on_trace(episode.trace(tool))
        except UnansweredError as failure:
            progress.hangs += [failure.status] * (failure.tool == tool)
        finally:
            progress.running -= 1

    def example(self, calls: tuple[Call, ...]) -> Script[str | None]:
        """Keeps the calls as an entry and learns from them. Returns what went wrong, if anything did."""
        episode = Episode(self._searches, keeps_failures=True)
        try:
            yield from episode.adopt(calls)
        except UnansweredError as failure:
            return f"An example was left out: {failure.tool} {_FAILURES[failure.status]}."
        self.on_trace(episode.trace(calls[-1].tool))
        tools = dict.fromkeys(call.tool for call in calls if call.tool in self._wanted)
        self._examples.append(replace(episode.trace(*tools), example=True))
        for step, (call, answer) in enumerate(zip(episode.calls, episode.answers, strict=True)):
            if outcome.label(answer) == "real":
                self._server.facts.learn(call, answer, is_example=True)
                self._episodes.remember(episode, step)
        return None

    def chosen(self) -> list[Trace]:
        covered: set[Hashable] = set()
        traces: list[Trace] = []
        counts: Counter[str] = Counter()
        for name, size in self._wanted.items():
            kept = self._progress[name].kept
            if self._restarts:  # Other tools' episodes already serve it.
                taken = [trace.calls for trace in traces]
                kept = [each for each in kept if each.trace.calls not in taken]
                size = BankSize(max(size.least - counts[name], 0), size.most - counts[name])
            own = choose(kept, size, covered, self._rng) if size.most else []
            counts[name] += len(own)
            traces += [self._shared(trace, counts) for trace in own] if self._restarts else own
        return self._examples + (traces if self._restarts else [self._shared(one, counts) for one in traces])

    def why_empty(self, tool: str) -> str:
        if hangs := self._progress[tool].hangs:
            return f"it {_FAILURES[hangs[-1]]} whenever it was called; --examples or --timeout may help"
        return "admission ran out of time before its turn"

    def _shared(self, trace: Trace, counts: Counter[str]) -> Trace:
        """An episode also serves the tools that read back. Where it costs a start, it serves all it can."""
        names = [call.tool for call in trace.calls]
        tools = list(trace.tools)
        for name in dict.fromkeys(names if self._restarts else names[names.index(tools[0]) :]):
            if name in self._wanted and name not in tools and counts[name] < self._wanted[name].most:
                counts[name] += 1
                tools.append(name)
        return replace(trace, tools=tuple(tools))

    def _run(self, tool: str, episode: Episode) -> Script[int]:
        """Returns the step at which the setup calls end."""
        progress, search, rng = self._progress[tool], self._searches[tool], self._rng
        is_invalid_turn = progress.attempts % _INVALID_PERIOD == _INVALID_PERIOD // 2
        if is_invalid_turn and (arguments := search.invalid()) is not None:
            yield from episode.send(tool, arguments, is_invalid=True)
            return 0
        is_failing_turn = progress.attempts % _FAILING_PERIOD == _FAILING_PERIOD // 2
        if is_failing_turn and progress.lacks_errors and (draft := search.failing()):
            yield from episode.attempt(tool, draft)
            return 0
        if not self._restarts and (guided := self._guided(tool)):
            return (yield from episode.follow(guided))
        is_episode = rng.random() < self._episode_share(tool)
        if is_episode and ((setups := self._episodes.setups(tool)) or self._restarts):
            progress.episodes += 1
            return (yield from self._episodes.build(tool, episode, setups, progress.has_seen))
        if self._restarts:
            draft = search.following(episode.facts)
        else:
            draft = search.novel() if search.has_solo_retry or not progress.is_exhausted else None
        progress.singles_missed = 0 if draft else progress.singles_missed + 1
        if draft:
            yield from episode.attempt(tool, draft)
        return 0

    def _guided(self, tool: str) -> Guided | None:
        progress, search = self._progress[tool], self._searches[tool]
        if search.has_solo_retry or tool not in self._wanted:
            return None
        is_open = progress.attempts > _SINGLES_FIRST and (progress.is_exhausted or bool(progress.real))
        return search.guide.next(_GUIDED_SHARES[is_open]) if progress.attempts > _UNGUIDED_FIRST else None

    def _episode_share(self, tool: str) -> float:
        progress, search = self._progress[tool], self._searches[tool]
        if self._restarts:
            return _EPISODE_SHARES["restarted"]
        if search.has_solo_retry:
            return 0.0
        if progress.is_exhausted:
            return float(search.needs_setup or progress.episodes < progress.size / _ENTRIES_PER_EPISODE)
        if search.needs_setup and not progress.real:
            return _EPISODE_SHARES["unreached"] * (progress.attempts > _SINGLES_FIRST)
        return _EPISODE_SHARES["needs setup" if search.needs_setup else "usual"]

    def _graded(self, tool: str, episode: Episode, start: int) -> GradedTrace | None:
        steps = episode.steps_of(tool, start)
        if not steps:
            return None
        best = next((step for step in steps if episode.grade(step) == "real"), steps[-1])
        if episode.grade(best) == "real":
            self._episodes.remember(episode, best)
        kind = outcome.answer_kind(episode.answers[best], episode.calls[best].arguments, self._server.paths)
        shown = [episode.shown[step] for step in steps]
        replies = {(REPLY, event.get(REPLY)) for step in steps for event in episode.answers[step].network}
        return GradedTrace(
            episode.trace(tool),
            episode.grade(best),
            kind,
            episode.fingerprint(tool, start),
            frozenset[Hashable]().union(*(one.branches | one.settings for one in shown)),
            frozenset[Hashable]().union(replies, *(one.pairs for one in shown)),
        )
