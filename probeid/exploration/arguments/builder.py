"""Builds arguments of the shape that a schema asks for."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice
from random import Random
from typing import TypeAlias

from probeid import limits
from probeid.exploration.arguments import scalars
from probeid.exploration.arguments.numbers import is_wait
from probeid.exploration.knowledge.draft import Draft, Place, ValueContext
from probeid.exploration.knowledge.facts import Facts, Record
from probeid.exploration.knowledge.harm import is_safe
from probeid.exploration.knowledge.reserved import confined, names_a_host
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Slot, Tool
from probeid.exploration.schema.reader import is_name
from probeid.model.values import Json, JsonObject, JsonPath, leaves, stable_json, value_at, with_value

_SOFT_LEVELS = 6  # Below this depth, and past this many values, only what the schema demands is added.
_SOFT_VALUES = 150
_CHARACTERS_PER_VALUE = 64  # Long text counts as several values.
_LEARNED_OPTIONS = 40
_BRANCH_PRIORS = {"null": 0.08, "string": 1.5}
_NESTING = {"declared": 1.0, "guessed": 0.15, "too large": 1e-6}  # Priors of a branch that is a container.
_PRESENCE = {"was given": 0.4, "was omitted": 50.0, "in setup": 0.3, "free-form": 8.0}  # Omitting weighs 1.
_USUAL_OPTIONALS = 3  # With more optional fields than this, each is given less often.
_EXAMPLE_PRIORS = {"copy": 0.5, "build": 1.0}
_WRAP_PRIORS = {"yes": 4, "no": 1}
_COPY_PRIORS = {"seen": 0.3, "free-form": 1.5, "setup": 2.0}  # Copying no record weighs 1.
_SKIP_COPY_CHANCE = 0.12
_LENGTH_PRIORS = {"none": 0.1, "one": 2.0, "common": 2.0, "few": 0.7, "many": 0.15}
_ONE_ITEM_OFFSET = 0.1  # Where few optional fields are given, lists mostly have one item too.
_MATRIX_PRIORS = {"one": 0.7, "common": 8.0}
_RECTANGLE_CHANCE = 0.97
_PADDING = "abc de"
_COMMON_LENGTHS = (2, 2, 3, 3, 4)  # Lists of one length make vectors that match.


class Presence(Enum):
    """Whether an optional field is there."""

    GIVEN = auto()
    OMITTED = auto()


@dataclass(frozen=True)
class Length:
    """Any text or list of this size."""

    size: int


Level: TypeAlias = str | float | bool | Presence | Length | None


@dataclass(eq=False)
class Builder:
    """Makes one draft. Some keywords, such as `not`, are ignored: the caller validates the result."""

    server: ServerKnowledge
    rng: Random
    setup: Facts | None = None
    optional_weight: float = 1.0  # How readily optional fields are given.
    seeks_failure: bool = False
    seeks_known: bool = False
    forced: Mapping[JsonPath, Level] = field(default_factory=dict)  # Each is met if it fits and is safe.

    def __post_init__(self) -> None:
        self._draft = Draft()
        self._others: list[str] = []
        self._values = 0
        self._deadline = time.thread_time() + limits.PROBE_SECONDS
        self._origin = ""
        self._lengths: dict[JsonPath, int] = {}
        self._common_length = self.rng.choice(_COMMON_LENGTHS)

    def fresh(self, tool: Tool) -> Draft:
        arguments = self._value(tool.root, ())
        self._draft.arguments = arguments if isinstance(arguments, dict) else {}
        return self._draft

    def given(self, tool: Tool, arguments: JsonObject) -> Draft | None:
        """Arguments from elsewhere, if they would do as made-up ones."""
        self._draft.arguments = arguments
        return self._draft if self._takes(tool.root, (), arguments) else None

    def revise(self, base: Draft, paths: Collection[JsonPath]) -> Draft:
        """The same arguments, but for new values at `paths`. An optional field there may come or go."""
        tops = [path for path in paths if not any(is_under(path, other) and path != other for other in paths)]

        def stays(path: JsonPath) -> bool:
            return not any(is_under(path, top) for top in tops)

        draft = self._draft = Draft(
            base.arguments,
            {path: place for path, place in base.places.items() if stays(path)},
            {path: slot for path, slot in base.filled.items() if stays(path)},
            [decision for decision in base.decisions if stays(decision.path)],
            revised=tuple(tops),
        )
        kept = (each for path, each in leaves(base.arguments) if stays(path))
        self._others = [each for each in kept if isinstance(each, str)]
        lists = (path for path, slot in draft.filled.items() if slot.types == ["array"])
        self._lengths = {path: len(value_at(base.arguments, path) or ()) for path in lists}
        for path in tops:
            place = draft.places[path] = base.places[path]
            weight = _PRESENCE["was given" if path in base.filled else "was omitted"]
            if place.is_optional and not self._includes(place.slot, path, weight):
                draft.arguments = draft.without(path)
            else:
                draft.arguments = with_value(draft.arguments, path, self._value(place.slot, path))
        return draft

    def _context(self, slot: Slot, path: JsonPath) -> ValueContext:
        sources = (self.rng, self.server, self.setup, self._others)
        aims = (self.seeks_failure, self.seeks_known)
        return ValueContext(slot, path, *sources, self._draft.decisions, self._origin, *aims)

    def _is_large(self, path: JsonPath) -> bool:
        return len(path) > _SOFT_LEVELS or self._values > _SOFT_VALUES

    def _value(self, slot: Slot, path: JsonPath) -> Json:
        self._values += 1
        if time.thread_time() > self._deadline:
            self._values += limits.PROBE_VALUES
        if not self._has_room(path):
            return None
        level = self.forced.get(path, Presence.GIVEN)
        if isinstance(level, str) and not any("enum" in each.schema for each in slot.branches or [slot]):
            level = confined(level[: limits.PROBE_CHARACTERS])
        if not isinstance(level, Presence | Length) and self._takes(slot, path, level):
            return level
        if level is Presence.GIVEN and (example := self._example(slot, path)) is not None:
            return example
        return self._made_up(slot, path, level)

    def _made_up(self, slot: Slot, path: JsonPath, level: Level) -> Json:
        for _ in range(limits.PROBE_LEVELS):
            if not slot.branches:
                break
            slot = self._branch(slot, path)
        self._draft.filled[path] = slot
        ctx = self._context(slot, path)
        if options := slot.schema.get("enum"):
            return self._member(ctx, options)
        if slot.types == ["object"]:
            return self._object(ctx)
        if slot.types == ["array"]:
            return self._array(ctx)
        value = scalars.make(ctx)
        if isinstance(value, str):
            if isinstance(level, Length):
                resized = (value + _PADDING * level.size)[: level.size]
                value = resized if is_safe(ctx, resized) else value
            self._others.append(value)
            self._values += len(value) // _CHARACTERS_PER_VALUE
        return value

    def _example(self, slot: Slot, path: JsonPath) -> Json:
        ctx = self._context(slot, path)
        if not slot.examples or ctx.choose("example", _EXAMPLE_PRIORS) == "build":
            return None
        example = slot.examples[int(ctx.among("which example", *map(str, range(len(slot.examples)))))]
        return example if self._takes(slot, path, example) else None

    def _has_room(self, path: JsonPath, text: str = "") -> bool:
        """Also counts `text`, which the schema or the server supplied."""
        self._values += len(text) // _CHARACTERS_PER_VALUE
        has_room = len(path) <= limits.PROBE_LEVELS and self._values <= limits.PROBE_VALUES
        self._draft.is_cut_short |= not has_room
        return has_room

    def _member(self, ctx: ValueContext, options: list[Json]) -> Json:
        if len(options) > _LEARNED_OPTIONS:
            member = self.rng.choice(options)
        else:
            member = options[int(ctx.among("member", *map(str, range(len(options)))))]
        return member if self._has_room(ctx.path, stable_json(member)) else None

    def _branch(self, slot: Slot, path: JsonPath) -> Slot:
        def prior(branch: Slot) -> float:
            if isinstance(self.forced.get(path), Length) and branch.types not in (["string"], ["array"]):
                return _NESTING["too large"]
            if branch.types not in (["object"], ["array"]):
                return _BRANCH_PRIORS.get("".join(branch.types), 1.0)
            is_declared = slot.types or "anyOf" in slot.schema
            return _NESTING["too large" if self._is_large(path) else "declared" if is_declared else "guessed"]

        priors = {str(index): prior(branch) for index, branch in enumerate(slot.branches)}
        return slot.branches[int(self._context(slot, path).choose("branch", priors))]

    def _includes(self, slot: Slot, path: JsonPath, weight: float) -> bool:
        # Left to its default, such a field would send the server to a real host, or to sleep.
        if any(isinstance(each, str) and names_a_host(each) for each in slot.declared) or is_wait(slot):
            return True
        if path in self.forced:
            return self.forced[path] is not Presence.OMITTED
        if self.setup and slot.name in self.setup.accepted:
            weight += _PRESENCE["in setup"]
        return self._context(slot, path).choose("presence", {"give": weight, "omit": 1.0}) == "give"

    def _object(self, ctx: ValueContext) -> JsonObject:
        slot, path = ctx.slot, ctx.path
        required = dict.fromkeys(slot.required[: limits.PROBE_VALUES])
        is_full = len(self._draft.places) > limits.PROBE_VALUES
        optional = [] if is_full else [name for name in slot.fields if name not in required]
        if len(optional) > limits.SCHEMA_FIELDS:
            optional = self.rng.sample(optional, limits.SCHEMA_FIELDS)
        weight = self.optional_weight * min(1, _USUAL_OPTIONALS / (len(optional) or 1))
        weight = _PRESENCE["free-form"] if slot.is_open and not slot.has_read_fields else weight
        if path and not required:
            weight = max(weight, 1 / (len(optional) or 1))
        record = self._record(ctx)
        outer_origin, self._origin = self._origin, record.origin if record else self._origin
        result: JsonObject = {}
        for name in (*required, *optional):
            if self._values > limits.PROBE_VALUES + 1:
                break
            inner, part = (*path, name), slot.field(name)
            self._draft.places[inner] = Place(part, name not in required)
            if record and name in record.fields and self._copies(part, inner, record.fields[name]):
                result[name] = record.fields[name]
            elif (
                name in required
                or len(result) < slot.schema.get("minProperties", 0)
                or (not self._is_large(path) and self._includes(part, inner, weight))
            ):
                result[name] = self._value(part, inner)
        self._origin = outer_origin
        return self._completed(ctx, result)

    def _completed(self, ctx: ValueContext, result: JsonObject) -> JsonObject:
        slot, path = ctx.slot, ctx.path
        for name, needed in slot.schema.get("dependentRequired", {}).items():
            is_due = name in result and isinstance(needed, list)
            for other in needed[: limits.SCHEMA_FIELDS] if is_due else ():
                if is_name(other) and other not in result and self._has_room(path):
                    result[other] = self._value(slot.field(other), (*path, other))
        if not (slot.is_open and path and not slot.fields):
            return result
        # Beside a tool's name, a free-form object is likely to be that tool's arguments.
        named = [pool for (origin, _), pool in self.server.facts.records.items() if origin in self._others]
        if named and ctx.choose("wrap", _WRAP_PRIORS) == "yes":
            copied = self.rng.choice(self.rng.choice(named).values).fields
            for name in copied.keys() & result.keys():
                self._forget((*path, name))
            return result | copied
        return self._with_entries(ctx, result)

    def _with_entries(self, ctx: ValueContext, result: JsonObject) -> JsonObject:
        slot, schema = ctx.slot, ctx.slot.schema
        names, values = schema.get("propertyNames", {}), schema.get("additionalProperties")
        for pattern, constrained in list(schema.get("patternProperties", {}).items())[:1]:
            names, values = {"pattern": pattern}, constrained
        key_slot = slot.inner("key", "", {"allOf": [{"type": "string"}, names]})
        for _ in range(self._length(ctx, "minProperties", "maxProperties")):
            listed = [each for each in key_slot.schema.get("enum", []) if isinstance(each, str)]
            key = self.rng.choice(listed) if listed else scalars.make(self._context(key_slot, ctx.path))
            if isinstance(key, str) and key not in result:
                result[key] = self._item(slot.inner("entry", "", values), (*ctx.path, key))
        return result

    def _record(self, ctx: ValueContext) -> Record | None:
        seen = self.server.facts.record_for(ctx.slot, self.rng)
        earlier = self.setup.record_for(ctx.slot, self.rng) if self.setup else None
        if seen is None and earlier is None:
            return None
        if_seen = _COPY_PRIORS["free-form" if ctx.slot.is_open else "seen"]
        priors = {"none": 1.0, "seen": if_seen * bool(seen), "earlier": _COPY_PRIORS["setup"] * bool(earlier)}
        return {"seen": seen, "earlier": earlier}.get(ctx.choose("copy", priors))

    def _copies(self, slot: Slot, path: JsonPath, value: Json) -> bool:
        return self.rng.random() >= _SKIP_COPY_CHANCE and self._takes(slot, path, value)

    def _takes(self, slot: Slot, path: JsonPath, value: Json) -> bool:
        taken = next((each for each in slot.branches or [slot] if each.fits(value)), None)
        if taken is None or not self._has_room(path, stable_json(value)):
            return False
        if "enum" not in taken.schema and not is_safe(self._context(taken, path), value):
            return False
        self._note(taken, path, value)
        return True

    def _note(self, slot: Slot, path: JsonPath, value: Json) -> None:
        """Gives the parts of a copied value their places, so that each can be varied."""
        slot = self._draft.filled[path] = next((each for each in slot.branches if each.fits(value)), slot)
        self._others += [value] if isinstance(value, str) else []
        if len(path) >= _SOFT_LEVELS or len(self._draft.places) > _SOFT_VALUES:
            return
        parts: dict[str | int, Place] = {}
        if isinstance(value, dict):
            names = islice(filter(is_name, {**value, **slot.fields}), limits.SCHEMA_FIELDS)
            parts = {name: Place(slot.field(name), name not in slot.required) for name in names}
        elif isinstance(value, list) and "prefixItems" not in slot.schema:
            parts = dict.fromkeys(range(len(value)), Place(slot.inner("item", "", slot.schema.get("items"))))
        for key, place in parts.items():
            self._draft.places[*path, key] = place
            if isinstance(key, int) or key in value:
                self._note(place.slot, (*path, key), value[key])

    def _length(self, ctx: ValueContext, least_keyword: str, most_keyword: str) -> int:
        least = int(ctx.slot.schema.get(least_keyword, 0))
        most = int(ctx.slot.schema.get(most_keyword, limits.PROBE_VALUES))
        if isinstance(level := self.forced.get(ctx.path), Length):
            length = level.size
        else:
            length = 0 if self._is_large(ctx.path) else self._free_length(ctx)
        self._lengths[ctx.path] = min(max(length, least), most, max(limits.PROBE_VALUES - self._values, 0))
        return self._lengths[ctx.path]

    def _free_length(self, ctx: ValueContext) -> int:
        """Lists of lists are mostly rectangular, and often square."""
        outer, is_row = ctx.path[:-1], any(isinstance(key, int) for key in ctx.path[-1:])
        neighbours = (self._lengths.get((*outer, at)) for at in (0, 1) if is_row and at != ctx.path[-1])
        if (known := next(filter(None, neighbours), 0)) and self.rng.random() < _RECTANGLE_CHANCE:
            return known
        priors = _LENGTH_PRIORS | {
            "one": _LENGTH_PRIORS["one"] / min(self.optional_weight + _ONE_ITEM_OFFSET, 1)
        }
        if is_row or ctx.slot.inner("item", "", ctx.slot.schema.get("items")).types == ["array"]:
            priors |= _MATRIX_PRIORS
        common = self._lengths.get(outer, 0) if is_row else self._common_length
        lengths = {"none": 0, "one": 1, "common": common, "few": self.rng.randint(2, 5)}
        return lengths.get(ctx.choose("length", priors), self.rng.randint(6, 12))

    def _array(self, ctx: ValueContext) -> list[Json]:
        slot, schema = ctx.slot, ctx.slot.schema
        prefix = schema.get("prefixItems", [])[: limits.SCHEMA_FIELDS]
        result = [
            self._item(slot.inner("at", str(at), each), (*ctx.path, at))
            for at, each in enumerate(prefix)
            if self._has_room(ctx.path)
        ]
        length = int(schema.get("minItems", 0)) if prefix else self._length(ctx, "minItems", "maxItems")
        item = slot.inner("item", "", schema.get("items", schema.get("contains")))
        seen = set(map(stable_json, result))
        for _ in range(3 * min(length, limits.PROBE_VALUES)):
            self._draft.is_cut_short |= self._values >= limits.PROBE_VALUES
            if len(result) >= length or self._values >= limits.PROBE_VALUES:
                break
            path = (*ctx.path, len(result))
            result.append(self._item(item, path))
            if schema.get("uniqueItems") and stable_json(result[-1]) in seen:
                result.pop()
                self._forget(path)
            elif schema.get("uniqueItems"):
                seen.add(stable_json(result[-1]))
        return result

    def _item(self, slot: Slot, path: JsonPath) -> Json:
        self._draft.places[path] = Place(slot)
        return self._value(slot, path)

    def _forget(self, top: JsonPath) -> None:
        for known in (self._draft.places, self._draft.filled):
            for path in [path for path in known if is_under(path, top)]:
                del known[path]


def is_under(path: JsonPath, top: JsonPath) -> bool:
    return path[: len(top)] == top
