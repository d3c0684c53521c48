"""Runs the experiments, prints every figure, and writes them and their plots to .cache/results/."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import msgspec

from benchmarks.corpus import SERVERS
from benchmarks.paper import CACHE, choosing, live, responses, verifying
from benchmarks.paper.cases import Case
from benchmarks.paper.models import Models
from benchmarks.paper.plots import write_plots
from benchmarks.paper.tally import Figure, Tally

RESULTS = CACHE.parent / "results" / "paper"
EXPERIMENTS = ("pools", "noise", "aware", "rivals", "budgets", "calls", "live", "edge", "updates", "large")


@click.command()
@click.argument("experiments", nargs=-1, type=click.Choice(EXPERIMENTS))
@click.option("--server", "servers", multiple=True, type=click.Choice(list(SERVERS)), help="Default: all.")
@click.option("--models/--no-models", "use_models", default=True, help="The dense router and the judge.")
@click.option("--plots", type=Path, default=RESULTS, help="Where the SVG files go.")
def main(experiments: tuple[str, ...], servers: tuple[str, ...], use_models: bool, plots: Path) -> None:
    """The first run admits the corpus servers and caches their answers. Delete .cache/paper to renew them."""
    listed = responses.corpus(servers or list(SERVERS))
    cases = [case for case in listed if case.steps]
    click.echo(f"{len(cases)} tools; left out for having no entries: {len(listed) - len(cases)}")
    models = Models() if use_models else None
    runs: dict[str, Callable[[Sequence[Case], Tally], None]] = {
        "pools": lambda cases, tally: choosing.pool_sizes(cases, tally, models),
        "noise": choosing.noise,
        "aware": choosing.verifier_aware,
        "rivals": lambda cases, tally: choosing.real_rivals([*responses.serializers(), *cases], tally),
        "budgets": verifying.budgets,
        "calls": verifying.call_counts,
        "live": lambda cases, tally: live.call_counts(tally),
        "edge": verifying.edge_of_tolerance,
        "updates": verifying.benign_updates,
        "large": verifying.large_outputs,
    }
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in experiments or EXPERIMENTS:
        tally = Tally()
        runs[name](cases, tally)
        figures = tally.figures()
        (RESULTS / f"{name}.json").write_bytes(msgspec.json.encode(figures))
        _print(name, figures)
        if models and name == "pools":
            models.save()
    plotted = [RESULTS / f"{name}.json" for name in ("pools", "noise", "budgets")]
    if all(path.exists() for path in plotted):
        saved = (msgspec.json.decode(path.read_bytes(), type=list[Figure]) for path in plotted)
        write_plots([figure for figures in saved for figure in figures], plots)


def _print(name: str, figures: Sequence[Figure]) -> None:
    rows = defaultdict(list)
    for figure in figures:
        rows[figure.setting, figure.method].append(figure)
    click.echo(f"\n{name}")
    for (setting, method), row in rows.items():
        measures = "  ".join(map(_spelled, row))
        click.echo(f"  {setting:<30} {method:<20} {measures}  ({row[0].runs} runs, {row[0].tools} tools)")


def _spelled(figure: Figure) -> str:
    if figure.measure == "left out":
        return f"left out {round(figure.mean * figure.runs)}"
    most = f" at most {figure.most:.0f}" if figure.measure == "calls" else ""
    return f"{figure.measure} {figure.mean:.3f} [{figure.low:.3f}, {figure.high:.3f}]{most}"


if __name__ == "__main__":
    main()
