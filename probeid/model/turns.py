"""Lets groups take turns, so that work which is cut short leaves none of them out."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")


def in_turns(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    return (one for turn in zip_longest(*groups) for one in turn if one is not None)
