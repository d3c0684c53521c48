"""What is known of the JSON that one route replies with."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import msgspec

from probeid import limits
from probeid.exploration.schema.reader import Reader, type_of, types
from probeid.model.values import Json, JsonPath

Kind: TypeAlias = Literal["object", "array", "string", "number", "integer", "boolean", "null"]
ENTRY = "*"  # In place of a key: each value of an object whose keys are data.
Bounds: TypeAlias = tuple[float | None, float | None]  # Both ends are allowed. None is open.
UNBOUNDED: Bounds = (None, None)
_MOST_OPTIONS = 12
_STEP = 0.0001  # The finest in a made-up number.


@dataclass(eq=False)
class Shape:
    """One place in a reply. What is still unknown of it is guessed from its name."""

    kind: Kind | None = None  # Shown by a use, a schema or an error.
    hint: Kind | None = None  # Only suggested, as by a default or a type test.
    fields: dict[str, "Shape"] = field(default_factory=dict)
    item: "Shape | None" = None
    options: list[Json] = field(default_factory=list)  # Values that the server compares it with, or allows.
    is_closed: bool = False  # Nothing but its `options`, or no field but its `fields`, is allowed.
    format: str = ""
    bounds: Bounds = UNBOUNDED
    length: Bounds = UNBOUNDED  # Of a list or a text.
    is_required: bool = False  # A validator asks for it.
    is_present: bool | None = None  # None leaves it to the name.
    is_enumerated: bool = False  # The server takes whatever fields it has.

    def at(self, path: JsonPath) -> "Shape | None":
        """The place at `path`, made if it is new. None where that would contradict what is known."""
        place = self
        for key in path[: limits.REPLY_LEVELS]:
            if ENTRY in place.fields and isinstance(key, str) and key.isdigit():  # A key that was made up.
                place = place.fields[ENTRY]
            elif isinstance(key, int) and not place.fields:
                place.kind, place.item = "array", place.item or Shape()
                place = place.item
            elif isinstance(key, str) and place.item is None and len(place.fields) < limits.REPLY_FIELDS:
                place.kind = "object"
                place = place.fields.setdefault(key, Shape())
            else:
                return place.fields.get(key) if isinstance(key, str) and key == path[-1] else None
        return place if len(path) <= limits.REPLY_LEVELS else None

    def walk(self, path: JsonPath = ()) -> Iterator[tuple[JsonPath, "Shape"]]:
        """Every place. The items of a list are at index 0."""
        yield path, self
        if self.item:
            yield from self.item.walk((*path, 0))
        for name, child in self.fields.items():
            yield from child.walk((*path, name))

    def snapshot(self) -> bytes:
        """Differs once anything has been learned."""
        try:
            return msgspec.json.encode(self)
        except UnicodeEncodeError:
            return ascii(self).encode()

    def settle(self, kind: Kind) -> None:
        """The first kind stands: a union asks for each of its kinds in turn."""
        if self.kind is None or (self.kind, kind) == ("number", "integer"):
            self.kind = kind

    def offer(self, *values: Json) -> None:
        for value in values:
            is_new = not any(value == known and type(value) is type(known) for known in self.options)
            if is_new and type(value) in (str, int, float, bool) and len(self.options) < _MOST_OPTIONS:
                self.options.append(value)

    def limit(self, least: float | None, most: float | None, *, inclusive: bool = True) -> None:
        margin = 0 if inclusive else _STEP
        low, high = self.bounds
        self.bounds = low if least is None else least + margin, high if most is None else most - margin

    def limit_length(self, least: float | None, most: float | None) -> None:
        low, high = self.length
        self.length = low if least is None else least, high if most is None else most

    def add_example(self, value: Json, depth: int = 0) -> None:
        if isinstance(value, dict | list):
            self.settle("object" if isinstance(value, dict) else "array")
            for key, child in value.items() if isinstance(value, dict) else ((0, each) for each in value):
                if depth < limits.REPLY_LEVELS and (place := self.at((key,))):
                    place.is_present = child not in (None, False, "", []) or place.is_present
                    place.add_example(child, depth + 1)
        elif value is not None:
            self.settle(_kind(type_of(value)))
            self.offer(value)

    def add_schema(self, schema: Json) -> None:
        """Level by level, so that a recursive schema spends its allowance near the top."""
        reader = Reader(schema)
        waiting: list[tuple[Shape, Json, int]] = [(self, schema, 0)]
        for place, part, depth in waiting:
            flat = reader.flatten(part)
            branches = [reader.flatten(each) for each in flat.get("anyOf", [])[: limits.SCHEMA_FIELDS]]
            flat |= next((each for each in branches if each.get("type") != ["null"]), {})
            place._take_keywords(flat)
            required = flat.get("required", [])
            item = next(iter(flat.get("prefixItems", ())), flat.get("items"))
            inner = {0: item} if place.kind == "array" else flat.get("properties", {})
            if not inner and isinstance(flat.get("additionalProperties"), dict):
                inner = {ENTRY: flat["additionalProperties"]}
            for key, child in inner.items():
                has_room = depth < limits.REPLY_OPTIONAL_LEVELS and len(waiting) < limits.REPLY_PLACES
                if (has_room or key in (0, *required)) and (found := place.at((key,))):
                    found.is_required |= key in required
                    if len(waiting) < 4 * limits.REPLY_PLACES and depth < limits.REPLY_LEVELS:
                        waiting.append((found, child, depth + 1))

    def _take_keywords(self, flat: Json) -> None:
        if kinds := [each for each in types(flat) if each != "null"]:
            self.settle(_kind(kinds[0]))
        self.offer(*flat.get("enum", ()))
        self.is_closed |= "enum" in flat or flat.get("additionalProperties") is False
        self.format = self.format or flat.get("format", "")
        self.limit(flat.get("minimum"), flat.get("maximum"))
        self.limit(flat.get("exclusiveMinimum"), flat.get("exclusiveMaximum"), inclusive=False)
        unit = "Items" if self.kind == "array" else "Length"
        self.limit_length(flat.get(f"min{unit}"), flat.get(f"max{unit}"))


def _kind(name: str) -> Kind:
    kinds: tuple[Kind, ...] = ("object", "array", "number", "integer", "boolean", "null")
    return next((kind for kind in kinds if kind == name), "string")
