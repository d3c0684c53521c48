"""The options that shape an admission."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from probeid.model.launch import SandboxName
from probeid.model.masks import RuleKind, parse_rule
from probeid_orchestrator.cli.options import common
from probeid_orchestrator.cli.options.common import gathered, option, repeated
from probeid_orchestrator.operations.admit import LIFETIME, Admission, fixture_archive
from probeid_workers.admission.options import AdmissionOptions

_DEFAULTS = AdmissionOptions()
_MOST_DAYS = 36_500


def _admission(
    fixture: Path | None,
    examples: tuple[Path, ...],
    replies: tuple[Path, ...],
    ignore: tuple[str, ...],
    unordered: tuple[str, ...],
    within: tuple[str, ...],
    days: float | None,
    sandbox: SandboxName | None,
    **options: Any,
) -> Admission:
    from probeid_orchestrator.known_replies.files import read_replies
    from probeid_orchestrator.operations.examples import read_examples

    written: dict[RuleKind, tuple[str, ...]] = {"ignore": ignore, "unordered": unordered, "tolerance": within}
    rules = tuple(parse_rule(kind, text) for kind, texts in written.items() for text in texts)
    calls = tuple(example for path in examples for example in read_examples(path))
    store = click.get_current_context().params["folder"]  # The value of --store.
    archive = None if fixture is None else fixture_archive(fixture, (str(store.absolute()),))
    chosen = AdmissionOptions(examples=calls, rules=rules, known_replies=read_replies(replies), **options)
    return Admission(archive, chosen, sandbox, None if days is None else timedelta(days))


admission_options = gathered(
    "admission",
    _admission,
    common.TOOLS,
    option(
        "--probes",
        "Entries per tool, at most. By default, as many as its code needs.",
        type=click.IntRange(1),
        metavar="N",
    ),
    option(
        "--fixture",
        "Stored with the bank; the server finds a fresh copy at /data.",
        type=common.FOLDER,
        metavar="DIR",
    ),
    repeated("--examples", None, "Calls of your own, as JSON or JSON Lines.", type=common.FILE),
    repeated("--replies", None, "A HAR file or OpenAPI document of the API it calls.", type=common.FILE),
    repeated("--ignore", "[TOOL:]PATH", "Do not compare this."),
    repeated("--unordered", "[TOOL:]PATH", "Allow any order here."),
    repeated("--within", "[TOOL:]PATH=AMOUNT", "Let numbers here differ by this much."),
    option(
        "--budget",
        "Time to spend on one server.",
        type=common.SECONDS,
        metavar="SECONDS",
        default=_DEFAULTS.budget,
    ),
    option(
        "--expires",
        f"How long the bank stays trusted. Default: {LIFETIME.days}, or as long as the one it replaces.",
        "days",
        type=click.FloatRange(0, _MOST_DAYS, min_open=True),
        metavar="DAYS",
    ),
    common.TIMEOUT,
    common.SANDBOX,
    common.SEED,
)
