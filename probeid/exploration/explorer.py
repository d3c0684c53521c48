"""Plans a server's exploration: which tool is next, and whether it gets one call or an episode."""

from collections import Counter
from collections.abc import Collection, Mapping
from random import Random

from msgspec.structs import replace

from probeid import limits
from probeid.compare import outcome
from probeid.exploration.episode import Episode, Script, UnansweredError
from probeid.exploration.episode_builder import EpisodeBuilder
from probeid.exploration.knowledge.slot import Tool
from probeid.exploration.knowledge.world import World
from probeid.exploration.progress import ToolProgress
from probeid.exploration.search.search import Search
from probeid.exploration.selection import Find, choose
from probeid.exploration.trace import Trace
from probeid.model.calls import Call
from probeid.model.values import JsonObject, stable_json

_EPISODE_SHARE = 0.2
_SINGLES_FIRST = 10
_FAILURES = {
    "timeout": "did not answer in time",
    "crash": "ended the server",
    "garbage": "answered with garbage",
}


class Explorer:
    """Not safe for threads, but several of its scripts may be under way at once."""

    def __init__(self, definitions: Mapping[str, JsonObject], world: World, rng: Random) -> None:
        self._world = world
        self._rng = rng
        self._searches = {name: Search(Tool(name, each), world, rng) for name, each in definitions.items()}
        self._stories = EpisodeBuilder(self._searches, rng)
        self._ledgers: dict[str, ToolProgress] = {}
        self._wanted: Collection[str] = ()
        self._examples: list[Trace] = []
        self._restarts = False
        self._size = 0

    def begin(self, wanted: Collection[str], size: int, *, restarts: bool) -> None:
        """Starts a round. With `restarts`, each script is run on a new process."""
        self._stories.begin(wanted if restarts else ())
        self._wanted, self._size, self._restarts, self._examples = wanted, size, restarts, []
        size = min(size, limits.RESTARTED_EPISODES) if restarts else size
        room = min(limits.TOOL_ANSWER_BYTES, limits.RECORDING_BYTES // 2 // max(len(wanted), 1))
        # The others are tried a little, for the values and the scenes that they provide.
        self._ledgers = {
            name: ToolProgress(size if name in wanted else 1, room, restarts=restarts)
            for name in self._searches
            if name in wanted or not restarts
        }

    def next_tool(self) -> str | None:
        waiting = [name for name, ledger in self._ledgers.items() if not ledger.is_done]
        if not any(name in self._wanted for name in waiting):
            return None
        return min(waiting, key=lambda name: self._ledgers[name].turn)

    def charge(self, tool: str, seconds: float) -> None:
        self._ledgers[tool].seconds += seconds

    def progress(self) -> tuple[int, int]:
        ledgers = [self._ledgers[name] for name in self._wanted]
        done = sum(each.size if each.is_done else min(len(each.real), each.size - 1) for each in ledgers)
        return done, sum(each.size for each in ledgers)

    def script(self, tool: str) -> Script[None]:
        ledger = self._ledgers[tool]
        ledger.attempts += 1
        ledger.running += 1
        episode = Episode(self._searches, keeps_failures=self._restarts)
        try:
            start = yield from self._play(tool, episode)
            ledger.add(self._find(tool, episode, start))
        except UnansweredError as failure:
            ledger.hangs += [failure.status] * (failure.tool == tool)
        finally:
            ledger.running -= 1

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
                self._world.facts.learn(call, answer, is_example=True)
                self._stories.remember(episode, step)
        return None

    def chosen(self) -> list[Trace]:
        traces = [
            trace
            for name in self._wanted
            for trace in choose(self._ledgers[name].finds, self._ledgers[name].size, self._rng)
        ]
        counts = Counter(trace.tools[0] for trace in traces)
        return self._examples + [self._shared(trace, counts) for trace in traces]

    def why_empty(self, tool: str) -> str:
        hangs = self._ledgers[tool].hangs
        if hangs:
            return f"it {_FAILURES[hangs[-1]]} whenever it was called; --examples or --timeout may help"
        return "admission ran out of time before its turn"

    def _shared(self, trace: Trace, counts: Counter[str]) -> Trace:
        """An episode also serves the tools that read back. Where it costs a start, it serves all it can."""
        names = [call.tool for call in trace.calls]
        tools = list(trace.tools)
        for name in dict.fromkeys(names if self._restarts else names[names.index(tools[0]) :]):
            if name in self._wanted and name not in tools and counts[name] < self._size:
                counts[name] += 1
                tools.append(name)
        return replace(trace, tools=tuple(tools))

    def _play(self, tool: str, episode: Episode) -> Script[int]:
        """Returns the step at which the calls that only set the scene end."""
        ledger, search, rng = self._ledgers[tool], self._searches[tool], self._rng
        if ledger.attempts % 14 == 7 and (arguments := search.invalid()) is not None:
            yield from episode.send(tool, arguments, is_invalid=True)
            return 0
        if ledger.attempts % 7 == 3 and ledger.lacks_errors and (draft := search.failing()):
            yield from episode.attempt(tool, draft)
            return 0
        is_episode = rng.random() < self._episode_share(tool)
        if is_episode and ((setups := self._stories.setups(tool)) or self._restarts):
            ledger.episodes += 1

            def is_new(start: int) -> bool:
                return not ledger.has_seen(_fingerprint(tool, episode, start))

            return (yield from self._stories.tell(tool, episode, setups, is_new))
        if self._restarts:
            draft = search.following(episode.scene)
        else:
            draft = search.novel() if search.has_lead or not ledger.is_dry else None
        ledger.singles_missed = 0 if draft else ledger.singles_missed + 1
        if draft:
            yield from episode.attempt(tool, draft)
        return 0

    def _episode_share(self, tool: str) -> float:
        ledger, search = self._ledgers[tool], self._searches[tool]
        if self._restarts:
            return 0.85
        if search.has_lead:
            return 0.0
        if search.needs_scene:
            return 1.0 if ledger.is_dry else 0.85 if ledger.real else 0.5 * (ledger.attempts > _SINGLES_FIRST)
        return float(ledger.episodes < ledger.size / 3) if ledger.is_dry else _EPISODE_SHARE

    def _find(self, tool: str, episode: Episode, start: int) -> Find | None:
        steps = _own_steps(tool, episode, start)
        if not steps:
            return None
        best = next((step for step in steps if episode.worth(step) == "real"), steps[-1])
        if episode.worth(best) == "real":
            self._stories.remember(episode, best)
        kind = outcome.answer_kind(episode.answers[best], episode.calls[best].arguments, self._world.paths)
        return Find(episode.trace(tool), episode.worth(best), kind, _fingerprint(tool, episode, start))


def _own_steps(tool: str, episode: Episode, start: int) -> list[int]:
    return [step for step in range(start, len(episode.calls)) if episode.calls[step].tool == tool]


def _fingerprint(tool: str, episode: Episode, start: int) -> int:
    return hash(stable_json([episode.answers[step].tree() for step in _own_steps(tool, episode, start)]))
