"""Works out which part of a replay corresponds to which part of the recording."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from probeid.compare.shapes import outline, tokens
from probeid.limits import PAIRED_ITEMS
from probeid.model.values import Json, JsonObject, leaves, stable_json

_RIVALS_PER_FEATURE = 16


def features(value: Json) -> set[object]:
    found: set[object] = set()
    for path, leaf in leaves(value):
        found.add((path, stable_json(leaf)))
        if isinstance(leaf, str):
            found.add((path, outline(leaf)))
            found.update((path, token.text) for token in tokens(leaf[:400]) if token.text.isalnum())
    return found


def reordered(recorded: Sequence[Json], items: Sequence[Json]) -> list[Json] | None:
    """`items` in the recorded order, or None if their order is not what differs."""
    if len(recorded) != len(items) or len(items) < 2:
        return None
    ours, theirs = list(map(stable_json, recorded)), list(map(stable_json, items))
    if Counter(ours) == Counter(theirs):
        return None if ours == theirs else list(recorded)
    moved = [at for at in range(len(ours)) if ours[at] != theirs[at]]
    if not 2 <= len(moved) <= PAIRED_ITEMS:
        return None
    left, right = [features(recorded[at]) for at in moved], [features(items[at]) for at in moved]
    pairs = _likeliest(left, right)
    in_place = sum(len(a & b) for a, b in zip(left, right, strict=True))
    gain = sum(len(left[a] & right[b]) for a, b in pairs.items()) - in_place
    # Random numbers also fit better in some other order, but not every one of them.
    displaced = [(a, b) for a, b in pairs.items() if a != b]
    if gain <= 0 or any(len(left[a] & right[b]) <= len(left[a] & right[a]) for a, b in displaced):
        return None
    result = list(items)
    for a, b in pairs.items():
        result[moved[a]] = items[moved[b]]
    return result


def renamed_keys(recorded: JsonObject, sample: JsonObject) -> dict[str, str]:
    """For each recorded key that the sample seems to hold under another name, that name."""
    gone, new = [key for key in recorded if key not in sample], [key for key in sample if key not in recorded]
    if len(gone) != len(new) or len(gone) > PAIRED_ITEMS:
        return {}
    left = [features([key, recorded[key]]) for key in gone]
    right = [features([key, sample[key]]) for key in new]
    return {gone[a]: new[b] for a, b in _likeliest(left, right).items()}


def nearest(models: Sequence[Json], items: Iterable[Json]) -> Iterator[int]:
    """For each item, the model that it is most like. A common feature puts forward only its first few."""
    known = list(map(features, models))
    holders: dict[object, list[int]] = defaultdict(list)
    for at, model in enumerate(known):
        for feature in model:
            holders[feature].append(at)
    for found in map(features, items):
        rivals = {0, *(at for feature in found for at in holders.get(feature, ())[:_RIVALS_PER_FEATURE])}
        yield min((-len(known[at] & found), at) for at in rivals)[1]


def _likeliest(left: Sequence[set[object]], right: Sequence[set[object]]) -> dict[int, int]:
    ranked = sorted(
        (-len(ours & theirs), a != b, a, b) for a, ours in enumerate(left) for b, theirs in enumerate(right)
    )
    pairs: dict[int, int] = {}
    taken = set()
    for _, _, a, b in ranked:
        if a not in pairs and b not in taken:
            pairs[a] = b
            taken.add(b)
    return pairs
