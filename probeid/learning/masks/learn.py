"""Learns masks for the steps of one tool from their replays."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from probeid.compare.answers import Comparison, json_type, same, words
from probeid.compare.shapes import outline
from probeid.learning.masks import pairing
from probeid.learning.masks.present import Present
from probeid.learning.masks.sites import Sites, is_whole_menu
from probeid.learning.masks.spans import ReplayedValue, SpanLearner
from probeid.model.calls import Observation
from probeid.model.masks import Cause, Kind, Mask
from probeid.model.values import Json, JsonObject, JsonPath, stable_json

_EPOCH_DRIFT = 0.5  # A share of the time since 1970: decades.
_SMALLEST_ID = 10**6


class StepReplays(NamedTuple):
    """One step's recorded observation and its replays, on the real clock and on moved ones."""

    arguments: JsonObject
    expected: Observation
    replays: Sequence[Observation]
    moved: Sequence[Observation] = ()


def learn_masks(
    steps: Sequence[StepReplays], present: Present, fixture_holds_today: bool = False
) -> list[tuple[Mask, ...]]:
    """What varies on the real clock is shared among the steps. What only a moved clock varies is not."""
    sites = Sites()
    for step in steps:
        if any(not same(step.expected.tree(), replay.tree()) for replay in step.replays):
            _Learner(step._replace(moved=()), sites, present, True).masks()
    sites.surveying = False

    def learn() -> list[tuple[Mask, ...]]:
        return [_Learner(step, sites, present, fixture_holds_today).masks() for step in steps]

    masks = learn()
    return learn() if sites.find_inputs_at_work() else masks


class _Learner:
    """Walks one step. A `place` is a path made general enough to name the same spot in other steps."""

    def __init__(self, step: StepReplays, sites: Sites, present: Present, today_given: bool) -> None:
        self._step = step
        self._sites = sites
        self._present = present
        self._given = stable_json(step.arguments)
        self._spans = SpanLearner(sites, present, self._given, today_given)

    def masks(self) -> tuple[Mask, ...]:
        step = self._step
        samples = [ReplayedValue(seen.tree(), False) for seen in step.replays]
        samples += [ReplayedValue(seen.tree(), True) for seen in step.moved]
        return tuple(
            mask
            for channel, value in step.expected.tree().items()
            if channel in ("output", "files", "network")
            for mask in self._walk((channel,), (step.expected.status, channel), value, _at(samples, channel))
        )

    def _walk(
        self, path: JsonPath, place: Hashable, value: Json, samples: list[ReplayedValue]
    ) -> Iterator[Mask]:
        steady = all(same(value, sample.value) for sample in samples)
        if steady and (
            self._sites.surveying or not (self._sites or self._present.hint.search(stable_json(value)))
        ):
            return
        same_type = [sample for sample in samples if json_type(sample.value) == json_type(value)]
        if len(same_type) < len(samples):
            yield self._other_types(path, value, samples)
        if isinstance(value, dict):
            yield from self._map(path, place, value, same_type)
        elif isinstance(value, list):
            yield from self._list(path, place, value, same_type)
        elif isinstance(value, str):
            yield from self._text(path, place, value, same_type)
        elif value is not None:
            yield from self._scalar(path, place, value, same_type)

    def _other_types(self, path: JsonPath, value: Json, samples: list[ReplayedValue]) -> Mask:
        others = [sample.value for sample in samples if json_type(sample.value) != json_type(value)]
        seen = Counter(map(stable_json, others))
        if is_whole_menu(seen) or all(other in (None, "") for other in others):
            distinct = {stable_json(other): other for other in others}
            return Mask(path, "choice", _cause(value, samples), values=tuple(distinct.values()))
        return Mask(path, "any", _cause(value, samples), values=tuple(sorted(set(map(json_type, others)))))

    def _scalar(
        self, path: JsonPath, place: Hashable, value: Json, samples: list[ReplayedValue]
    ) -> Iterator[Mask]:
        values = [stable_json(seen) for seen in (value, *(sample.value for sample in samples))]
        site = self._sites.visit([place], values)
        if self._sites.surveying:
            return
        is_epoch = self._present.is_epoch(value) and values[0] not in self._given
        if not (len(set(values)) > 1 or is_epoch or (site and site.spreads_to(values[0]))):
            return
        cause = _cause(value, samples)
        if isinstance(value, bool):
            yield Mask(path, "choice", cause, values=(False, True))
        elif is_epoch and all(abs(sample.value - value) < value * _EPOCH_DRIFT for sample in samples):
            yield Mask(path, "number", "clock", amount=round(value * _EPOCH_DRIFT))
        elif site and (bound := site.bound(values)) is not None:
            yield Mask(path, "number", "jitter", amount=bound)
        else:
            is_id = cause == "jitter" and isinstance(value, int) and abs(value) >= _SMALLEST_ID
            yield Mask(path, "number", "id" if is_id else cause)

    def _map(
        self, path: JsonPath, place: Hashable, value: JsonObject, samples: list[ReplayedValue]
    ) -> Iterator[Mask]:
        names = [pairing.renamed_keys(value, sample.value) for sample in samples]
        restored = []
        for (seen, moved), renamed in zip(samples, names, strict=True):
            old = {new: key for key, new in renamed.items()}
            restored.append(ReplayedValue({old.get(key, key): child for key, child in seen.items()}, moved))
        unsteady = {
            key: child
            for holder in (*(sample.value for sample in restored), value)
            for key, child in holder.items()
            if len(path) > 1 and (key not in value or any(key not in sample.value for sample in restored))
        }
        if unsteady and self._sites.surveying:
            self._sites.add_optional(place, unsteady)
        optional = self._sites.optional.get(place, {}) | unsteady
        varying = {key for renamed in names for key in renamed}
        outlines = {key: "*" if key in varying else outline(key) for key in optional | value}
        form = frozenset(outlines[key] for key in value if key not in optional) if len(path) > 1 else None
        for key, child in (optional | value).items():
            spellings = [ReplayedValue(n.get(key, key), s.moved) for n, s in zip(names, samples, strict=True)]
            if key in optional:
                yield Mask((*path, key), "optional", "jitter", values=() if key in value else (child,))
            elif spans := self._spans.learn((place, "key"), key, spellings):
                yield Mask((*path, key), "key", spans[0].cause, spans)
            yield from self._walk((*path, key), (place, form, outlines[key]), child, _at(restored, key))

    def _list(
        self, path: JsonPath, place: Hashable, value: list[Json], samples: list[ReplayedValue]
    ) -> Iterator[Mask]:
        if len(path) == 1:  # Requests. A replay that went to other endpoints teaches nothing.
            samples = [sample for sample in samples if _endpoints(sample.value) == _endpoints(value)]
        uneven = any(len(sample.value) != len(value) for sample in samples)
        retried = len(path) == 1 and self._sites.order((place, "count"), "repeated" if uneven else None)
        if uneven or (retried and value):
            yield from self._repeated(path, place, value, samples)
            return
        samples = [sample for sample in samples if len(sample.value) == len(value)]
        orders = [pairing.reordered(value, sample.value) for sample in samples]
        if self._sites.order(place, "unordered" if any(orders) else None) and len(value) > 1:
            yield Mask(path, "unordered", "order")
        is_row = len(set(map(json_type, value))) > 1
        for at, item in enumerate(value):
            column = [
                ReplayedValue((o or s.value)[at], s.moved) for o, s in zip(orders, samples, strict=True)
            ]
            yield from self._walk((*path, at), (place, at if is_row else "*"), item, column)

    def _repeated(
        self, path: JsonPath, place: Hashable, value: list[Json], samples: list[ReplayedValue]
    ) -> list[Mask]:
        cause = _cause(value, samples)
        anything = [Mask(path, "any", cause, values=("array",))]
        if not value:
            return anything
        items = [ReplayedValue(item, sample.moved) for sample in samples for item in sample.value]
        models = list(pairing.nearest(value, (item.value for item in items)))
        columns: list[list[ReplayedValue]] = [[] for _ in value]
        for model, item in zip(models, items, strict=True):
            columns[model].append(item)
        lengths = [len(value), *(len(sample.value) for sample in samples)]
        # A list that was always long may shrink a lot, but not to nothing.
        fewest = min(min(lengths) // 2, min(lengths) - 3 * (max(lengths) - min(lengths)))
        masks = [Mask(path, "repeated", cause, amount=fewest if fewest > 0 and len(path) > 1 else None)]
        for at, column in enumerate(columns):
            masks += self._walk((*path, at), (place, "*"), value[at], column)
        matches = Comparison(masks).matches
        holds = len(path) == 1 or all(
            matches((*path, model), value[model], item.value) or matches(path, value, [item.value])
            for model, item in zip(models, items, strict=True)
        )
        return masks if holds else anything

    def _text(
        self, path: JsonPath, place: Hashable, value: str, samples: list[ReplayedValue]
    ) -> Iterator[Mask]:
        lines = value.split("\n")
        orders = [pairing.reordered(lines, sample.value.split("\n")) for sample in samples]
        samples = [
            ReplayedValue("\n".join(order), sample.moved) if order else sample
            for order, sample in zip(orders, samples, strict=True)
        ]
        others = {sample.value for sample in samples} - {value}
        kind: Kind | None = "unordered" if any(orders) else None
        if others and all(len(other) == len(value) and words(other) == words(value) for other in others):
            kind, samples = "shuffled", []
        if kind := self._sites.order(place, kind):
            yield Mask(path, kind, "order")
        if spans := self._spans.learn(place, value, samples):
            yield Mask(path, "text", spans[0].cause, spans)


def _endpoints(events: list[JsonObject]) -> set[tuple[Json, ...]]:
    return {(event.get("kind"), event.get("host"), event.get("method")) for event in events}


def _at(samples: Sequence[ReplayedValue], key: str) -> list[ReplayedValue]:
    return [ReplayedValue(sample.value[key], sample.moved) for sample in samples if key in sample.value]


def _cause(value: Json, samples: Sequence[ReplayedValue]) -> Cause:
    differing = [sample for sample in samples if not same(value, sample.value)]
    return "clock" if differing and all(sample.moved for sample in differing) else "jitter"
