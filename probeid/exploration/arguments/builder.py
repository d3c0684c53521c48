"""Builds arguments of the shape that a schema asks for."""

import time
from collections.abc import Collection
from random import Random

from probeid import limits
from probeid.exploration.arguments import scalars
from probeid.exploration.arguments.numbers import is_wait
from probeid.exploration.knowledge.draft import Draft, Draw, Place
from probeid.exploration.knowledge.facts import Facts, Record
from probeid.exploration.knowledge.harm import is_safe
from probeid.exploration.knowledge.reserved import names_a_host
from probeid.exploration.knowledge.slot import Slot, Tool
from probeid.exploration.knowledge.world import World
from probeid.exploration.schema.reader import is_name
from probeid.model.values import Json, JsonObject, JsonPath, leaves, stable_json, value_at, with_value

_ROOMY_LEVELS = 6  # Below this depth, and past this many values, only what the schema demands is added.
_ROOMY_VALUES = 150
_CHARACTERS_PER_VALUE = 64  # Long text counts as several values.
_LEARNED_OPTIONS = 40
_BRANCH_PRIORS = {"null": 0.08, "string": 1.5}


class Builder:
    """Makes one draft. Some keywords, such as `not`, are ignored: the caller validates the result."""

    def __init__(
        self,
        world: World,
        rng: Random,
        scene: Facts | None = None,
        richness: float = 1.0,
        *,
        seeks_failure: bool = False,
    ) -> None:
        self._seeks_failure = seeks_failure
        self._world = world
        self._rng = rng
        self._scene = scene
        self._richness = richness  # How readily optional fields are given.
        self._draft = Draft()
        self._others: list[str] = []
        self._values = 0
        self._deadline = time.thread_time() + limits.PROBE_SECONDS
        self._origin = ""
        self._lengths: dict[JsonPath, int] = {}
        # Lists of one length make vectors that match.
        self._common_length = rng.choice((2, 2, 3, 3, 4))

    def fresh(self, tool: Tool) -> Draft:
        arguments = self._value(tool.root, ())
        self._draft.arguments = arguments if isinstance(arguments, dict) else {}
        return self._draft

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
        self._others = [
            each for path, each in leaves(base.arguments) if isinstance(each, str) and stays(path)
        ]
        lists = (path for path, slot in draft.filled.items() if slot.types == ["array"])
        self._lengths = {path: len(value_at(base.arguments, path) or ()) for path in lists}
        for path in tops:
            place = draft.places[path] = base.places[path]
            if place.is_optional and not self._gives(place.slot, path, 0.4 if path in base.filled else 50.0):
                rest = {
                    key: each for key, each in value_at(draft.arguments, path[:-1]).items() if key != path[-1]
                }
                draft.arguments = with_value(draft.arguments, path[:-1], rest)
            else:
                draft.arguments = with_value(draft.arguments, path, self._value(place.slot, path))
        return draft

    def _draw(self, slot: Slot, path: JsonPath) -> Draw:
        return Draw(
            slot,
            path,
            self._rng,
            self._world,
            self._scene,
            self._others,
            self._draft.decisions,
            self._origin,
            self._seeks_failure,
        )

    def _is_cramped(self, path: JsonPath) -> bool:
        return len(path) > _ROOMY_LEVELS or self._values > _ROOMY_VALUES

    def _value(self, slot: Slot, path: JsonPath) -> Json:
        self._values += 1
        if time.thread_time() > self._deadline:
            self._values += limits.PROBE_VALUES
        if not self._has_room(path):
            return None
        for _ in range(limits.PROBE_LEVELS):
            if not slot.branches:
                break
            slot = self._branch(slot, path)
        self._draft.filled[path] = slot
        draw = self._draw(slot, path)
        if options := slot.schema.get("enum"):
            return self._member(draw, options)
        if slot.types == ["object"]:
            return self._object(draw)
        if slot.types == ["array"]:
            return self._array(draw)
        value = scalars.make(draw)
        if isinstance(value, str):
            self._others.append(value)
            self._values += len(value) // _CHARACTERS_PER_VALUE
        return value

    def _has_room(self, path: JsonPath, text: str = "") -> bool:
        """Also counts `text`, which the schema or the server supplied."""
        self._values += len(text) // _CHARACTERS_PER_VALUE
        has_room = len(path) <= limits.PROBE_LEVELS and self._values <= limits.PROBE_VALUES
        self._draft.is_cut_short |= not has_room
        return has_room

    def _member(self, draw: Draw, options: list[Json]) -> Json:
        if len(options) > _LEARNED_OPTIONS:
            member = self._rng.choice(options)
        else:
            member = options[int(draw.among("member", *map(str, range(len(options)))))]
        return member if self._has_room(draw.path, stable_json(member)) else None

    def _branch(self, slot: Slot, path: JsonPath) -> Slot:
        def prior(branch: Slot) -> float:
            if branch.types in (["object"], ["array"]):
                return (
                    1e-6 if self._is_cramped(path) else 1.0 if slot.types or "anyOf" in slot.schema else 0.15
                )
            return _BRANCH_PRIORS.get("".join(branch.types), 1.0)

        priors = {str(index): prior(branch) for index, branch in enumerate(slot.branches)}
        return slot.branches[int(self._draw(slot, path).choose("branch", priors))]

    def _gives(self, slot: Slot, path: JsonPath, readiness: float) -> bool:
        # Left to its default, such a field would send the server to a real host, or to sleep.
        if any(isinstance(each, str) and names_a_host(each) for each in slot.declared) or is_wait(slot):
            return True
        if self._scene and slot.name in self._scene.accepted:
            readiness += 0.3
        return self._draw(slot, path).choose("presence", {"give": readiness, "omit": 1.0}) == "give"

    def _object(self, draw: Draw) -> JsonObject:
        slot, path = draw.slot, draw.path
        required = dict.fromkeys(slot.required[: limits.PROBE_VALUES])
        is_crowded = len(self._draft.places) > limits.PROBE_VALUES
        optional = [] if is_crowded else [name for name in slot.fields if name not in required]
        if len(optional) > limits.SCHEMA_FIELDS:
            optional = self._rng.sample(optional, limits.SCHEMA_FIELDS)
        readiness = 8.0 if slot.is_open else self._richness * min(1, 3 / (len(optional) or 1))
        if path and not required:
            readiness = max(readiness, 1 / (len(optional) or 1))
        record = self._record(draw)
        outer_origin, self._origin = self._origin, record.origin if record else self._origin
        result: JsonObject = {}
        for name in (*required, *optional):
            if self._values > limits.PROBE_VALUES + 1:
                break
            inner, field = (*path, name), slot.field(name)
            self._draft.places[inner] = Place(field, name not in required)
            if record and name in record.fields and self._copies(field, inner, record.fields[name]):
                result[name] = record.fields[name]
            elif (
                name in required
                or len(result) < slot.schema.get("minProperties", 0)
                or (not self._is_cramped(path) and self._gives(field, inner, readiness))
            ):
                result[name] = self._value(field, inner)
        self._origin = outer_origin
        return self._completed(draw, result)

    def _completed(self, draw: Draw, result: JsonObject) -> JsonObject:
        slot, path = draw.slot, draw.path
        for name, needed in slot.schema.get("dependentRequired", {}).items():
            is_due = name in result and isinstance(needed, list)
            for other in needed[: limits.SCHEMA_FIELDS] if is_due else ():
                if is_name(other) and other not in result and self._has_room(path):
                    result[other] = self._value(slot.field(other), (*path, other))
        if not (slot.is_open and path and not slot.fields):
            return result
        # Beside a tool's name, a free-form object is likely to be that tool's arguments.
        named = [pool for (origin, _), pool in self._world.facts.records.items() if origin in self._others]
        if named and draw.choose("wrap", {"yes": 4, "no": 1}) == "yes":
            copied = self._rng.choice(self._rng.choice(named).values).fields
            for name in copied.keys() & result.keys():
                self._forget((*path, name))
            return result | copied
        return self._with_entries(draw, result)

    def _with_entries(self, draw: Draw, result: JsonObject) -> JsonObject:
        slot, schema = draw.slot, draw.slot.schema
        names, values = schema.get("propertyNames", {}), schema.get("additionalProperties")
        for pattern, constrained in list(schema.get("patternProperties", {}).items())[:1]:
            names, values = {"pattern": pattern}, constrained
        key_slot = slot.inner("key", "", {"allOf": [{"type": "string"}, names]})
        for _ in range(self._length(draw, "minProperties", "maxProperties")):
            listed = [each for each in key_slot.schema.get("enum", []) if isinstance(each, str)]
            key = self._rng.choice(listed) if listed else scalars.make(self._draw(key_slot, draw.path))
            if isinstance(key, str) and key not in result:
                result[key] = self._item(slot.inner("entry", "", values), (*draw.path, key))
        return result

    def _record(self, draw: Draw) -> Record | None:
        seen = self._world.facts.record_for(draw.slot, self._rng)
        earlier = self._scene.record_for(draw.slot, self._rng) if self._scene else None
        if seen is None and earlier is None:
            return None
        priors = {
            "none": 1.0,
            "seen": (1.5 if draw.slot.is_open else 0.3) * bool(seen),
            "earlier": 2.0 * bool(earlier),
        }
        option = draw.choose("copy", {name: prior for name, prior in priors.items() if prior})
        return {"seen": seen, "earlier": earlier}.get(option)

    def _copies(self, slot: Slot, path: JsonPath, value: Json) -> bool:
        taken = next((each for each in slot.branches or [slot] if each.fits(value)), None)
        if taken is None or self._rng.random() < 0.12 or not is_safe(self._draw(taken, path), value):
            return False
        if not self._has_room(path, stable_json(value)):
            return False
        self._draft.filled[path] = taken
        self._others += [value] if isinstance(value, str) else []
        return True

    def _length(self, draw: Draw, least_keyword: str, most_keyword: str) -> int:
        least = int(draw.slot.schema.get(least_keyword, 0))
        most = int(draw.slot.schema.get(most_keyword, limits.PROBE_VALUES))
        length = 0 if self._is_cramped(draw.path) else self._free_length(draw)
        self._lengths[draw.path] = min(max(length, least), most, max(limits.PROBE_VALUES - self._values, 0))
        return self._lengths[draw.path]

    def _free_length(self, draw: Draw) -> int:
        """Lists of lists are mostly rectangular, and often square."""
        outer, is_row = draw.path[:-1], any(isinstance(key, int) for key in draw.path[-1:])
        neighbours = (self._lengths.get((*outer, at)) for at in (0, 1) if is_row and at != draw.path[-1])
        if (known := next(filter(None, neighbours), 0)) and self._rng.random() < 0.97:
            return known
        priors = {
            "none": 0.1,
            "one": 2.0 / min(self._richness + 0.1, 1),
            "common": 2.0,
            "few": 0.7,
            "many": 0.15,
        }
        if is_row or draw.slot.inner("item", "", draw.slot.schema.get("items")).types == ["array"]:
            priors |= {"one": 0.7, "common": 8.0}
        common = self._lengths.get(outer, 0) if is_row else self._common_length
        lengths = {"none": 0, "one": 1, "common": common, "few": self._rng.randint(2, 5)}
        return lengths.get(draw.choose("length", priors), self._rng.randint(6, 12))

    def _array(self, draw: Draw) -> list[Json]:
        slot, schema = draw.slot, draw.slot.schema
        prefix = schema.get("prefixItems", [])[: limits.SCHEMA_FIELDS]
        result = [
            self._item(slot.inner("at", str(at), each), (*draw.path, at))
            for at, each in enumerate(prefix)
            if self._has_room(draw.path)
        ]
        length = int(schema.get("minItems", 0)) if prefix else self._length(draw, "minItems", "maxItems")
        item = slot.inner("item", "", schema.get("items", schema.get("contains")))
        seen = set(map(stable_json, result))
        for _ in range(3 * min(length, limits.PROBE_VALUES)):
            self._draft.is_cut_short |= self._values >= limits.PROBE_VALUES
            if len(result) >= length or self._values >= limits.PROBE_VALUES:
                break
            path = (*draw.path, len(result))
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
