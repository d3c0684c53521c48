"""Numbers within a schema's bounds: its edges, everyday values and unpredictable ones."""

import math
from collections.abc import Callable
from decimal import Decimal
from random import Random

from probeid import limits
from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.knowledge.slot import Slot
from probeid.model.values import JsonObject

_WAITS = frozenset({"duration", "delay", "sleep", "wait", "pause"})
_NAMED_RANGES = {
    **dict.fromkeys(("lat", "latitude"), (-90, 90)),
    **dict.fromkeys(("lon", "lng", "longitude"), (-180, 180)),
    **dict.fromkeys(("timestamp", "epoch", "unix"), (10**8, 16 * 10**8)),
    **dict.fromkeys(("percent", "percentage", "quality", "age"), (0, 100)),
    **dict.fromkeys(("probability", "ratio", "rate", "alpha", "threshold", "confidence", "opacity"), (0, 1)),
    **dict.fromkeys(("angle", "degree"), (0, 360)),
    "year": (1950, 2050),
    "month": (1, 12),
    "day": (1, 28),
    "hour": (0, 23),
    "minute": (0, 59),
    "port": (1024, 65535),
}
_RANGES: dict[str, Callable[[Random], float]] = {
    "few": lambda rng: rng.randint(1, 5),
    "dozens": lambda rng: rng.randint(2, 99),
    "zero": lambda rng: 0,
    "large": lambda rng: int(10 ** rng.uniform(2, 5)),
    "negative": lambda rng: -round(10 ** rng.uniform(0, 3), rng.randint(0, 3)),
    "fraction": lambda rng: round(rng.random(), rng.randint(1, 4)),
    "real": lambda rng: round(10 ** rng.uniform(0, 4), rng.randint(1, 5)),
    "tiny": lambda rng: round(rng.uniform(0.0001, 0.02), 5),
    "extreme": lambda rng: float(f"{rng.uniform(1, 9):.3f}e{rng.choice((-12, -7, 9, 12, 15))}"),
}
_INTEGER_PRIORS = {"few": 3, "dozens": 2, "zero": 0.3, "large": 0.6, "negative": 0.3}
_REAL_PRIORS = _INTEGER_PRIORS | {"few": 1.2, "negative": 1}
_REAL_PRIORS |= {"fraction": 1, "real": 3, "tiny": 0.2, "extreme": 0.2}
_BOUND_PRIORS = {"narrow": 4, "wide": 0.3, "edge": 1, "named": 15}
_NARROW_RANGE = 10_000
_WAIT_PRIORS = {"tiny": 8, "zero": 0.5}
_LONG_WAIT_DIVISOR = 300


def is_wait(slot: Slot) -> bool:
    """Whether the tool may sleep for as long as this number says."""
    return slot.types in (["number"], ["integer"]) and not _WAITS.isdisjoint(slot.words)


def priors(slot: Slot) -> dict[str, float]:
    low, high = _bounds(slot.schema)
    found = dict(_INTEGER_PRIORS if slot.types == ["integer"] else _REAL_PRIORS)
    if is_wait(slot):
        return {name: prior / _LONG_WAIT_DIVISOR for name, prior in found.items()} | _WAIT_PRIORS
    if high - low < limits.PROBE_INTEGER:
        found["within"] = _BOUND_PRIORS["narrow" if high - low <= _NARROW_RANGE else "wide"]
    if low > -limits.PROBE_INTEGER or high < limits.PROBE_INTEGER:
        found["edge"] = _BOUND_PRIORS["edge"]
    if not slot.words.isdisjoint(_NAMED_RANGES):
        found["named"] = _BOUND_PRIORS["named"]
    return found


def make(ctx: ValueContext, source: str) -> float:
    rng, schema = ctx.rng, ctx.slot.schema
    low, high = _bounds(schema)
    if source == "edge":
        number = rng.choice([edge for edge in (low, high) if abs(edge) < limits.PROBE_INTEGER] or [low])
    elif source == "within":
        number = round(rng.uniform(low, high), rng.randint(0, 4))
    elif source == "named":
        number = round(rng.uniform(*_NAMED_RANGES[min(ctx.slot.words & _NAMED_RANGES.keys())]), 3)
    else:
        number = _RANGES[source](rng)
    if not low <= number <= high:
        number = min(low + abs(number), high) if number < low else max(high - abs(number), low)
    return _on_grid(number, ctx.slot, low, high)


def _bounds(schema: JsonObject) -> tuple[float, float]:
    most = limits.PROBE_INTEGER
    low = max(schema.get("minimum", -most), schema.get("exclusiveMinimum", -most), -most)
    high = min(schema.get("maximum", most), schema.get("exclusiveMaximum", most), most)
    margin = min(0.001, abs(high - low) / 4)
    if low == schema.get("exclusiveMinimum"):
        low = max(low + margin, math.nextafter(low, math.inf))
    if high == schema.get("exclusiveMaximum"):
        high = min(high - margin, math.nextafter(high, -math.inf))
    return low, high


def _on_grid(number: float, slot: Slot, low: float, high: float) -> float:
    step = Decimal(str(abs(slot.schema.get("multipleOf", 0))))
    if slot.types == ["integer"]:
        step = Decimal(step.as_integer_ratio()[0] or 1)
    if step:
        first, last = math.ceil(Decimal(str(low)) / step), math.floor(Decimal(str(high)) / step)
        number = float(step * min(max(round(Decimal(str(number)) / step), first), last))
    return int(number) if number == int(number) and abs(number) <= limits.PROBE_INTEGER else number
