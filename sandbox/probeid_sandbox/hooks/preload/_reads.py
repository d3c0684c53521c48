"""Reports what a server reads of the replies that admission has marked.

It runs on the server's own Python. The reports are read by `probeid.upstream.shapes.reads`.
"""

from __future__ import annotations

import builtins
import linecache
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

_MARK = re.compile(r"\s*[\[{]\r([ \t]{12})\r")
_ABSENT = "$absent"
_SAME_KEYS = 2  # On the way to one place.
_LINES_BEFORE, _LINES_AFTER = 2, 14
_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
_files = count(10**9)
_isinstance = isinstance
_json: Any = None
_HASTE, _LONGEST_WAIT_SECONDS = 20, 10
_has_asked = False  # It has connected or read a reply since it last slept.
_unpacked: list[tuple[_Object, set[str]]] = []  # The last to have its keys listed, as by `Model(**reply)`.


class _Place:
    def __init__(self, route: int, path: tuple[Any, ...], seen: set[str], file: str) -> None:
        self.route, self.path, self.seen, self.file = route, path, seen, file

    def inner(self, key: object) -> _Place:
        return _Place(self.route, (*self.path, key), self.seen, self.file)

    def report(self, use: str, detail: object = None) -> None:
        key = repr((self.path, use, detail))
        if key not in self.seen:
            self.seen.add(key)
            line = _json.dumps([self.route, self.path, use, _callers_source() if use == "read" else detail])
            with open(self.file, "a") as file:  # noqa: PTH123
                file.write(line + "\n")


def _callers_source() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    lines = linecache.getlines(frame.f_code.co_filename)
    return "".join(lines[max(0, frame.f_lineno - 1 - _LINES_BEFORE) : frame.f_lineno + _LINES_AFTER])


def _tracked(value: Any, place: _Place) -> Any:
    if type(value) is list:
        return [_tracked(item, place.inner(0)) for item in value]
    if type(value) is not dict:
        return value
    made = _Blank() if all(child == _ABSENT for child in value.values()) else _Object()
    made._place, made._absent = place, {key for key, child in value.items() if child == _ABSENT}
    present = {key: _tracked(child, place.inner(key)) for key, child in value.items() if child != _ABSENT}
    dict.update(made, present)
    return made


class _Object(dict):  # type: ignore[type-arg]  # Older Pythons take no parameters here.
    _place: _Place
    _absent: set[str]

    def __contains__(self, key: object) -> bool:
        # A reply that holds its own kind, as a tree does, must end somewhere.
        if not _isinstance(key, str) or key in self._absent or self._place.path.count(key) >= _SAME_KEYS:
            return super().__contains__(key)
        self._place.inner(key).report("read")
        return True

    def __missing__(self, key: object) -> Any:
        if key not in self:
            raise KeyError(key)
        return _tracked({}, self._place.inner(key))

    def __getitem__(self, key: Any) -> Any:
        self.__contains__(key)
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            return default
        if type(default) in _KINDS:
            self._place.inner(key).report("hint", _KINDS[type(default)])
        return self[key]

    def pop(self, key: Any, *default: Any) -> Any:
        return super().pop(key, self[key]) if key in self else super().pop(key, *default)

    def _listed(self) -> dict[str, Any]:
        self._place.report("enumerated")
        return dict(super().items())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._listed())

    def keys(self) -> Any:
        keys = self._listed().keys()
        _unpacked[:] = [(self, set(keys))]
        return keys

    def values(self) -> Any:
        return self._listed().values()

    def items(self) -> Any:
        return self._listed().items()

    def copy(self) -> Any:
        return self


class _Blank(_Object):
    """A place of which nothing is known. It plays whatever part it is given."""

    def _as(self, use: str, value: Any) -> Any:
        self._place.report(use)
        return value

    def _listed(self) -> dict[str, Any]:
        entries = {} if "*" in self._place.path[-1:] else {"*": _tracked({}, self._place.inner("*"))}
        return super()._listed() or entries

    def __getitem__(self, key: Any) -> Any:
        if _isinstance(key, slice):
            return self._as("sized", self)
        if _isinstance(key, int):
            return self._as("array", _tracked({}, self._place.inner(0)))
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[Any]:
        return iter([self._as("iterated", _tracked({}, self._place.inner(0)))])

    def __getattr__(self, name: str) -> Any:
        for use, example in (("string", "1"), ("array", [])):
            if not name.startswith("_") and hasattr(example, name):
                return getattr(self._as(use, example), name)
        raise AttributeError(name)

    def __eq__(self, other: object) -> bool:
        if type(other) in (str, int, float, bool):
            self._place.report("compared", other)
        return self is other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._as("shown", self._place.path))

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return int(self._as("sized", 1))

    def __str__(self) -> str:
        return str(self._as("shown", "1"))

    def __format__(self, spec: str) -> str:
        return format(self._as("number" if spec[-1:] in tuple("fe%,d") else "shown", 1), spec.rstrip("s"))

    def __add__(self, other: Any) -> Any:
        return self._as(_KINDS.get(type(other), "shown"), other)

    __radd__ = __add__


def _as_number(name: str) -> Callable[..., Any]:
    return lambda self, *others: getattr(self._as("numeric", 1 if name == "__index__" else 1.0), name)(
        *others
    )


for _name in "int float index round abs neg lt le gt ge sub rsub mul rmul truediv rtruediv floordiv".split():  # noqa: SIM905
    setattr(_Blank, f"__{_name}__", _as_number(f"__{_name}__"))


def _reporting_isinstance(value: object, kinds: Any) -> bool:
    # The JSON encoder asks of every value whether it is text.
    if type(value) is _Blank and not sys._getframe(1).f_globals.get("__name__", "").startswith("json"):
        for kind in kinds if type(kinds) is tuple else getattr(kinds, "__args__", (kinds,)):
            if kind in _KINDS:
                value._place.report("hint", _KINDS[kind])
    return _isinstance(value, kinds)


def _place_of(value: object) -> _Place | None:
    if _isinstance(value, (bytes, bytearray, str)):
        head: Any = value[:32]  # type: ignore[index]
        return _root(head if _isinstance(head, str) else head.decode("latin-1"))
    if type(value) is list and value and (item := _place_of(value[0])):
        return _Place(item.route, item.path[:-1], item.seen, item.file)
    return vars(value).get("_place") if _isinstance(value, _Object) else None


def _watch_pydantic(pydantic: Any) -> None:
    """Its validators are compiled and read past `_Object`, so they are asked for their schemas."""

    def wrap(owner: Any, name: str, schema_of: str) -> None:
        original = vars(owner).get(name)
        function = getattr(original, "__func__", original)

        def wrapper(model: Any, /, *args: Any, **fields: Any) -> Any:
            if name == "__init__":
                given = next((each for each, keys in _unpacked if keys and fields.keys() >= keys), None)
            else:
                given = args[0] if args else None
            if place := _place_of(given):
                _unpacked.clear()
                with suppress(Exception):  # Not every model has a schema.
                    place.report("schema", getattr(model, schema_of)())
            return function(model, *args, **fields)

        if original is not None:
            vars(wrapper).update(vars(function))
            setattr(owner, name, classmethod(wrapper) if _isinstance(original, classmethod) else wrapper)

    for name in ("__init__", "model_validate", "model_validate_json"):
        wrap(pydantic.BaseModel, name, "model_json_schema")
    for name in ("validate_python", "validate_json"):
        wrap(getattr(pydantic, "TypeAdapter", object), name, "json_schema")


def _root(text: str) -> _Place | None:
    mark = _MARK.match(text)
    if mark is None:
        return None
    place = _Place(
        int(mark[1].replace(" ", "0").replace("\t", "1"), 2),
        (),
        set(),
        f"/tmp/.reads-{os.getpid()}-{next(_files)}",
    )
    place.report("parsed")
    return place


def _hasten(module: Any) -> None:
    """A server that sleeps after a request is about to poll or retry. A loop of its own keeps its pace."""
    sleep = module.sleep

    def shortened(delay: Any) -> Any:
        global _has_asked
        if not (_has_asked and 0 < delay <= _LONGEST_WAIT_SECONDS):
            return delay
        _has_asked = False
        return delay / _HASTE

    async def in_a_task(delay: Any, *rest: Any, **named: Any) -> Any:
        return await sleep(shortened(delay), *rest, **named)

    # Like the built-in, a partial does not become a method where a class keeps it.
    module.sleep = partial(lambda delay: sleep(shortened(delay))) if module is time else in_a_task


def watch(json: Any) -> None:
    global _json
    _json, decode = json, json.JSONDecoder.decode
    watched: set[str] = set()

    def tracking_decode(self: Any, text: str, *args: Any, **options: Any) -> Any:
        global _has_asked
        value = decode(self, text, *args, **options)
        place = _root(text)
        _has_asked |= place is not None
        return _tracked(value, place) if place else value

    def on_event(event: str, _: object) -> None:
        """Waits for a connection, so that the start is not slowed."""
        global _has_asked
        if event == "socket.connect":
            _has_asked = True
            if "asyncio" in sys.modules and "asyncio" not in watched:
                watched.add("asyncio")
                _hasten(sys.modules["asyncio"])
            builtins.isinstance = _reporting_isinstance
            if "pydantic" in sys.modules and "pydantic" not in watched:
                watched.add("pydantic")
                _watch_pydantic(sys.modules["pydantic"])

    json.JSONDecoder.decode = tracking_decode
    _hasten(time)
    sys.addaudithook(on_event)
    open(f"/tmp/.reads-{os.getpid()}", "w").close()  # noqa: PTH123  # Says that the hook is loaded.
