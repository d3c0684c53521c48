"""The calls that a tool is still owed, each of which sets a parameter or two to a level."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import combinations, islice
from pathlib import PurePosixPath
from random import Random
from typing import NamedTuple, TypeAlias

from probeid import limits
from probeid.code.coverage.source import Branch
from probeid.code.literals.index import CodeLiteral
from probeid.exploration.arguments.builder import Level, Presence
from probeid.exploration.guidance import levels
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.knowledge.slot import Slot
from probeid.model.calls import WORD, Call
from probeid.model.values import JsonPath, value_at

_DEEPEST_PLACE = 5  # A recursive schema has places without end.
_PAIRED_SETTINGS = 40  # Of one call.
_PAIRS = 400
_CHOICE_TRIES = 3
_PLACES_PER_LITERAL = 8
_VALUE_WORDS = 16
_VAGUE = mining.words("args arg arguments params input len length size self this get value str lower trim")


class Setting(NamedTuple):
    """A parameter at a level."""

    slot: Slot
    level: Level
    is_flag: bool  # `True` equals 1.

    @classmethod
    def of(cls, slot: Slot, level: Level) -> "Setting":
        return cls(slot, level, isinstance(level, bool))


@dataclass(eq=False)
class Seed:
    """A call that is worth varying, with the calls that came before it."""

    before: tuple[Call, ...]
    call: Call
    draft: Draft
    branches: frozenset[Branch]
    is_real: bool
    uses: int = 0

    @property
    def paths(self) -> dict[Slot, JsonPath]:
        """Of a list's items, the first."""
        places = reversed(self.draft.places.items())
        return {place.slot: path for path, place in places if len(path) <= _DEEPEST_PLACE}


@dataclass(eq=False)
class LiteralGroup:
    """Literals that meet the same expression, so that what one shows of a parameter holds for all."""

    literals: dict[CodeLiteral, Branch] = field(default_factory=dict)
    slots: set[Slot] = field(default_factory=set)  # Those that it is known to be about.


class Attempt(NamedTuple):
    """Settings to try on a seed that runs `branch`, or else on `seed`."""

    settings: tuple[Setting, ...]
    seed: Seed
    branch: Branch | None = None
    guess: LiteralGroup | None = None  # Set if nothing says that the literal is about this parameter.
    tries: int = 1  # While it gets only errors.
    is_pinned: bool = False  # No other seed will do.


Feature: TypeAlias = Hashable


class Agenda:
    """One tool's attempts: those that are due, and guesses to make while it still gains."""

    def __init__(self, claimed: set[tuple[str, CodeLiteral]], rng: Random) -> None:
        """`claimed` is shared: a helper's literal is due in one tool, and a guess in those that follow."""
        self.due: deque[Attempt] = deque()
        self.guesses: deque[Attempt] = deque()
        self.texts: list[str] = []  # Every piece of text that the tool's code looks for.
        self._claimed = claimed
        self._own: set[tuple[str, CodeLiteral]] = set()
        self._rng = rng
        self._groups: dict[tuple[str, int, str], LiteralGroup] = {}
        self._by_value: dict[str, list[LiteralGroup]] = defaultdict(list)
        self._queued: set[Hashable] = set()
        self._choices: set[Setting] = set()
        self._edges: set[Setting] = set()
        self._coded: set[Setting] = set()
        self._pairs = 0

    def features(self, draft: Draft, *, is_real: bool) -> tuple[set[Feature], set[Feature]]:
        """The settings that a call shows the effect of, and its pairs of choices."""
        held = {
            Setting.of(place.slot, level): None
            for path, place in draft.places.items()
            if len(path) <= _DEEPEST_PLACE
            for level in levels.held(draft, path)
        }
        # An error at a literal is how a bound shows. Elsewhere it says that the setting was not reached.
        found: set[Feature] = {(one, is_real) for one in held if one in self._coded}
        if not is_real:
            return found, set()
        chosen = [one for one in held if one in self._choices]
        found.update((one, True) for one in held if one in self._choices or one in self._edges)
        return found, set(map(frozenset, combinations(chosen[:_PAIRED_SETTINGS], 2)))

    def add_places(self, seed: Seed) -> bool:
        """Queues what the schema names for each place of a working call. Returns whether any was new."""
        paths, is_new = seed.paths, False
        for slot, path in reversed(paths.items()):
            if self._is_new(slot):
                is_new = True
                place = seed.draft.places[path]
                chosen = [Setting.of(slot, level) for level in levels.choices(place)]
                edges = [Setting.of(slot, level) for level in levels.edges(place)]
                self._add_pairs(seed, chosen, [one for one in self._choices if one.slot in paths])
                self._choices.update(chosen)
                self._edges.update(edges)
                self.due.extend(Attempt((one,), seed, tries=_CHOICE_TRIES) for one in chosen)
                self.due.extend(Attempt((one,), seed) for one in edges)
        return is_new

    def add_literals(self, seed: Seed, found: Iterable[tuple[Branch, CodeLiteral]]) -> None:
        touched: dict[LiteralGroup, dict[CodeLiteral, Branch]] = defaultdict(dict)
        for branch, literal in found:
            group = self._groups.setdefault((branch.path, literal.scope, literal.near), LiteralGroup())
            if isinstance(literal.value, str) and literal not in group.literals and literal.use != "pattern":
                self._by_value[literal.value].append(group)
                self.texts += [literal.value] * (literal.use != "key")
            group.literals[literal] = branch
            if literal.use != "key":
                touched[group][literal] = branch
        for group, literals in touched.items():
            words = mining.words(next(iter(literals)).near)
            named = [slot for slot in seed.paths if slot.words & (words - _VAGUE) or slot.name in words]
            group.slots.update(named)
            for slot in seed.paths.keys() & group.slots:
                self._queue(seed, slot, literals)
            if not named:
                self._guess(seed, group, literals)

    def notice_values(self, seed: Seed) -> None:
        """A parameter that holds one key of a table, whole or as a word, may hold the others in its place."""
        for slot, path in seed.paths.items() if self._by_value else ():
            text = seed.draft.text_at(path)
            for word in (text, PurePosixPath(text).suffix, *WORD.findall(text)[:_VALUE_WORDS]):
                for group in self._holding(word, seed):
                    self._replace_word(seed, slot, group, text, word)

    def keys_beside(self, keys: Iterable[str], seed: Seed) -> list[str]:
        """What the code looks for in an object in which it looks for one of these."""
        groups = dict.fromkeys(group for key in keys for group in self._holding(key, seed))
        return [str(one.value) for group in groups for one in group.literals if str(one.value).isidentifier()]

    def _holding(self, text: str, seed: Seed) -> list[LiteralGroup]:
        groups = self._by_value.get(text, ()) if len(text) > 1 else ()
        return [one for one in groups if next(iter(one.literals.values())) in seed.branches]

    def confirm(self, attempt: Attempt) -> None:
        """A guess changed what ran, so its group is about that parameter."""
        if attempt.guess and (slot := attempt.settings[0].slot) not in attempt.guess.slots:
            attempt.guess.slots.add(slot)
            self._coded.update(attempt.settings)
            self._queue(attempt.seed, slot, attempt.guess.literals)

    def _replace_word(self, seed: Seed, slot: Slot, group: LiteralGroup, text: str, word: str) -> None:
        if len(group.literals) > 1 and self._is_new((group, slot, len(group.literals), text == word)):
            others = {
                one._replace(value=text.replace(word, one.value, 1), use="whole"): branch
                for one, branch in group.literals.items()
                if isinstance(one.value, str)
                and one.use not in ("pattern", "key")
                and self._is_new((slot, one))
            }
            self._queue(seed, slot, others)

    def _queue(self, seed: Seed, slot: Slot, literals: dict[CodeLiteral, Branch]) -> None:
        for literal, branch in literals.items():
            if not self._is_new((slot, literal, seed.is_real)):
                continue
            if (claim := (slot.name, literal)) not in self._claimed:
                self._claimed.add(claim)
                self._own.add(claim)
            for setting in self._settings(seed, slot, literal):
                slot.coded.add(*[setting.level] * isinstance(setting.level, str | int | float))
                if claim in self._own:
                    self._coded.add(setting)
                (self.due if claim in self._own else self.guesses).append(Attempt((setting,), seed, branch))

    def _guess(self, seed: Seed, group: LiteralGroup, literals: dict[CodeLiteral, Branch]) -> None:
        """Up to two literals of a group stand for it."""
        slots = [slot for slot in seed.paths if slot not in group.slots]
        for literal in self._rng.sample(list(literals), min(len(literals), 2)):
            fitting = ((slot, self._settings(seed, slot, literal)) for slot in slots)
            for slot, settings in islice((one for one in fitting if one[1]), _PLACES_PER_LITERAL):
                if self._is_new((slot, literal, seed.is_real, "guess")):
                    attempts = (Attempt((one,), seed, literals[literal], group) for one in settings)
                    self.guesses.extendleft(attempts)

    def _settings(self, seed: Seed, slot: Slot, literal: CodeLiteral) -> list[Setting]:
        path = seed.paths[slot]
        present = value_at(seed.draft.arguments, path) if path in seed.draft.filled else None
        return [Setting.of(slot, level) for level in levels.around(literal, slot, present, self._rng)]

    def _add_pairs(self, seed: Seed, new: list[Setting], earlier: list[Setting]) -> None:
        paths = seed.paths
        earlier.sort(key=lambda one: repr((paths[one.slot], one.level)))
        pairs = [
            (one, other)
            for one in new[:_PAIRED_SETTINGS]
            for other in earlier[:_PAIRED_SETTINGS]
            if _are_apart(paths[one.slot], paths[other.slot])
            and Presence.OMITTED not in (one.level, other.level)
        ]
        pairs = self._rng.sample(pairs, min(len(pairs), _PAIRS - self._pairs))
        self._pairs += len(pairs)
        self.guesses.extend(Attempt(pair, seed) for pair in pairs)

    def _is_new(self, key: Hashable) -> bool:
        is_new = key not in self._queued and len(self._queued) < limits.AGENDA_ITEMS
        if is_new:
            self._queued.add(key)
        return is_new


def _are_apart(one: JsonPath, other: JsonPath) -> bool:
    return one[: len(other)] != other[: len(one)]
