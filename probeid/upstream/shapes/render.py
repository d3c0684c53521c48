"""Turns a shape into the JSON of a reply."""

import re
from dataclasses import dataclass

from probeid import limits
from probeid.model.values import Json, JsonObject, JsonPath
from probeid.upstream.requests import NEXT_PAGE
from probeid.upstream.shapes import names
from probeid.upstream.shapes.filler import FILLED_LEVELS, Filler
from probeid.upstream.shapes.leaves import Leaves
from probeid.upstream.shapes.shape import ENTRY, Bounds, Kind, Shape

ABSENT = "$absent"  # Tells a hook not to make up this key.
_PAGES = 2
_NESTED_ITEMS = 2
_LONGEST_DEMANDED = 256  # Items or characters that a validator can ask for.
_HARD_LIMIT = 8  # Times the limit on values. Past this, objects are left empty.


@dataclass(frozen=True)
class Variant:
    """One of the ways in which a shape is filled."""

    number: int = 0  # Variants with other numbers have other values, and take other options.
    items: int = 3
    is_sparse: bool = False  # Leaves out what seems optional.
    is_last_page: bool = False
    is_open: bool = False  # Leaves each unknown place an empty object, for a hook to watch.


class Renderer:
    """Fills one reply."""

    def __init__(
        self, variant: Variant, leaves: Leaves, next_url: str, filler: Filler, *, hooked: bool
    ) -> None:
        self._variant = variant
        self._leaves = leaves
        self._next_url = next_url
        self._filler = filler
        self._hooked = hooked
        self._values = 0

    def value(self, shape: Shape, path: JsonPath = ()) -> Json:
        self._values += 1
        name = next((key for key in reversed(path) if isinstance(key, str) and key != ENTRY), "")
        if self._variant.is_open and shape.kind is None and not (shape.options or names.is_passed_on(name)):
            return {}
        kind = _kind(shape, name, path)
        if kind == "object":
            return self._object(shape, path)
        if kind == "array":
            return [self.value(shape.item or Shape(), (*path, at)) for at in range(self._length(shape, path))]
        if shape.options and (option := self._option(shape, name, path)) is not None:
            return option
        return self._scalar(shape, kind, name, path)

    def _length(self, shape: Shape, path: JsonPath) -> int:
        if path and names.role_of(str(path[-1])) == "failure":
            return 0
        if self._values > limits.REPLY_VALUES * _HARD_LIMIT:
            return 1
        levels = sum(isinstance(key, int) for key in path)
        if self._variant.is_open or self._values > limits.REPLY_VALUES or levels > 1:
            return _within(1, shape.length)
        return _within(_NESTED_ITEMS if levels else self._variant.items, shape.length)

    def _object(self, shape: Shape, path: JsonPath) -> JsonObject:
        if self._values > limits.REPLY_VALUES * _HARD_LIMIT:
            return {}
        fields = {name: child for name, child in shape.fields.items() if name != ENTRY}
        entry = shape.fields.get(ENTRY)
        if self._variant.is_open:
            fields = shape.fields
        elif entry and entry.kind and not _is_validated(shape):
            keys = (self._leaves.key(repr((path, at))) for at in range(_NESTED_ITEMS))
            fields = dict.fromkeys(keys, entry) | fields
        elif _takes_filler(shape, fields, path):
            fields = self._filler.fields(path, fields, self._variant.number) | fields
        result = {}
        for name, child in fields.items():
            if self._is_present(name, child, path):
                result[name] = self.value(child, (*path, name))
            elif child.is_required and names.role_of(name) == "cursor":
                result[name] = None
            elif self._hooked:
                result[name] = ABSENT
        return result

    def _is_present(self, name: str, shape: Shape, path: JsonPath) -> bool:
        role = names.role_of(name)
        if role == "cursor" and self._variant.is_last_page:
            return False
        if shape.is_present is not None or role == "failure":
            return bool(shape.is_required if shape.is_present is None else shape.is_present)
        if not self._variant.is_sparse or shape.is_required or role != "data":
            return True
        # Each item lacks other fields, and the way to the items stays whole.
        is_left_out = (sum(key for key in path if isinstance(key, int)) + sum(name.encode())) % 2
        return shape.kind in ("object", "array") or name == "id" or not is_left_out

    def _option(self, shape: Shape, name: str, path: JsonPath) -> Json:
        position = sum(key for key in path if isinstance(key, int))
        if names.role_of(name) in ("status", "success") and not any(isinstance(key, int) for key in path):
            return next(iter(names.best_first(shape.options)), shape.options[0] if shape.is_closed else None)
        options = [*shape.options, *[None] * (not shape.is_closed)]  # None takes the `else` branch.
        return options[(self._variant.number + position) % len(options)]

    def _scalar(self, shape: Shape, kind: Kind, name: str, path: JsonPath) -> Json:
        role, variant = names.role_of(name), self._variant
        if kind == "boolean":
            turn = variant.number + sum(key if isinstance(key, int) else len(key) for key in path)
            flags = {"success": True, "failure": False, "more": not variant.is_last_page}
            return (flags | {"last": variant.is_last_page}).get(role, turn % 2 == 0)
        if kind in ("number", "integer"):
            fixed = {"total": _PAGES * variant.items, "pages": _PAGES, "cursor": _PAGES, "failure": 0}
            if role in fixed:
                return fixed[role]
            return self._leaves.number(name, repr(path), shape.bounds, whole=kind == "integer")
        if role == "cursor":
            is_url = shape.format in ("url", "uri") or re.search(r"^next$|link$|url$", names.spaced(name))
            return self._next_url if is_url else f"{NEXT_PAGE}-{self._leaves.text('id', repr(path))}"
        if role == "status" and len(path) == 1 and name.lower() == "status":
            return "ok"
        is_long = variant.number % 3 == 2
        if kind == "null":
            return None
        text = self._leaves.text(name, repr(path), shape.format, is_long=is_long)
        length = _within(len(text), shape.length)
        return text[len(text) - min(length, len(text)) :].ljust(length, "x")  # Its number is at the end.


def _within(length: int, bounds: Bounds) -> int:
    least, most = bounds
    length = max(length, int(min(least or 0, _LONGEST_DEMANDED)))
    return length if most is None else min(length, int(most))


def _kind(shape: Shape, name: str, path: JsonPath) -> Kind:
    if shape.kind or shape.hint:
        return shape.kind or shape.hint or "string"
    if not path or (shape.is_enumerated and not names.is_scalar(name)):
        return "object"
    if isinstance(path[-1], int):  # An item that was never looked into.
        return "object" if re.fullmatch(r"|results|items|data|values|\w*list", name) else "string"
    return names.kind_of(name)


def _is_validated(shape: Shape) -> bool:
    return any(child.is_required for child in shape.fields.values())


def _takes_filler(shape: Shape, fields: dict[str, Shape], path: JsonPath) -> bool:
    is_passed_on = shape.is_enumerated and len(path) < FILLED_LEVELS
    is_unread = not fields or names.are_failures(fields)
    return (is_passed_on or is_unread) and not (shape.is_closed or _is_validated(shape))
