"""Typed values to and from JSON, keeping whatever a server may have said."""

import json
from collections.abc import Hashable
from functools import cache
from typing import Any, TypeVar, cast

import msgspec

T = TypeVar("T")


class DecodeError(ValueError):
    """Data of the wrong form. The message quotes nothing of it; `detail` says what is wrong, and may."""

    def __init__(self, detail: str) -> None:
        super().__init__("not JSON of the expected form")
        self.detail = detail


def encode(value: object) -> bytes:
    """One line of ASCII. msgspec's own encoder would turn NaN into null and refuse a lone surrogate."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def decode(data: bytes | memoryview, kind: type[T]) -> T:
    """Raises `DecodeError` if the data is not a `kind`."""
    try:
        try:
            return cast(T, _decoder(cast(Hashable, kind)).decode(data))
        except msgspec.DecodeError:
            return msgspec.convert(json.loads(bytes(data)), kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise DecodeError(str(error)) from None


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    """To work out how a union or a tuple is read takes longer than to read a small one."""
    return msgspec.json.Decoder(kind)
