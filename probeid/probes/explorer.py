"""Plans a server's exploration: which tool is next, and whether it gets one call or an episode."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from random import Random

from msgspec.structs import replace

from probeid import limits
from probeid.calls import Call
from probeid.probes import mining, outcome
from probeid.probes.choice import Find, choose
from probeid.probes.episode import Episode, Script, UnansweredError
from probeid.probes.ledger import Ledger
from probeid.probes.odds import Odds
from probeid.probes.search import Search
from probeid.probes.slot import Tool
from probeid.probes.trace import Trace
from probeid.probes.world import World
from probeid.values import JsonObject, stable_json

_EPISODE_SHARE = 0.2
_SINGLES_FIRST = 10
_LONGEST_SETUP = 4
_MAKERS = frozenset(
    {"create", "add", "set", "write", "insert", "new", "put", "open", "start", "login", "store"}
)
_VERBS = _MAKERS | {"delete", "remove", "get", "list", "read", "update", "describe", "find", "search"}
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
        self._spread = Counter(word for name in definitions for word in mining.words(name))
        self._writers: set[str] = set()
        self._companions: dict[tuple[str, str], Odds] = defaultdict(Odds)
        self._ledgers: dict[str, Ledger] = {}
        self._earlier: dict[str, list[Find]] = {}  # Real finds of the round before.
        self._wanted: Collection[str] = ()
        self._examples: list[Trace] = []
        self._restarts = False
        self._size = 0

    def begin(self, wanted: Collection[str], size: int, *, restarts: bool) -> None:
        """Starts a round. With `restarts`, each script is run on a new process."""
        self._earlier |= {name: ledger.real for name, ledger in self._ledgers.items() if ledger.real}
        self._wanted, self._size, self._restarts, self._examples = wanted, size, restarts, []
        size = min(size, limits.RESTARTED_EPISODES) if restarts else size
        room = min(limits.TOOL_ANSWER_BYTES, limits.RECORDING_BYTES // 2 // max(len(wanted), 1))
        # The others are tried a little, for the values and the scenes that they provide.
        self._ledgers = {
            name: Ledger(size if name in wanted else 1, room, restarts=restarts)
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
                self._writers |= {call.tool} if answer.files else set()
                scene = replace(episode.trace(call.tool), calls=tuple(episode.calls[: step + 1]))
                self._earlier.setdefault(call.tool, []).append(Find(scene, "real", "", 0))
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
        setups = self._setups(tool)
        is_dry = ledger.singles_missed >= 3
        if self._restarts:
            share = 0.85
        elif ledger.real:
            is_only_way = len(ledger.real[0].trace.calls) > 1 and len(ledger.real[-1].trace.calls) > 1
            share = (
                0.8 if is_only_way else float(ledger.episodes < ledger.size / 3) if is_dry else _EPISODE_SHARE
            )
        else:
            share = 1.0 if is_dry else 0.5 * (ledger.attempts > _SINGLES_FIRST)
        if (setups or self._restarts) and rng.random() < share:
            ledger.episodes += 1
            return (yield from self._story(tool, episode, setups))
        draft = search.following(episode.scene) if self._restarts else None if is_dry else search.novel()
        ledger.singles_missed = 0 if draft else ledger.singles_missed + 1
        if draft:
            yield from episode.attempt(tool, draft)
        return 0

    def _story(self, tool: str, episode: Episode, setups: dict[str, float]) -> Script[int]:
        """Create, update, use, use again, read back: each part but the use may be missing."""
        rng, odds = self._rng, self._companions["before", tool]
        chosen = [odds.pick(setups, rng) for _ in range(rng.choice((1, 1, 1, 1, 2)) if setups else 0)]
        for name in chosen:
            yield from self._set_up(name, episode)
        start = len(episode.calls)
        yield from episode.reach(tool, rng.choice((1, 3, 3)) if self._ledgers[tool].real else 4)
        is_real = episode.worth() == "real"
        find = self._find(tool, episode, start)
        is_new = find is not None and not self._ledgers[tool].has_seen(find)
        for name in chosen:
            odds.score(name, is_real * (1.0 if is_new else 0.2), 1 / len(chosen))
        if not is_real or not (self._restarts or episode.answers[-1].files):
            return start
        for _ in range(rng.choice((0, 0, 1, 1, 2, 3, 8) if self._restarts else (0, 0, 0, 1))):
            yield from self._again(episode)
        readers = self._related(tool, self._wanted if self._restarts else set(self._searches) - self._writers)
        if readers and episode.has_room and rng.random() < 0.3:
            reader = self._companions["after", tool].pick(readers, rng)
            yield from episode.reach(reader, 2)
            self._companions["after", tool].score(reader, float(episode.worth() == "real"))
        return start

    def _set_up(self, tool: str, episode: Episode) -> Script[None]:
        find = min(self._rng.choices(self._scenes(tool), k=3), key=lambda each: len(each.trace.calls))
        if len(episode.calls) + len(find.trace.calls) > _LONGEST_SETUP + 1:
            return
        yield from episode.replay(find.trace.calls)
        episode.draft = find.draft
        if episode.labels[-1] != "real" and not self._restarts:  # The server may remember the first time.
            episode.take_back()
            yield from episode.reach(tool, 2)
        if self._rng.random() < (0.5 if self._restarts else 0.12):
            yield from self._again(episode)

    def _again(self, episode: Episode) -> Script[None]:
        """Repeats the last call, mostly with one value changed: the same key, written twice."""
        last, draft = episode.calls[-1], episode.draft
        if not episode.has_room:
            return
        arguments = last.arguments
        if draft and self._rng.random() < 0.8:
            as_sent = dataclasses.replace(draft, arguments=arguments)  # Bound values are new each time.
            draft = self._searches[last.tool].changed(as_sent, None)
            arguments = draft.arguments
        yield from episode.send(last.tool, arguments)
        episode.draft = draft

    def _scenes(self, tool: str) -> list[Find]:
        ledger = self._ledgers.get(tool)
        for finds in (ledger.real if ledger else [], self._earlier.get(tool, [])):
            if short := [find for find in finds[-64:] if len(find.trace.calls) <= _LONGEST_SETUP]:
                return short
        return []

    def _setups(self, tool: str) -> dict[str, float]:
        """Any tool may hold the key to one that is still unreached. Else only those known to write matter."""
        is_open = (
            self._restarts or not self._ledgers[tool].real or len(self._ledgers[tool].real[0].trace.calls) > 1
        )
        names = [name for name in self._searches if is_open or name in self._writers]
        return self._related(tool, names)

    def _related(self, tool: str, names: Collection[str]) -> dict[str, float]:
        own = self._searches[tool].tool
        told = own.words | mining.words(" ".join(own.root.fields)) | mining.words(own.description[:200])
        priors = {}
        for name in self._searches:
            if name in names and self._scenes(name):
                other = self._searches[name].tool
                # A noun that few tools share says the most.
                kinship = 0.5 + sum(
                    (20 if word in own.words and name != tool else 2) / max(self._spread[word] - 1, 1)
                    for word in (other.words - _VERBS) & told
                )
                effect = 1.0 if name in self._writers or not self._writers else 0.1
                priors[name] = kinship * effect * (3 if other.words & _MAKERS else 1)
        return priors

    def _find(self, tool: str, episode: Episode, start: int) -> Find | None:
        steps = [step for step in range(start, len(episode.calls)) if episode.calls[step].tool == tool]
        if not steps:
            return None
        if any(episode.answers[step].files and episode.labels[step] == "real" for step in steps):
            self._writers.add(tool)
        best = next((step for step in steps if episode.worth(step) == "real"), steps[-1])
        kind = outcome.answer_kind(episode.answers[best], episode.calls[best].arguments, self._world.paths)
        answer = hash(stable_json([episode.answers[step].tree() for step in steps]))
        return Find(episode.trace(tool), episode.worth(best), kind, answer, episode.draft)
