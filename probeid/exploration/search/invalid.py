"""Breaks a schema on purpose, to reach the server's validation."""

from random import Random

from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.schema.reader import type_of
from probeid.model.values import Json, JsonObject, value_at, with_value

_OMIT_CHANCE = 0.25


def broken(draft: Draft, rng: Random) -> JsonObject | None:
    """The draft's arguments with one fault. A wrong number is never large: it may go unchecked."""
    paths = [path for path in draft.filled if path]
    if not paths:
        return None
    path = rng.choice(paths)
    schema, value = draft.filled[path].schema, value_at(draft.arguments, path)
    if isinstance(path[-1], str) and rng.random() < _OMIT_CHANCE:
        return draft.without(path)
    word = f"x{rng.randrange(10**4)}.invalid"
    others: list[Json] = [word, rng.randint(0, 9), round(rng.random(), 3), True, None, [word], {word: 1}]
    faults = [each for each in others if type_of(each) != type_of(value)]
    if "enum" in schema or "pattern" in schema:
        faults += [word] * 3
    if "minimum" in schema:
        faults += [schema["minimum"] - rng.randint(1, 9)] * 2
    if schema.get("maximum", 1000) < 1000:
        faults += [schema["maximum"] + rng.randint(1, 9)] * 2
    if schema.get("minLength") or schema.get("minItems"):
        faults += ["" if isinstance(value, str) else []] * 2
    return dict(with_value(draft.arguments, path, rng.choice(faults)))
