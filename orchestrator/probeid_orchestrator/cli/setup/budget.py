"""`probeid budget`: the probes that a margin needs, under each bound."""

import click
import msgspec

from probeid.stats.budget import Budget, budget
from probeid.stats.gates.settings import GateSettings
from probeid_orchestrator.cli.options.common import json_option

DEFAULTS = GateSettings()


@click.command(context_settings={"show_default": True})
@click.option(
    "--margin", default=DEFAULTS.tolerance, help="The share of answers on which an impostor differs."
)
@click.option("--delta", default=DEFAULTS.delta, help="The chance of error to allow.")
@click.option("--candidates", default=1, help="How many servers are compared.")
@click.option("--entries", default=256, help="The size of the tool's bank, for the exact bound.")
@click.option(
    "--variance",
    type=float,
    show_default="margin × (1 − margin)",
    help="The variance of one probe's distance, for Bernstein's bound.",
)
@json_option
def command(
    margin: float, delta: float, candidates: int, entries: int, variance: float | None, as_json: bool
) -> None:
    """Work out how many probes a margin needs."""
    needed = budget(margin, delta, candidates, entries, variance)
    click.echo(msgspec.json.encode(needed).decode() if as_json else _table(needed))


def _table(needed: Budget) -> str:
    rows = (
        (
            "Exact",
            needed.exact,
            f"a tool that never varies, with {needed.entries} entries (the default gate)",
        ),
        ("Bernstein", needed.bernstein, f"distances with a variance of at most {needed.variance:.4g}"),
        ("Hoeffding", needed.hoeffding, "any distances from 0 to 1"),
    )
    among = "one candidate" if needed.candidates == 1 else f"each of {needed.candidates} candidates"
    width = max(len(str(probes)) for _, probes, _ in rows)
    lines = [f"Probes for {among}, at margin {needed.margin:g} and δ = {needed.delta:g}:"]
    lines += [f"  {bound:<9}  {probes:>{width}}  for {premise}" for bound, probes, premise in rows]
    return "\n".join(lines)
