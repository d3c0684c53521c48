"""Where a tool's evidence goes on a chart whose top edge accepts and whose bottom edge refuses."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from probeid.model.report import TracePoint

LEFT, RIGHT, TOP, BOTTOM = 52, 292, 10, 110
_MIDDLE = (TOP + BOTTOM) / 2
_MOST_POINTS = RIGHT - LEFT


class Plot(NamedTuple):
    """The two lines of a tool's chart."""

    entries: int
    toward_accept: str  # The points of an SVG polyline.
    toward_refuse: str


def plot(trace: Sequence[TracePoint]) -> Plot | None:
    if not trace:
        return None
    entries = max(1, trace[-1].entries)
    points = [TracePoint(0, 0, 0), *trace[: -1 : math.ceil(len(trace) / _MOST_POINTS)], trace[-1]]

    def position(drawn: int, share: float, limit: int) -> str:
        share = min(share, 1.0) if share > 0 else 0.0
        return f"{LEFT + (RIGHT - LEFT) * drawn / entries:.1f},{_MIDDLE + (limit - _MIDDLE) * share:.1f}"

    return Plot(
        entries,
        " ".join(position(point.entries, point.toward_accept, TOP) for point in points),
        " ".join(position(point.entries, point.toward_refuse, BOTTOM) for point in points),
    )
