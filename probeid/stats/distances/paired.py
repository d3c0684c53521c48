"""Distances between two answers to one probe, from 0 to 1, and the paper's canonical form."""

import math

from msgspec.structs import replace

from probeid.model.calls import Observation
from probeid.model.values import Json

PAPER_VOLATILE_NAMES = frozenset(
    {"timestamp", "request_id", "requestid", "id", "trace_id", "traceid"}
    | {"cursor", "created_at", "updated_at", "nonce", "etag", "date"}
)
PAPER_DECIMALS = 6


def structural(a: Observation, b: Observation) -> float:
    """The share of the answer that differs. A channel that differs wholly makes it 1."""
    other = b.tree()
    return 1.0 - math.prod(1.0 - _between(value, other[channel]) for channel, value in a.tree().items())


def equality(a: Observation, b: Observation) -> float:
    return float(_between(a.tree(), b.tree()) > 0)


def paper_form(observation: Observation) -> Observation:
    """Drops fields with volatile-sounding names and rounds floats. This hides drift in those fields."""
    files = {path: _simplified(content) for path, content in observation.files.items()}
    return replace(observation, output=_simplified(observation.output), files=files)


def _between(a: Json, b: Json) -> float:
    if isinstance(a, dict) and isinstance(b, dict):
        parts = [_between(value, b[key]) for key, value in a.items() if key in b]
        size = len(a) + len(b) - len(parts)
    elif isinstance(a, list) and isinstance(b, list):
        parts = list(map(_between, a, b))
        size = max(len(a), len(b))
    else:
        return float(not _same_scalar(a, b))
    return (size - len(parts) + sum(parts)) / size if size else 0.0


def _same_scalar(a: Json, b: Json) -> bool:
    if isinstance(a, bool) != isinstance(b, bool):
        return False
    return a == b or all(isinstance(value, float) and math.isnan(value) for value in (a, b))


def _simplified(value: Json) -> Json:
    if isinstance(value, dict):
        return {
            key: _simplified(child) for key, child in value.items() if key.lower() not in PAPER_VOLATILE_NAMES
        }
    if isinstance(value, list):
        return [_simplified(child) for child in value]
    if isinstance(value, float):
        rounded = round(value, PAPER_DECIMALS)
        return int(rounded) if rounded.is_integer() else rounded
    return value
