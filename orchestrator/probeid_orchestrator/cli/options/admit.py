"""The options that shape an admission."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from probeid.model.launch import SandboxName
from probeid.model.masks import RuleKind, parse_rule
from probeid_orchestrator.cli.options.common import (
    FILE,
    SANDBOX,
    SECONDS,
    SEED,
    TIMEOUT,
    TOOLS,
    gathered,
    option,
)
from probeid_orchestrator.operations.admit import Admission, fixture_archive
from probeid_workers.admission.options import AdmissionOptions

_DEFAULTS = AdmissionOptions()
_MOST_DAYS = 36_500


def _admission(
    fixture: Path | None,
    examples: tuple[Path, ...],
    ignored: tuple[str, ...],
    unordered: tuple[str, ...],
    within: tuple[str, ...],
    days: float,
    sandbox: SandboxName | None,
    **options: Any,
) -> Admission:
    from probeid_orchestrator.operations.examples import read_examples

    written: dict[RuleKind, tuple[str, ...]] = {
        "ignore": ignored,
        "unordered": unordered,
        "tolerance": within,
    }
    rules = tuple(parse_rule(kind, text) for kind, texts in written.items() for text in texts)
    calls = tuple(example for path in examples for example in read_examples(path))
    store = click.get_current_context().params["folder"]  # The value of --store.
    archive = None if fixture is None else fixture_archive(fixture, (str(store.absolute()),))
    return Admission(
        archive, AdmissionOptions(examples=calls, rules=rules, **options), sandbox, timedelta(days)
    )


admission_options = gathered(
    "admission",
    _admission,
    TOOLS,
    option(
        "--probes",
        "probes",
        type=click.IntRange(1),
        metavar="N",
        default=_DEFAULTS.probes,
        show_default=True,
        help="Entries per tool, at most.",
    ),
    option(
        "--fixture",
        "fixture",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        metavar="DIR",
        help="Stored with the bank; the server finds a fresh copy at /data.",
    ),
    option(
        "--examples",
        "examples",
        type=FILE,
        multiple=True,
        help="Calls of your own, as JSON or JSON Lines. Repeats.",
    ),
    option("--ignore", "ignored", multiple=True, metavar="[TOOL:]PATH", help="Do not compare this. Repeats."),
    option(
        "--unordered",
        "unordered",
        multiple=True,
        metavar="[TOOL:]PATH",
        help="Allow any order here. Repeats.",
    ),
    option(
        "--within",
        "within",
        multiple=True,
        metavar="[TOOL:]PATH=AMOUNT",
        help="Let numbers here differ by this much. Repeats.",
    ),
    option(
        "--budget",
        "budget",
        type=SECONDS,
        metavar="SECONDS",
        default=_DEFAULTS.budget,
        show_default=True,
        help="Time to spend on one server.",
    ),
    option(
        "--expires",
        "days",
        type=click.FloatRange(0, _MOST_DAYS, min_open=True),
        metavar="DAYS",
        default=Admission().lifetime.days,
        show_default=True,
        help="How long the bank stays trusted.",
    ),
    TIMEOUT,
    SANDBOX,
    SEED,
)
