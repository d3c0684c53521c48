"""Typed values to and from JSON, keeping whatever a server may have said."""

import json
from typing import TypeVar

import msgspec

T = TypeVar("T")


def encode(value: object) -> bytes:
    """One line of ASCII. msgspec's own encoder would turn NaN into null and refuse a lone surrogate."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def decode(data: bytes, kind: type[T]) -> T:
    """Raises `ValueError` if the data is not a `kind`. Its message quotes nothing of the data."""
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.DecodeError:
            return msgspec.convert(json.loads(data), kind)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise ValueError("not JSON of the expected form") from None
