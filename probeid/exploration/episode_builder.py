"""Decides which calls come before and after a tool in an episode."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from random import Random

from probeid import limits
from probeid.exploration.episode import Episode, Script
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.knowledge.weights import SourceWeights
from probeid.exploration.search.search import Search
from probeid.model.calls import Call

_LONGEST_SCENE = 4
_SCENES_KEPT = 64  # For each tool.
_STAGES = 3
_MAKERS = mining.words("create add set write insert new put open start login store")
_VERBS = _MAKERS | mining.words("delete remove get list read update describe find search")


@dataclass(frozen=True)
class _Scene:
    """Calls that ended in a real answer, and can be made again to the same effect."""

    calls: tuple[Call, ...]
    draft: Draft | None


class EpisodeBuilder:
    def __init__(self, searches: Mapping[str, Search], rng: Random) -> None:
        self._searches = searches
        self._rng = rng
        self._spread = Counter(word for each in searches.values() for word in each.tool.words)
        self._writers: set[str] = set()  # Tools that were seen to change files.
        self._scenes: dict[str, deque[_Scene]] = {}
        self._doubtful: set[str] = set()  # Tools whose scenes may rest on what a process remembered.
        self._companions: dict[tuple[str, str], SourceWeights] = defaultdict(SourceWeights)
        self._stateful: Collection[str] = ()

    def begin(self, stateful: Collection[str]) -> None:
        """`stateful` tools hold state in memory. If there are any, each episode starts on a new process."""
        self._stateful = stateful
        self._doubtful = set(stateful)
        self._companions.clear()

    def remember(self, episode: Episode, step: int) -> None:
        """Takes note of a real answer."""
        tool = episode.calls[step].tool
        if episode.answers[step].files:
            self._writers.add(tool)
        if step < _LONGEST_SCENE:
            if tool in self._doubtful or tool not in self._scenes:
                self._doubtful.discard(tool)
                self._scenes[tool] = deque(maxlen=_SCENES_KEPT)
            draft = episode.draft if step == len(episode.calls) - 1 else None
            self._scenes[tool].append(_Scene(tuple(episode.calls[: step + 1]), draft))

    def setups(self, tool: str) -> dict[str, float]:
        """Any tool may hold the key to one that is still unreached. Else only those known to write matter."""
        is_open = self._stateful or self._searches[tool].needs_scene
        return self._related(tool, self._scenes if is_open else self._writers)

    def tell(
        self, tool: str, episode: Episode, setups: dict[str, float], is_new: Callable[[int], bool]
    ) -> Script[int]:
        """Create, update, use, use again, read back. Returns the step at which the scene is set."""
        rng, odds = self._rng, self._companions["before", tool]
        chosen = [odds.pick(setups, rng) for _ in range(rng.choice((1, 1, 1, 1, 2)) if setups else 0)]
        for name in chosen:
            yield from self._set_up(name, episode)
        start = len(episode.calls)
        yield from episode.reach(tool, rng.choice((1, 3, 3)))
        # What was made may have to pass through further stages before this tool accepts it.
        for _ in range(_STAGES if setups and self._searches[tool].needs_scene else 0):
            has_room = len(episode.calls) + 4 <= limits.EPISODE_CALLS
            if episode.worth() == "real" or not has_room or rng.random() < 0.4:
                break
            episode.take_back()
            chosen.append(odds.pick(setups, rng))
            yield from episode.reach(chosen[-1], 2)
            if episode.worth() != "real":
                episode.take_back()
            start = len(episode.calls)
            yield from episode.reach(tool, 2)
        is_real = episode.worth() == "real"
        for name in chosen:
            odds.score(name, (1.0 if is_new(start) else 0.2) if is_real else 0.0, 1 / len(chosen))
        if is_real and (self._stateful or episode.answers[-1].files):
            yield from self._follow_up(tool, episode)
        return start

    def _set_up(self, tool: str, episode: Episode) -> Script[None]:
        if tool not in self._scenes:
            return
        scene = min(self._rng.choices(self._scenes[tool], k=3), key=lambda each: len(each.calls))
        if len(episode.calls) + len(scene.calls) > _LONGEST_SCENE + 1:
            return
        yield from episode.replay(scene.calls)
        episode.draft = scene.draft
        if episode.labels[-1] != "real":
            if tool in self._doubtful:
                self._scenes.pop(tool, None)
            episode.take_back()  # On a process that is not new, the server may remember the first time.
            yield from episode.reach(tool, 2)
        if self._rng.random() < (0.6 if self._stateful else 0.12):
            yield from self._again(episode)

    def _follow_up(self, tool: str, episode: Episode) -> Script[None]:
        rng, odds = self._rng, self._companions["after", tool]
        for _ in range(rng.choice((0, 0, 1, 1, 2, 3, 8) if self._stateful else (0, 0, 0, 1))):
            yield from self._again(episode)
        readers = self._related(tool, self._stateful or self._scenes.keys() - self._writers)
        if readers and episode.has_room and rng.random() < 0.3:
            reader = odds.pick(readers, rng)
            yield from episode.reach(reader, 2)
            odds.score(reader, float(episode.worth() == "real"))

    def _again(self, episode: Episode) -> Script[None]:
        """Repeats the last call, mostly with one value changed: the same key, written twice."""
        last, draft = episode.calls[-1], episode.draft
        if not episode.has_room:
            return
        arguments = last.arguments
        if draft and self._rng.random() < 0.8:
            as_sent = replace(draft, arguments=arguments)  # Bound values are new each time.
            draft = self._searches[last.tool].rewritten(as_sent)
            arguments = draft.arguments
        yield from episode.send(last.tool, arguments)
        episode.draft = draft

    def _related(self, tool: str, names: Collection[str]) -> dict[str, float]:
        own = self._searches[tool].tool
        told = own.words | mining.words(" ".join(own.root.fields)) | mining.words(own.description[:200])
        priors = {}
        for name in filter(names.__contains__, self._scenes):
            other = self._searches[name].tool
            kinship = 0.5 + sum(  # A noun that few tools share says the most.
                (20 if word in own.words and name != tool else 2) / max(self._spread[word] - 1, 1)
                for word in sorted((other.words - _VERBS) & told)
            )
            effect = 1.0 if name in self._writers or not self._writers else 0.1
            effect *= 0.15 if self._stateful and name == tool else 1.0
            priors[name] = kinship * effect * (3 if other.words & _MAKERS else 1)
        return priors
