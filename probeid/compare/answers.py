"""Compares an answer with the recorded one, allowing only what the masks allow."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from msgspec.msgpack import encode
from msgspec.structs import replace

from probeid.compare.effects import ambient_of, endpoint, essential, is_known, with_cache_state, without
from probeid.compare.matching import MISSES_EXPLAINED, matching, unmatched
from probeid.compare.shapes import fits, tokens, within
from probeid.model.calls import Observation
from probeid.model.difference import Difference
from probeid.model.masks import Kind, Mask, Span
from probeid.model.values import Json, JsonObject, JsonPath, stable_json

_ALWAYS_UNORDERED = (("network",), ("decoys",), ("programs",))


def differences(expected: Observation, masks: Sequence[Mask], observed: Observation) -> list[Difference]:
    """Empty for a match. Paths start at a channel of `Observation.tree()`."""
    return list(_departures(expected, masks, observed))


def differs(expected: Observation, masks: Sequence[Mask], observed: Observation) -> bool:
    """Whether there are `differences`. Only a masked answer, or side effects, need their tree walked."""
    if expected == observed:
        if _spelled_alike(expected, observed):
            return False
    elif expected.output != observed.output and not (masks and any(map(_covers_output, masks))):
        return True
    return next(_departures(expected, masks, observed), None) is not None


def _covers_output(mask: Mask) -> bool:
    return mask.path[:1] in ((), ("output",))


def _departures(expected: Observation, masks: Sequence[Mask], observed: Observation) -> Iterator[Difference]:
    if expected == observed and same(expected.tree(), observed.tree()):
        return
    ambient = ambient_of(masks)
    left, right = (
        without(essential(seen), ambient).tree() for seen in (expected, with_cache_state(expected, observed))
    )
    yield from Comparison(masks).walk((), left, right)
    yield from _misshapen_requests(masks, observed)


def _misshapen_requests(masks: Sequence[Mask], observed: Observation) -> Iterator[Difference]:
    for event in observed.network:
        shapes = (m for m in masks if m.kind == "request" and is_known(endpoint(event), (str(m.path[1]),)))
        found = [list(Comparison(m.masks).walk(("network", 0), m.values[0], event)) for m in shapes]
        yield from min(found, key=len, default=())


def same(left: Json, right: Json) -> bool:
    """Equality in which `true` is not `1`."""
    if left != right:
        return False
    return isinstance(left, str) or _spelled_alike(left, right) or stable_json(left) == stable_json(right)


def _spelled_alike(left: object, right: object) -> bool:
    """Quick, but false for keys in another order, and for a lone surrogate or a huge integer."""
    try:
        return encode(left) == encode(right)
    except (UnicodeEncodeError, OverflowError):
        return False


def json_type(value: Json) -> str:
    names = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "null")


class Comparison:
    """Compares values under one step's masks."""

    def __init__(self, masks: Iterable[Mask]) -> None:
        self._masks: dict[JsonPath, dict[Kind, Mask]] = defaultdict(dict)
        for mask in masks:
            self._masks[mask.path][mask.kind] = mask
        self._with_noisy_keys = {path[:-1] for path, kinds in self._masks.items() if "key" in kinds}

    def matches(self, path: JsonPath, expected: Json, observed: Json) -> bool:
        return next(self.walk(path, expected, observed), None) is None

    def walk(self, path: JsonPath, expected: Json, observed: Json) -> Iterator[Difference]:
        here = self._at(path)
        if same(expected, observed) or any(_allows(mask, expected, observed) for mask in here.values()):
            return
        if isinstance(expected, dict) and isinstance(observed, dict):
            yield from self._maps(path, expected, observed)
        elif isinstance(expected, list) and isinstance(observed, list):
            yield from self._lists(path, expected, observed)
        elif not (
            isinstance(expected, str) and isinstance(observed, str) and _reads(here, expected, observed)
        ):
            yield Difference(path, "changed", expected, observed)

    def _at(self, path: JsonPath) -> dict[Kind, Mask]:
        return self._masks.get(path, {})

    def _maps(self, path: JsonPath, expected: JsonObject, observed: JsonObject) -> Iterator[Difference]:
        if expected.keys() == observed.keys() and path not in self._with_noisy_keys:  # Nothing to pair.
            for key, value in expected.items():
                if not same(value, observed[key]):
                    yield from self.walk((*path, key), value, observed[key])
            return
        renamed = [key for key in expected if "key" in self._at((*path, key))]
        fixed = {key: value for key, value in expected.items() if "key" not in self._at((*path, key))}
        new = [key for key in observed if key not in fixed]

        def named_alike(left: int, right: int) -> bool:
            return fits(renamed[left], self._at((*path, renamed[left]))["key"].spans, new[right])

        def alike(left: int, right: int) -> bool:
            key, value = renamed[left], observed[new[right]]
            return named_alike(left, right) and self.matches((*path, key), expected[key], value)

        matched = matching(len(renamed), len(new), alike)
        matched = matching(len(renamed), len(new), named_alike, matched)  # To say what differs in the rest.
        pairs = {key: key for key in fixed if key in observed}
        pairs |= {renamed[left]: new[right] for left, right in matched.items()}
        for key, value in expected.items():
            if key in pairs:
                yield from self.walk((*path, key), value, observed[pairs[key]])
            elif not self._at((*path, key)).keys() & {"optional", "ignore"}:
                yield Difference((*path, key), "removed", value)
        taken = set(pairs.values())
        for key in new:
            if key not in taken:
                yield from self._added((*path, key), observed[key])

    def _added(self, path: JsonPath, observed: Json) -> Iterator[Difference]:
        here = self._at(path)
        if "optional" in here and here["optional"].values:
            yield from self.walk(path, here["optional"].values[0], observed)
        elif "ignore" not in here:
            yield Difference(path, "added", None, observed)

    def _lists(self, path: JsonPath, expected: list[Json], observed: list[Json]) -> Iterator[Difference]:
        def alike(left: int, right: int) -> bool:
            return self.matches((*path, left), expected[left], observed[right])

        here = self._at(path)
        left, right = list(range(len(expected))), list(range(len(observed)))
        if "repeated" in here:
            if len(observed) < (here["repeated"].amount or 0):
                yield Difference(path, "changed", expected, observed)
                return
            recorded = set(map(stable_json, expected))
            new = [at for at in right if stable_json(observed[at]) not in recorded]
            # A request may be retried, but not left out.
            needed = left if path == ("network",) else []
            left, right = (
                [model for model in needed if not any(alike(model, at) for at in right)],
                [at for at in new if not any(alike(model, at) for model in left)],
            )
        elif "unordered" in here or path in _ALWAYS_UNORDERED:
            left, right = unmatched(expected, observed, alike)
        if path == ("network",):
            pairs = self._by_destination(expected, observed, left, right)
        else:
            pairs = dict(zip(left, right, strict=False))
        for model in left:
            if model in pairs:
                yield from self.walk((*path, model), expected[model], observed[pairs[model]])
            elif "ignore" not in self._at((*path, model)):
                yield Difference((*path, model), "removed", expected[model])
        for at in sorted({*right} - {*pairs.values()}):
            yield Difference((*path, at), "added", None, observed[at])

    def _by_destination(
        self, expected: list[Json], observed: list[Json], left: list[int], right: list[int]
    ) -> dict[int, int]:
        """Pairs the events that differ, so that a request to a new host is not taken for a changed one."""
        waiting = defaultdict(list)
        for at in reversed(right):
            waiting[endpoint(observed[at])].append(at)
        pairs = {model: found.pop() for model in left if (found := waiting[endpoint(expected[model])])}
        models = [model for model in left if model not in pairs]
        rest = sorted(at for found in waiting.values() for at in found)

        def same_host(model: int, at: int) -> bool:
            before, now = expected[models[model]].get("host"), observed[rest[at]].get("host")
            place = ("network", models[model])
            return "ignore" in self._at(place) or self.matches((*place, "host"), before, now)

        moved = matching(len(models), len(rest), same_host, most_misses=MISSES_EXPLAINED)
        return pairs | {models[model]: rest[at] for model, at in moved.items()}


def _allows(mask: Mask, expected: Json, observed: Json) -> bool:
    match mask.kind:
        case "number" if json_type(observed) == "number":
            return mask.amount is None or within(expected, mask.amount, observed)
        case "choice":
            return any(same(value, observed) for value in mask.values)
        case "any":
            return json_type(observed) in mask.values
    return mask.kind == "ignore"


def _reads(masks: dict[Kind, Mask], expected: str, observed: str) -> bool:
    spans = masks["text"].spans if "text" in masks else ()
    if fits(expected, spans, observed):
        return True
    if "shuffled" in masks and len(expected) == len(observed) and words(expected) == words(observed):
        return True
    if "unordered" not in masks or expected.count("\n") != observed.count("\n"):
        return False
    models, lines = expected.split("\n"), observed.split("\n")
    line_spans = _by_line(models, spans)
    return not unmatched(models, lines, lambda a, b: fits(models[a], line_spans[a], lines[b]))[0]


def words(text: str) -> Counter[str]:
    return Counter(token.text for token in tokens(text))


def _by_line(lines: Sequence[str], spans: Sequence[Span]) -> list[list[Span]]:
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    result: list[list[Span]] = [[] for _ in lines]
    for span in spans:
        line = bisect_right(starts, span.start) - 1
        if line < len(lines) and span.end < starts[line + 1]:
            result[line].append(replace(span, start=span.start - starts[line], end=span.end - starts[line]))
    return result
