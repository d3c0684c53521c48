"""Runs the experiments, prints every figure, and writes them and their plots to .cache/results/."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import click
import msgspec

from benchmarks.corpus import SERVERS
from benchmarks.paper import CACHE, baselines, choosing, live, responses, verifying
from benchmarks.paper.cases import Case
from benchmarks.paper.models import Models
from benchmarks.paper.plots import write_plots
from benchmarks.paper.tally import Figure, Tally

Experiment = Callable[[Sequence[Case], Tally], None]

RESULTS = CACHE.parent / "results" / "paper"
EXPERIMENTS = (
    "pools",
    "routers",
    "models",
    "noise",
    "aware",
    "rivals",
    "budgets",
    "calls",
    "live",
    "edge",
    "updates",
    "large",
)


@click.command()
@click.argument("experiments", nargs=-1, type=click.Choice(EXPERIMENTS))
@click.option("--server", "servers", multiple=True, type=click.Choice(list(SERVERS)), help="Default: all.")
@click.option("--resume", is_flag=True, help="Keep the outcomes that an earlier run saved for each server.")
@click.option("--plots", type=Path, default=RESULTS, help="Where the SVG files go.")
def main(experiments: tuple[str, ...], servers: tuple[str, ...], resume: bool, plots: Path) -> None:
    """The first run admits the corpus servers and caches their answers. Delete .cache/paper to renew them."""
    listed = {name: responses.corpus(name) for name in servers or SERVERS}
    corpus = {name: [case for case in cases if case.steps] for name, cases in listed.items()}
    tools, kept = (sum(map(len, each.values())) for each in (listed, corpus))
    click.echo(f"{kept} tools; left out for having no entries: {tools - kept}")
    own = {"serializers": responses.serializers()}
    runs: dict[str, tuple[Experiment, dict[str, list[Case]]]] = {
        "pools": (choosing.pool_sizes, corpus),
        "routers": (baselines.routers, corpus),
        "models": (partial(baselines.with_models, models=Models()), corpus),
        "noise": (choosing.noise, corpus),
        "aware": (choosing.verifier_aware, corpus),
        "rivals": (choosing.real_rivals, own | corpus),
        "budgets": (verifying.budgets, corpus),
        "calls": (verifying.call_counts, corpus),
        "live": (live.call_counts, own),
        "edge": (verifying.edge_of_tolerance, corpus),
        "updates": (verifying.benign_updates, corpus),
        "large": (verifying.large_outputs, corpus),
    }
    for name in experiments or EXPERIMENTS:
        figures = _run(name, *runs[name], resume)
        (RESULTS / f"{name}.json").write_bytes(msgspec.json.encode(figures))
        _print(name, figures)
    plotted = [RESULTS / f"{name}.json" for name in ("pools", "routers", "models", "noise", "budgets")]
    if all(path.exists() for path in plotted):
        saved = (msgspec.json.decode(path.read_bytes(), type=list[Figure]) for path in plotted)
        write_plots([figure for figures in saved for figure in figures], plots)


def _run(name: str, experiment: Experiment, servers: Mapping[str, list[Case]], resume: bool) -> list[Figure]:
    whole = Tally()
    for server, cases in servers.items():
        saved = RESULTS / "outcomes" / f"{name}-{server}.json"
        if not (resume and saved.exists()):
            experiment(cases, part := Tally())
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_bytes(part.encode())
        whole.extend(saved.read_bytes())
    return whole.figures()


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
