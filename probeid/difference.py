"""One place where a candidate departs from the bank."""

from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.values import Json, JsonPath

Change: TypeAlias = Literal["changed", "added", "removed"]


class Difference(Struct, frozen=True):
    path: JsonPath
    change: Change
    expected: Json = None
    observed: Json = None
