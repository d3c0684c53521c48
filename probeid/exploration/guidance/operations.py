"""Keeps at the operations of a tool that have only failed, which its working ones would crowd out."""

from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from probeid.exploration.arguments.builder import Level, Presence
from probeid.exploration.guidance.agenda import Seed
from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.knowledge.facts import Facts
from probeid.model.values import JsonPath

_TRIES = 32  # For one operation, since its call last got further.
_LONGEST_SETUP = 4
_MOVES = {"suspects": 9, "another": 4, "record": 3, "give": 2, "omit": 2}
_AFTER_WRITE_CHANCE = 0.15


class Repair(NamedTuple):
    """A failed call, and the places to change in it. Those that are not forced get any new value."""

    seed: Seed
    paths: list[JsonPath]
    forced: dict[JsonPath, Level]


@dataclass
class _Failure:
    seed: Seed
    suspects: list[JsonPath]
    tries_left: int


class FailingOperations:
    """Each member of a top-level enum that has had only errors, with the call that ran the most code."""

    def __init__(self, facts: Facts, rng: Random) -> None:
        self._facts, self._rng = facts, rng
        self._failures: dict[tuple[JsonPath, str], _Failure] = {}
        self._working: set[tuple[JsonPath, str]] = set()
        self._writes: dict[tuple[JsonPath, str], Seed] = {}

    @property
    def has_due(self) -> bool:
        """A tool that never works is left to the search."""
        return bool(self._working) and any(one.tries_left for one in self._failures.values())

    def learn(self, seed: Seed, suspects: list[JsonPath], *, has_written: bool) -> None:
        for key in _operations(seed.draft):
            known = self._failures.get(key)
            gain = len(seed.branches) - len(known.seed.branches) if known else 1
            if seed.is_real:
                self._working.add(key)
                self._failures.pop(key, None)
                if has_written and len(seed.before) < _LONGEST_SETUP:
                    self._writes.setdefault(key, seed)
            elif key not in self._working and gain >= 0:
                self._failures[key] = _Failure(
                    seed, suspects, known.tries_left if known and not gain else _TRIES
                )

    def give_up(self, draft: Draft) -> None:
        """The call was slow, or never answered."""
        for key in self._failures.keys() & _operations(draft):
            self._failures[key].tries_left = 0

    def next(self) -> Repair:
        """Only while `has_due`."""
        rng = self._rng
        (kept, member), failure = rng.choice([pair for pair in self._failures.items() if pair[1].tries_left])
        failure.tries_left -= 1
        writes = [seed for (path, _), seed in self._writes.items() if path == kept]
        if writes and rng.random() < _AFTER_WRITE_CHANCE:  # What one operation adds, another may remove.
            write = rng.choice(writes)
            return Repair(replace(write, before=(*write.before, write.call)), [kept], {kept: member})
        seed, draft = failure.seed, failure.seed.draft
        others = [path for path in draft.places if path != kept]
        given = [path for path in others if path in draft.filled]
        record = self._facts.record_for(draft.filled[()], rng)
        copied = {
            (name,): one for name, one in (record.fields if record else {}).items() if isinstance(one, str)
        }
        options: dict[str, list[JsonPath]] = {
            "suspects": [path for path in failure.suspects if path in others],
            "another": given,
            "record": [path for path in others if path in copied],
            "give": [path for path in others if path not in draft.filled],
            "omit": [path for path in given if draft.places[path].is_optional],
        }
        moves = [move for move in _MOVES if options[move]]
        if not moves:
            return Repair(seed, [], {})
        (move,) = rng.choices(moves, [_MOVES[one] for one in moves])
        paths = options[move]
        if move == "record":
            return Repair(seed, paths, {path: copied[(str(path[0]),)] for path in paths})
        paths = rng.sample(paths, rng.randint(1, len(paths)) if move in ("suspects", "give") else 1)
        return Repair(
            seed, paths, dict.fromkeys(paths, Presence.OMITTED if move == "omit" else Presence.GIVEN)
        )


def _operations(draft: Draft) -> list[tuple[JsonPath, str]]:
    texts = ((path, draft.text_at(path)) for path in draft.places if len(path) == 1)
    return [
        (path, text) for path, text in texts if text and text in draft.filled[path].schema.get("enum", ())
    ]
