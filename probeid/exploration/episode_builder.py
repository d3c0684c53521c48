"""Decides which calls come before and after a tool in an episode."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

from probeid import limits
from probeid.exploration.episode import Episode, Script, UnansweredError
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.knowledge.weights import SourceWeights
from probeid.exploration.search.search import Search
from probeid.model.calls import Call

_LONGEST_PREFIX = 4
_PREFIXES_KEPT = 64  # For each tool.
_STAGES = 3
_LONG_SECONDS = 2.0  # An episode of slow calls gains nothing by sharing a start.
_GUIDED_SHARE = 0.6
_SETUP_COUNTS = (1, 1, 1, 1, 2)  # One item of such a tuple is drawn, so repeats are weights.
_TRY_COUNTS = (1, 3, 3)
_SIDE_TRIES = 2  # For each call but the tool's first.
_STAGE_STOP_CHANCE = 0.4
_KNOWN_ANSWER_REWARD = 0.2
_READ_BACK_CHANCE = 0.3
_REWRITE_CHANCE = 0.8
# By whether state is held in memory, where it shows only in later answers.
_SETUP_REPEAT_CHANCE = {True: 0.6, False: 0.12}
_REPEAT_COUNTS = {True: (0, 0, 1, 1, 2, 3, 8), False: (0, 0, 0, 1)}
_RELEVANCE = {"any tool": 0.5, "word in name": 20, "word elsewhere": 2}
_EFFECT = {"writes nothing": 0.1, "same tool": 0.15, "creates": 3}
_CREATING = mining.words("create add set write insert new put open start login store")
_VERBS = _CREATING | mining.words("delete remove get list read update describe find search")


@dataclass(frozen=True)
class _Prefix:
    """Calls that ended in a real answer, and can be made again to the same effect."""

    calls: tuple[Call, ...]
    draft: Draft | None


class EpisodeBuilder:
    """Surrounds a tool's call with setup calls before it and follow-up calls after it."""

    def __init__(self, searches: Mapping[str, Search], rng: Random) -> None:
        self._searches = searches
        self._rng = rng
        self._tools_per_word = Counter(word for each in searches.values() for word in each.tool.words)
        self._writers: set[str] = set()  # Tools that were seen to change files.
        self._prefixes: dict[str, deque[_Prefix]] = {}
        self._doubtful: set[str] = set()  # Tools whose prefixes may rest on what a process remembered.
        self._weights: dict[tuple[str, str], SourceWeights] = defaultdict(SourceWeights)
        self._stateful: Collection[str] = ()

    def begin(self, stateful: Collection[str]) -> None:
        """`stateful` tools hold state in memory. If there are any, each episode starts on a new process."""
        self._stateful = stateful
        self._doubtful = set(stateful)
        self._weights.clear()

    def remember(self, episode: Episode, step: int) -> None:
        """Takes note of a real answer."""
        tool = episode.calls[step].tool
        if episode.answers[step].files:
            self._writers.add(tool)
        if step < _LONGEST_PREFIX:
            if tool in self._doubtful or tool not in self._prefixes:
                self._doubtful.discard(tool)
                self._prefixes[tool] = deque(maxlen=_PREFIXES_KEPT)
            draft = episode.draft if step == len(episode.calls) - 1 else None
            self._prefixes[tool].append(_Prefix(tuple(episode.calls[: step + 1]), draft))

    def setups(self, tool: str) -> dict[str, float]:
        """Any tool may be setup for one that is still unreached. Else only those known to write matter."""
        is_open = self._stateful or self._searches[tool].needs_setup
        return self._related(tool, self._prefixes if is_open else self._writers)

    def build(
        self, tool: str, episode: Episode, setups: dict[str, float], was_seen: Callable[[int], bool]
    ) -> Script[int]:
        """Create, update, use, use again, read back. Returns the step at which the setup ends."""
        rng, weights = self._rng, self._weights["before", tool]
        chosen = [weights.pick(setups, rng) for _ in range(rng.choice(_SETUP_COUNTS) if setups else 0)]
        for name in chosen:
            yield from self._set_up(name, episode)
        start = len(episode.calls)
        yield from episode.reach(tool, rng.choice(_TRY_COUNTS))
        # What was made may have to pass through further stages before this tool accepts it.
        for _ in range(_STAGES if setups and self._searches[tool].needs_setup else 0):
            has_room = len(episode.calls) + 2 * _SIDE_TRIES <= limits.EPISODE_CALLS
            if episode.grade() == "real" or not has_room or rng.random() < _STAGE_STOP_CHANCE:
                break
            episode.undo()
            chosen.append(weights.pick(setups, rng))
            yield from episode.reach(chosen[-1], _SIDE_TRIES)
            if episode.grade() != "real":
                episode.undo()
            start = len(episode.calls)
            yield from episode.reach(tool, _SIDE_TRIES)
        is_real = episode.grade() == "real"
        reward = _KNOWN_ANSWER_REWARD if is_real and was_seen(episode.fingerprint(tool, start)) else is_real
        for name in chosen:
            weights.score(name, float(reward), 1 / len(chosen))
        if is_real and (self._stateful or episode.answers[-1].files):
            yield from self._follow_up(tool, episode)
        return start

    def lengthen(self, tool: str, episode: Episode) -> Script[None]:
        """Goes on calling the tools that hold state or set it up, as a call costs far less than a start."""
        setups = sorted({call.tool for call in episode.calls}.difference(self._stateful))
        with suppress(UnansweredError):  # The calls up to it stand.
            while len(episode.calls) < limits.RESTARTED_EPISODE_CALLS and episode.seconds < _LONG_SECONDS:
                waiting = [name for name in self._stateful if self._searches[name].guide.has_due]
                name = self._rng.choice([tool, *self._stateful, *waiting, *waiting, *setups])
                if guided := self._searches[name].guide.next(_GUIDED_SHARE, episode.facts):
                    yield from episode.attempt(name, guided.draft, guided)
                else:
                    yield from episode.reach(name, 1)

    def _set_up(self, tool: str, episode: Episode) -> Script[None]:
        if tool not in self._prefixes:
            return
        prefix = min(self._rng.choices(self._prefixes[tool], k=3), key=lambda each: len(each.calls))
        if len(episode.calls) + len(prefix.calls) > _LONGEST_PREFIX + 1:
            return
        yield from episode.replay(prefix.calls)
        episode.draft = prefix.draft
        if episode.labels[-1] != "real":
            if tool in self._doubtful:
                self._prefixes.pop(tool, None)
            episode.undo()  # On a process that is not new, the server may remember the first time.
            yield from episode.reach(tool, _SIDE_TRIES)
        if self._rng.random() < _SETUP_REPEAT_CHANCE[bool(self._stateful)]:
            yield from self._repeat(episode)

    def _follow_up(self, tool: str, episode: Episode) -> Script[None]:
        rng, weights = self._rng, self._weights["after", tool]
        for _ in range(rng.choice(_REPEAT_COUNTS[bool(self._stateful)])):
            yield from self._repeat(episode)
        readers = self._related(tool, self._stateful or self._prefixes.keys() - self._writers)
        if readers and episode.has_room and rng.random() < _READ_BACK_CHANCE:
            reader = weights.pick(readers, rng)
            yield from episode.reach(reader, _SIDE_TRIES)
            weights.score(reader, float(episode.grade() == "real"))

    def _repeat(self, episode: Episode) -> Script[None]:
        """Repeats the last call, mostly with one value changed: the same key, written twice."""
        if not episode.has_room:
            return
        last, draft = episode.calls[-1], episode.draft
        arguments = last.arguments
        if draft and self._rng.random() < _REWRITE_CHANCE:
            as_sent = replace(draft, arguments=arguments)  # Bound values are new each time.
            draft = self._searches[last.tool].rewritten(as_sent)
            arguments = draft.arguments
        yield from episode.send(last.tool, arguments)
        episode.draft = draft

    def _related(self, tool: str, names: Collection[str]) -> dict[str, float]:
        own = self._searches[tool].tool
        mentioned = own.words | mining.words(" ".join(own.root.fields)) | mining.words(own.description[:200])
        priors = {}
        for name in filter(names.__contains__, self._prefixes):
            other = self._searches[name].tool
            relevance = _RELEVANCE["any tool"] + sum(  # A noun that few tools share says the most.
                _RELEVANCE["word in name" if word in own.words and name != tool else "word elsewhere"]
                / max(self._tools_per_word[word] - 1, 1)
                for word in sorted((other.words - _VERBS) & mentioned)
            )
            effect = 1.0 if name in self._writers or not self._writers else _EFFECT["writes nothing"]
            effect *= _EFFECT["same tool"] if self._stateful and name == tool else 1.0
            priors[name] = relevance * effect * (_EFFECT["creates"] if other.words & _CREATING else 1)
        return priors
