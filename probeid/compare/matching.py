"""Pairs recorded items with observed ones, where masks let an item stand for several."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import TypeAlias

from probeid.model.values import Json, stable_json

Alike: TypeAlias = Callable[[int, int], bool]  # By index on each side.

# One item without a partner settles that the lists differ. A few more make for a better explanation.
MISSES_EXPLAINED = 20


def unmatched(
    expected: Sequence[Json], observed: Sequence[Json], alike: Alike
) -> tuple[list[int], list[int]]:
    """The indexes left over on each side once items are paired in any order."""
    places = defaultdict(list)
    for at, item in enumerate(observed):
        places[stable_json(item)].append(at)
    equal = {model: same.pop() for model, item in enumerate(expected) if (same := places[stable_json(item)])}
    pairs = matching(len(expected), len(observed), alike, equal, most_misses=MISSES_EXPLAINED)
    taken = set(pairs.values())
    return (
        [model for model in range(len(expected)) if model not in pairs],
        [at for at in range(len(observed)) if at not in taken],
    )


def matching(
    lefts: int, rights: int, alike: Alike, start: dict[int, int] | None = None, most_misses: int | None = None
) -> dict[int, int]:
    """A largest pairing, unless `most_misses` lefts go without.

    A greedy one would fail where a masked item takes a fixed item's partner.
    """
    pairs = dict(start or {})
    owners = {right: left for left, right in pairs.items()}
    free = dict.fromkeys(right for right in range(rights) if right not in owners)
    misses = 0
    for first in (left for left in range(lefts) if left not in pairs):
        if not free or misses == most_misses:
            break
        end, came_from = _path_to_a_free_right(first, free, owners, alike)
        misses += end is None
        if end is not None:
            del free[end]
        while end is not None:
            left = owners[end] = came_from[end]
            pairs[left], end = end, pairs.get(left)
    return pairs


def _path_to_a_free_right(
    first: int, free: Collection[int], owners: Mapping[int, int], alike: Alike
) -> tuple[int | None, dict[int, int]]:
    """Its end, if there is one, and the left from which each right was reached."""
    came_from: dict[int, int] = {}
    queue = [first]
    while queue:
        left = queue.pop()
        for right in chain(free, owners):
            if right not in came_from and alike(left, right):
                came_from[right] = left
                if right in free:
                    return right, came_from
                queue.append(owners[right])
    return None, came_from
