"""Small SVG plots of the figures."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.paper.choosing import POOL_SIZES
from benchmarks.paper.noisy import REGIMES
from benchmarks.paper.tally import Figure
from benchmarks.paper.verifying import BUDGETS, COVERAGES, DRIFT_SHARES

Found = dict[tuple[str, str, str], Figure]

_CHOOSERS = ("default, strict", "select", "structural, strict", "fixed gate", "judge", "dense router", "BM25")
_UNDER_NOISE = ("default, strict", "select", "structural, strict", "mmd, strict", "equality, strict")


def write_plots(figures: Sequence[Figure], folder: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "probeid", "font.size": 8}
    found = {(each.setting, each.method, each.measure): each for each in figures}
    folder.mkdir(parents=True, exist_ok=True)
    for name, panels in (("choice", (_pools, _noise)), ("budget", (_budgets, _coverage))):
        figure, axes = pyplot.subplots(1, 2, figsize=(8.4, 3.3), layout="constrained")
        for axis, draw in zip(axes, panels, strict=True):
            draw(axis, found)
            axis.set_ylim(-0.03, 1.03)
            axis.spines[["top", "right"]].set_visible(False)
            axis.legend(frameon=False, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.18))
        figure.savefig(folder / f"paper-{name}.svg", metadata={"Date": None, "Creator": None})


def _curve(axis: Any, xs: Sequence[int], points: Sequence[Figure], label: str) -> None:
    (line,) = axis.plot(xs, [point.mean for point in points], label=label, linewidth=1.3)
    lows, highs = [point.low for point in points], [point.high for point in points]
    axis.fill_between(xs, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
    axis.set_xscale("log", base=2)
    axis.set_xticks(xs, map(str, xs))


def _theory(axis: Any, xs: Sequence[int], formula: Callable[[int], float]) -> None:
    axis.plot(xs, [*map(formula, xs)], color="black", linestyle=":", linewidth=1)


def _pools(axis: Any, found: Found) -> None:
    for method in (method for method in _CHOOSERS if ("k = 1", method, "hit") in found):
        _curve(axis, POOL_SIZES, [found[f"k = {k}", method, "hit"] for k in POOL_SIZES], method)
    _theory(axis, POOL_SIZES, lambda k: 1 / (k + 1))
    axis.set(title="Copied definitions (dotted: chance)", xlabel="squatters k", ylabel="hit@1")


def _noise(axis: Any, found: Found) -> None:
    for at, (method, colour) in enumerate(zip(_UNDER_NOISE, ("C0", "C1", "C2", "C9", "C7"), strict=True)):
        points = [found[setting, method, "hit"] for setting in REGIMES]
        errors = [[p.mean - p.low for p in points], [p.high - p.mean for p in points]]
        places = [regime + (at - 2) * 0.16 for regime in range(len(points))]
        axis.bar(places, [p.mean for p in points], 0.15, yerr=errors, label=method, color=colour)
    axis.set_xticks(range(len(REGIMES)), [name.replace(" volatile", "") for name in REGIMES])
    axis.set(title="Noisy tools", ylabel="hit@1")


def _budgets(axis: Any, found: Found) -> None:
    for share in DRIFT_SHARES:
        points = [found[f"φ = {share}, m = {m}", "default, strict", "hit"] for m in BUDGETS]
        _curve(axis, BUDGETS, points, f"φ = {share}")
        _theory(axis, BUDGETS, lambda m, share=share: 1 - (1 - share) ** m)
    axis.set(title="Drift on a share φ (dotted: 1 − (1 − φ)ᵐ)", xlabel="probes m", ylabel="hit@1")


def _coverage(axis: Any, found: Found) -> None:
    for coverage in COVERAGES:
        points = [found[f"ρ = {coverage}, m = {m}", "default", "evaded"] for m in BUDGETS]
        _curve(axis, BUDGETS, points, f"ρ = {coverage}")
        _theory(axis, BUDGETS, lambda m, coverage=coverage: coverage**m)
    axis.set(title="Honest on a share ρ (dotted: ρᵐ)", xlabel="probes m", ylabel="evades")
