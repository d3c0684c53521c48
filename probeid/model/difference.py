"""One place where a candidate departs from the bank."""

from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.model.upstream import CACHED, REPLY
from probeid.model.values import Json, JsonPath

Change: TypeAlias = Literal["changed", "added", "removed"]


class Difference(Struct, frozen=True):
    """One place where an observed value departs from the expected one."""

    path: JsonPath
    change: Change
    expected: Json = None
    observed: Json = None

    @property
    def is_bookkeeping(self) -> bool:
        """Which stored reply a request got follows from the request, and the server never sees its number."""
        return self.path[:1] == ("network",) and self.path[2:] in ((REPLY,), (CACHED,))


def plain_differences(expected: Json, observed: Json, path: JsonPath = ()) -> list[Difference]:
    """Every place where two values differ, with nothing masked."""
    if isinstance(expected, list) and isinstance(observed, list):
        expected, observed = dict(enumerate(expected)), dict(enumerate(observed))
    elif not (isinstance(expected, dict) and isinstance(observed, dict)):
        same = expected == observed and isinstance(expected, bool) == isinstance(observed, bool)
        return [] if same else [Difference(path, "changed", expected, observed)]
    found = []
    for key in expected | observed:
        if key not in observed:
            found.append(Difference((*path, key), "removed", expected[key]))
        elif key not in expected:
            found.append(Difference((*path, key), "added", None, observed[key]))
        else:
            found += plain_differences(expected[key], observed[key], (*path, key))
    return found
