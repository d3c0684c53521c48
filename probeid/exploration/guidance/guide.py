"""Keeps the calls of one tool that reach new code, and makes further calls out of them."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from probeid.code.coverage.source import Branch
from probeid.code.literals.index import CodeLiteral, LiteralIndex
from probeid.exploration.arguments.builder import Builder, Level, is_under
from probeid.exploration.bindings import paths_to
from probeid.exploration.guidance import texts
from probeid.exploration.guidance.agenda import Agenda, Attempt, Feature, Seed
from probeid.exploration.guidance.operations import FailingOperations
from probeid.exploration.knowledge.draft import Draft, Place
from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Slot, Tool
from probeid.exploration.knowledge.weights import Pool
from probeid.model.calls import Call
from probeid.model.values import JsonPath, value_at

_TRIES = 8
_WORKING_SEEDS = 32
_VARIED_PLACES = (1, 1, 1, 2, 2, 3)
_GUESS_CHANCE = 0.55
_VARIATION_CHANCE = 0.85
_TEXT_CHANCE = 0.55
_REPAIR_CHANCE = 0.5
_KNOWN_VALUE_CHANCE = 0.6
_ERROR_SEED_WEIGHT = 0.3
_SETUP_COST = 0.5  # Of each call before a seed, beside its own.


@dataclass
class CodeKnowledge:
    """What all of a server's tools know of its code."""

    literals: LiteralIndex | None = None  # None where the code cannot be watched.
    run: set[Branch] = field(default_factory=set)
    claimed: set[tuple[str, CodeLiteral]] = field(default_factory=set)


class Guided(NamedTuple):
    """A call made out of a seed."""

    seed: Seed
    draft: Draft
    attempt: Attempt | None = None

    @property
    def call(self) -> Call:
        """Ids that were not varied still come from the calls before it."""
        varied = self.draft.revised
        kept = (
            one for one in self.seed.call.bindings if not any(is_under(one.argument, top) for top in varied)
        )
        return Call(self.seed.call.tool, self.draft.arguments, tuple(kept))


class Shown(NamedTuple):
    """What one call puts to the test."""

    branches: frozenset[Branch] = frozenset()
    settings: frozenset[Feature] = frozenset()
    pairs: frozenset[Feature] = frozenset()


class Guide:
    """One tool's seeds and agenda."""

    def __init__(self, tool: Tool, server: ServerKnowledge, code: CodeKnowledge, rng: Random) -> None:
        self.gains = 0  # Calls that ran code which no tool had run.
        self._tool, self._server, self._code, self._rng = tool, server, code, rng
        self._agenda = Agenda(code.claimed, rng)
        self._seeds: list[Seed] = []
        self._working: Pool[Seed] = Pool(_WORKING_SEEDS)
        self._run: dict[bool, set[Branch]] = {True: set(), False: set()}  # By whether the answer was real.
        self._shown: set[Feature] = set()
        self._costly: set[Slot] = set()
        self.operations = FailingOperations(server.facts, rng)
        # By parameter: a working call that uses what an earlier call made, and attempts that wait for one.
        self._after_making: dict[Slot, Seed] = {}
        self._unmade: dict[Slot, list[Attempt]] = defaultdict(list)

    @property
    def has_due(self) -> bool:
        return bool(self._agenda.due) or self.operations.has_due

    @property
    def has_guesses(self) -> bool:
        return bool(self._agenda.guesses)

    def begin_again(self) -> None:
        """What was shown so far is being thrown away, so each seed is due once more."""
        self._agenda = Agenda(self._code.claimed, self._rng)
        self._agenda.due.extend(Attempt((), seed) for seed in self._seeds)
        self._run = {True: set(), False: set()}
        self._shown.clear()

    def learn(self, seed: Seed, origin: Guided | None) -> Shown:
        agenda, attempt = self._agenda, origin.attempt if origin else None
        if attempt and origin and seed.branches != origin.seed.branches and self._took_effect(seed):
            agenda.confirm(attempt)
        if attempt and attempt.tries > 1 and not seed.is_real:
            agenda.due.append(attempt._replace(tries=attempt.tries - 1))
        self._retry_after_making(seed, attempt)
        new = seed.branches - self._run[True] - self._run[seed.is_real]
        self._run[seed.is_real] |= new
        self.gains += not new <= self._code.run
        self._code.run |= new
        self._read_literals(seed, new)
        has_new_places = seed.is_real and agenda.add_places(seed)
        if new or has_new_places:
            self._seeds.append(seed)
        if seed.is_real:
            agenda.notice_values(seed)
            self._working.add(*[seed] * (attempt is None))
        settings, pairs = agenda.features(seed.draft, is_real=seed.is_real)
        self._shown |= settings | pairs
        return Shown(seed.branches, frozenset(settings), frozenset(pairs))

    def learn_slow(self, seed: Seed, origin: Guided) -> Shown:
        """It is not varied. But a case that the schema names is kept, since a busy machine slows any call."""
        self.avoid(origin)
        is_choice = origin.attempt is not None and origin.attempt.tries > 1
        settings, _ = self._agenda.features(seed.draft, is_real=seed.is_real)
        return Shown(seed.branches, frozenset(settings if is_choice else ()))

    def avoid(self, origin: Guided) -> None:
        """The call was slow, or never answered."""
        self._costly.update(one.slot for one in (origin.attempt.settings if origin.attempt else ()))
        origin.seed.uses += _TRIES
        self.operations.give_up(origin.draft)

    def next(self, share: float, setup: Facts | None = None) -> Guided | None:
        """A call for about that share of the tool's turns while any is due, and for fewer afterwards."""
        if self._rng.random() >= share:
            return None
        if self._rng.random() < _REPAIR_CHANCE and (repair := self._repair(setup)):
            return repair
        if due := self._next(self._agenda.due, setup):
            return due
        if self._rng.random() < _GUESS_CHANCE and (guess := self._next(self._agenda.guesses, setup)):
            return guess
        return self._variation(setup) if self._rng.random() < _VARIATION_CHANCE else None

    def _repair(self, setup: Facts | None) -> Guided | None:
        while self.operations.has_due:
            seed, paths, forced = self.operations.next()
            seeks_known = self._rng.random() < _KNOWN_VALUE_CHANCE
            builder = Builder(self._server, self._rng, setup, forced=forced, seeks_known=seeks_known)
            draft = builder.revise(seed.draft, paths)
            if draft.arguments != seed.draft.arguments and self._tool.validity.allows(draft.arguments):
                return Guided(seed, draft)
        return None

    def _retry_after_making(self, seed: Seed, attempt: Attempt | None) -> None:
        """A name from the code may fail only because nothing has that name yet."""
        if seed.is_real:
            for slot, path in seed.paths.items() if seed.before else ():
                if any(paths_to(call, slot.name, seed.draft.text_at(path)) for call in seed.before):
                    self._after_making.setdefault(slot, seed)
        elif attempt and len(attempt.settings) == 1 and not (attempt.guess or attempt.is_pinned):
            ((slot, level, _),) = attempt.settings
            self._unmade[slot] += [attempt] * (isinstance(level, str) and "enum" not in slot.schema)
        for slot in [one for one in self._unmade if one in self._after_making]:
            made = self._after_making[slot]
            self._agenda.due.extend(
                Attempt(one.settings, made, is_pinned=True) for one in self._unmade.pop(slot)
            )

    def _variation(self, setup: Facts | None) -> Guided | None:
        """Of a seed that has had little use, which a new one has not."""
        if not (self._seeds and self._code.run):
            return None
        weights = [
            (1 if one.is_real else _ERROR_SEED_WEIGHT)
            / (1 + one.uses) ** 2
            / (1 + _SETUP_COST * len(one.before))
            for one in self._seeds
        ]
        (seed,) = self._rng.choices(self._seeds, weights)
        seed.uses += 1
        places = list(seed.draft.places)
        for _ in range(_TRIES if places else 0):
            paths = self._rng.sample(places, min(self._rng.choice(_VARIED_PLACES), len(places)))
            forced = self._changed_text(seed) if self._rng.random() < _TEXT_CHANCE else {}
            draft = self._revised(seed, forced, list(forced) or paths, setup)
            if draft and draft.arguments != seed.draft.arguments:
                return Guided(seed, draft)
        return None

    def _took_effect(self, seed: Seed) -> bool:
        """Any odd value makes a working call fail. That is the literal's doing only if it ran new code."""
        return seed.is_real or not seed.branches <= self._run[False] | self._run[True]

    def _read_literals(self, seed: Seed, new: frozenset[Branch]) -> None:
        if not (index := self._code.literals):
            return
        found = [(branch, literal) for branch in sorted(new) for literal in index.of(branch)]
        self._agenda.add_literals(seed, (one for one in found if one[1].use != "field"))
        draft = seed.draft
        for path, slot in draft.filled.items():
            if not (slot.is_open and isinstance(value := value_at(draft.arguments, path), dict)):
                continue
            # Where nothing says which keys are an inner object's, any that the code reads may be.
            is_unknown = bool(path) and (slot.has_read_fields or not slot.fields)
            read = [one.value for _, one in found if one.use == "field" or (is_unknown and one.use == "key")]
            slot.add_read_fields([*self._agenda.keys_beside(value, seed), *map(str, read)])
            for name in slot.fields:
                draft.places.setdefault((*path, name), Place(slot.field(name), is_optional=True))

    def _next(self, attempts: deque[Attempt], setup: Facts | None) -> Guided | None:
        while attempts:
            attempt = attempts.popleft()
            if self._is_needless(attempt):
                continue
            seed = self._seed_for(attempt)
            paths = seed.paths
            forced = {paths[one.slot]: one.level for one in attempt.settings}
            if draft := self._revised(seed, forced, list(forced), setup):
                return Guided(seed, draft, attempt)
        return None

    def _is_needless(self, attempt: Attempt) -> bool:
        settings = attempt.settings
        if len(settings) != 1:
            return frozenset(settings) in self._shown
        is_settled = attempt.guess is not None and settings[0].slot in attempt.guess.slots
        is_costly = settings[0].slot in self._costly and attempt.tries == 1
        return is_settled or is_costly or (settings[0], True) in self._shown

    def _seed_for(self, attempt: Attempt) -> Seed:
        """Any working call that will do, so that one call's other values cannot hide every effect."""
        slots = {one.slot for one in attempt.settings}
        working = self._working.values if slots and not attempt.is_pinned else []
        for seed in self._rng.sample(working, min(len(working), _TRIES)):
            is_short = len(seed.before) <= len(attempt.seed.before)
            if (
                is_short
                and (attempt.branch is None or attempt.branch in seed.branches)
                and slots <= seed.paths.keys()
            ):
                return seed
        return attempt.seed

    def _revised(
        self, seed: Seed, forced: dict[JsonPath, Level], paths: list[JsonPath], setup: Facts | None
    ) -> Draft | None:
        """With `setup`, the seed's ids give way to those of the episode that is under way."""
        ids = [one.argument for one in seed.call.bindings if one.argument in seed.draft.places]
        ids += [path for path, slot in seed.draft.filled.items() if slot.is_identifier and not seed.before]
        stale = [path for path in ids if setup and not any(is_under(top, path) for top in forced)]
        builder = Builder(self._server, self._rng, setup, forced=forced)
        draft = builder.revise(
            seed.draft, dict.fromkeys([*paths, *filter(seed.draft.places.__contains__, stale)])
        )
        return draft if self._tool.validity.allows(draft.arguments) or not seed.is_real else None

    def _changed_text(self, seed: Seed) -> dict[JsonPath, Level]:
        rng, draft = self._rng, seed.draft
        free = (
            path for path in draft.places if draft.text_at(path) and "enum" not in draft.filled[path].schema
        )
        given = {path: draft.text_at(path) for path in free}
        if not given:
            return {}
        path = rng.choice(list(given))
        pieces = [
            rng.choice(self._seeds).draft.text_at(path),
            *rng.sample(self._agenda.texts, min(len(self._agenda.texts), 2)),
        ]
        return {path: texts.changed(given[path], [*filter(None, pieces)], rng)}
