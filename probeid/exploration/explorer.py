"""Plans a server's exploration: which tool is next, and whether it gets one call or an episode."""

from collections import Counter
from collections.abc import Mapping
from random import Random

from msgspec.structs import replace

from probeid import limits
from probeid.compare import outcome
from probeid.exploration.episode import Episode, Script, UnansweredError
from probeid.exploration.episode_builder import EpisodeBuilder
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Tool
from probeid.exploration.progress import ToolProgress
from probeid.exploration.search.search import Search
from probeid.exploration.selection import GradedTrace, choose
from probeid.exploration.trace import Trace
from probeid.model.calls import Call
from probeid.model.values import JsonObject

_EPISODE_SHARES = {"usual": 0.2, "restarted": 0.85, "needs setup": 0.85, "unreached": 0.5}
_SINGLES_FIRST = 10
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

    def __init__(self, definitions: Mapping[str, JsonObject], server: ServerKnowledge, rng: Random) -> None:
        self._server = server
        self._rng = rng
        self._searches = {name: Search(Tool(name, each), server, rng) for name, each in definitions.items()}
        self._episodes = EpisodeBuilder(self._searches, rng)
        self._progress: dict[str, ToolProgress] = {}
        self._wanted: Mapping[str, int] = {}  # The most entries for each tool.
        self._examples: list[Trace] = []
        self._restarts = False

    def begin(self, wanted: Mapping[str, int], *, restarts: bool) -> None:
        """Starts a round. With `restarts`, each script is run on a new process."""
        self._episodes.begin(wanted if restarts else ())
        self._wanted, self._restarts, self._examples = wanted, restarts, []
        most = limits.RESTARTED_EPISODES
        sizes = {name: min(size, most) for name, size in wanted.items()} if restarts else wanted
        room = min(limits.TOOL_ANSWER_BYTES, limits.RECORDING_BYTES // 2 // max(len(wanted), 1))
        # The others are tried a little, for the values and the setup that they provide.
        self._progress = {
            name: ToolProgress(sizes.get(name, 1), room, restarts=restarts)
            for name in self._searches
            if name in wanted or not restarts
        }

    def next_tool(self) -> str | None:
        waiting = [name for name, each in self._progress.items() if not each.is_done]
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
            progress.add(self._graded(tool, episode, start))
        except UnansweredError as failure:
            progress.hangs += [failure.status] * (failure.tool == tool)
        finally:
            progress.running -= 1

    def example(self, calls: tuple[Call, ...]) -> Script[str | None]:
        """Keeps the calls as an entry and learns from them. Returns what went wrong, if anything did."""
        episode = Episode(self._searches, keeps_failures=True)
        try:
            yield from episode.replay(calls)
        except UnansweredError as failure:
            return f"An example was left out: {failure.tool} {_FAILURES[failure.status]}."
        tools = dict.fromkeys(call.tool for call in calls if call.tool in self._wanted)
        self._examples.append(replace(episode.trace(*tools), example=True))
        for step, (call, answer) in enumerate(zip(episode.calls, episode.answers, strict=True)):
            if outcome.label(answer) == "real":
                self._server.facts.learn(call, answer, is_example=True)
                self._episodes.remember(episode, step)
        return None

    def chosen(self) -> list[Trace]:
        tools = (self._progress[name] for name in self._wanted)
        traces = [trace for each in tools for trace in choose(each.kept, each.size, self._rng)]
        counts = Counter(trace.tools[0] for trace in traces)
        return self._examples + [self._shared(trace, counts) for trace in traces]

    def why_empty(self, tool: str) -> str:
        if hangs := self._progress[tool].hangs:
            return f"it {_FAILURES[hangs[-1]]} whenever it was called; --examples or --timeout may help"
        return "admission ran out of time before its turn"

    def _shared(self, trace: Trace, counts: Counter[str]) -> Trace:
        """An episode also serves the tools that read back. Where it costs a start, it serves all it can."""
        names = [call.tool for call in trace.calls]
        tools = list(trace.tools)
        for name in dict.fromkeys(names if self._restarts else names[names.index(tools[0]) :]):
            if name in self._wanted and name not in tools and counts[name] < self._wanted[name]:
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
        return GradedTrace(episode.trace(tool), episode.grade(best), kind, episode.fingerprint(tool, start))
