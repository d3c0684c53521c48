"""Collects outcomes, and gives each figure a bootstrap interval over tools."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec import Struct

from benchmarks.paper.cases import Case
from benchmarks.paper.squatters import TRUSTED

RESAMPLES = 2_000


class Figure(Struct, frozen=True):
    setting: str
    method: str
    measure: str
    mean: float
    low: float  # 95%. Runs of one tool are alike, so whole tools are resampled.
    high: float
    most: float
    runs: int
    tools: int


class Tally:
    def __init__(self) -> None:
        self._values: dict[tuple[str, str, str], dict[str, list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def add(self, case: Case, setting: str, method: str, measure: str, value: float) -> None:
        self._values[setting, method, measure][case.name].append(float(value))

    def choices(self, case: Case, setting: str, chosen: Mapping[str, str | None]) -> None:
        """A tie under strict choice counts as an abstention, and so as a miss."""
        for method, name in chosen.items():
            self.add(case, setting, method, "hit", name == TRUSTED)
            self.add(case, setting, method, "abstained", name is None)
            self.add(case, setting, method, "wrong", name not in (TRUSTED, None))

    def keeps(self, case: Case, setting: str, reasons: Mapping[str, bool]) -> bool:
        """Counts the case under the first reason that applies for leaving it out."""
        first = next((reason for reason, applies in reasons.items() if applies), None)
        for reason in reasons:
            self.add(case, setting, reason, "left out", reason == first)
        return first is None

    def encode(self) -> bytes:
        return msgspec.json.encode(list(self._values.items()))

    def extend(self, encoded: bytes) -> None:
        for key, tools in msgspec.json.decode(encoded):
            self._values[tuple(key)].update(tools)

    def figures(self) -> list[Figure]:
        return [_figure(key, list(tools.values())) for key, tools in self._values.items()]


def _figure(key: tuple[str, str, str], tools: list[list[float]]) -> Figure:
    # One or two tools cannot be resampled. The interval is then over the draws from their banks.
    groups = tools if len(tools) > 2 else [[value] for values in tools for value in values]
    sums, sizes = np.array([sum(g) for g in groups]), np.array([len(g) for g in groups])
    picks = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    low, high = np.quantile(sums[picks].sum(axis=1) / sizes[picks].sum(axis=1), [0.025, 0.975])
    mean, most = float(sums.sum() / sizes.sum()), max(map(max, groups))
    return Figure(*key, mean, float(low), float(high), most, int(sizes.sum()), len(tools))
