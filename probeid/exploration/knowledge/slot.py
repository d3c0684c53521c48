"""A place in a tool's arguments, with what the definition says of it and what has been learned."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from probeid import limits
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.weights import Pool, SourceWeights
from probeid.exploration.schema.reader import Reader, is_name, type_of, types
from probeid.exploration.schema.validity import Validity
from probeid.model.values import Json, JsonObject

_ANY_TYPE = ("string", "number", "boolean", "array", "object")
_IDENTIFIERS = mining.words("id token handle key hash sha session ref name")
_SCALAR_KEYWORDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "pattern"),
)


class Tool:
    """A tool's definition, read for what it says about arguments."""

    def __init__(self, name: str, definition: JsonObject) -> None:
        description = definition.get("description")
        self.name = name
        self.description = description if isinstance(description, str) else ""
        self.schema = definition.get("inputSchema")
        self.reader = Reader(self.schema)
        self.words = mining.words(name)
        annotations = definition.get("annotations")
        self.is_read_only = isinstance(annotations, dict) and annotations.get("readOnlyHint") is True

    @cached_property
    def validity(self) -> Validity:
        return Validity(self.schema)

    @cached_property
    def suggested(self) -> list[str]:
        return mining.suggested(self.description)

    @cached_property
    def root(self) -> "Slot":
        return Slot(self, "", self.reader.flatten({"type": "object"}, self.schema))


class Slot:
    """One parameter or part of one, made when visited so that a recursive schema costs only what is used."""

    def __init__(self, tool: Tool, name: str, schema: JsonObject, outer_text: str = "") -> None:
        self.tool = tool
        self.name = name
        self.schema = schema
        self.types = types(schema)
        self.text = schema.get("description", "")[: limits.MINED_CHARACTERS] or outer_text
        self.words = mining.words(name)
        self.is_identifier = not _IDENTIFIERS.isdisjoint(self.words)
        self.weights: dict[str, SourceWeights] = {}
        self.hints: Pool[Json] = Pool(128)  # Values that error messages proposed.
        self.coded: Pool[Json] = Pool(128)  # Values that the code compares it with.
        self.has_read_fields = False
        self.errors: Pool[str] = Pool(8)  # Error messages about it, less the values they echo.
        self.priors: dict[str, float] = {}  # Of its sources of values; emptied by a new error.
        self.affinities: dict[str, float] = {}  # To each group of facts.
        self._inner: dict[tuple[str, str], Slot] = {}

    def inner(self, role: str, name: str, schema: Json) -> "Slot":
        if (role, name) not in self._inner:
            is_field = role == "field"
            text = mining.about_parameter(name, self.tool.description) if is_field else self.text
            flat = self.tool.reader.flatten(schema)
            self._inner[role, name] = Slot(self.tool, name if is_field else self.name, flat, text)
        return self._inner[role, name]

    def field(self, name: str) -> "Slot":
        return self.inner("field", name, self.fields.get(name, self.schema.get("additionalProperties")))

    def add_read_fields(self, names: Iterable[str]) -> None:
        """Where nothing lists an object's fields, they are those that the code reads."""
        if self.is_open and (self.has_read_fields or not self.fields):
            for name in islice(names, max(limits.READ_FIELDS - len(self.fields), 0)):
                self.fields.setdefault(name, {})
                self.has_read_fields = True

    def require(self, name: str, kind: str = "") -> None:
        """An error says that an open object needs this field, and perhaps of which type."""
        if not self.is_open or not is_name(name) or len(self.required) >= limits.SCHEMA_FIELDS:
            return
        if name not in self.required:
            self.required.append(name)
        if kind in _ANY_TYPE and not self.fields.get(name):
            self.has_read_fields |= not self.fields
            self.fields[name] = {"type": kind}
            self._inner.pop(("field", name), None)

    @cached_property
    def is_open(self) -> bool:
        """Whether it is an object whose fields the schema leaves unsaid."""
        said = self.schema.get("properties") or self.schema.get("additionalProperties") is False
        return self.types == ["object"] and not said

    @cached_property
    def fields(self) -> JsonObject:
        if self.is_open and self.name:
            return dict(mining.described_fields(self.text) or mining.described_fields(self.tool.description))
        declared = self.schema.get("properties", {})
        return {name: schema for name, schema in declared.items() if schema is not False and is_name(name)}

    @cached_property
    def required(self) -> list[str]:
        return list(self.schema.get("required", []))

    @cached_property
    def branches(self) -> list["Slot"]:
        """The alternatives of a union. Empty for a slot of one type."""
        rest = {key: value for key, value in self.schema.items() if key != "anyOf"}
        parts: Iterator[JsonObject]
        if options := [each for each in self.schema.get("anyOf", []) if each is not False]:
            parts = ({"allOf": [option, rest]} for option in options)
        elif len(self.types) == 1 or self.schema.get("enum"):
            return []
        else:
            parts = (rest | {"type": name} for name in self.types or _ANY_TYPE)
        numbered = enumerate(islice(parts, limits.SCHEMA_FIELDS))
        return [self.inner("branch", str(index), part) for index, part in numbered]

    @cached_property
    def declared(self) -> list[Json]:
        single = [self.schema[key] for key in ("default", "example") if self.schema.get(key) is not None]
        return [*single, *self.schema.get("examples", [])[: limits.SCHEMA_FIELDS]]

    @cached_property
    def suggested(self) -> list[str]:
        return mining.suggested(self.text)

    def fits(self, value: Json) -> bool:
        """A quick look that does not go into containers or unions."""
        if "enum" in self.schema:
            return value in self.schema["enum"]
        kind = type_of(value)
        if self.types and kind not in self.types and not (kind == "integer" and "number" in self.types):
            return False
        return self._bounds is None or self._bounds.allows(value)

    @cached_property
    def _bounds(self) -> Validity | None:
        bounds = {key: self.schema[key] for key in _SCALAR_KEYWORDS if key in self.schema}
        return Validity(bounds) if bounds else None
