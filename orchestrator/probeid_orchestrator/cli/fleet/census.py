import re
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Literal

import click
import msgspec

from probeid import limits
from probeid.errors import UntrustedBankError, UsageError
from probeid_orchestrator.census.entries import Permissions
from probeid_orchestrator.census.run import Census, take
from probeid_orchestrator.census.settings import Settings
from probeid_orchestrator.census.sources import registry
from probeid_orchestrator.census.sources.source import Source
from probeid_orchestrator.census.summary import summarise
from probeid_orchestrator.cli.fleet import history as history_command
from probeid_orchestrator.cli.options import common
from probeid_orchestrator.cli.options.check import check_options
from probeid_orchestrator.cli.options.common import gathered, option, repeated
from probeid_orchestrator.cli.options.configured import config_option, configured_servers
from probeid_orchestrator.cli.options.launch import LaunchFlags, launch_settings
from probeid_orchestrator.cli.output.files import opened
from probeid_orchestrator.cli.output.progress import progress_bars
from probeid_orchestrator.engine.check import CheckOptions
from probeid_orchestrator.history.database import History, open_history
from probeid_orchestrator.history.views import exports
from probeid_orchestrator.history.views.timeline import WORST_FIRST, timelines
from probeid_orchestrator.operations.admit import fixture_archive
from probeid_orchestrator.store import Store
from probeid_workers.admission.options import AdmissionOptions

_EXIT_CODES = {"refused": 1, "error": 4, "inconclusive": 3, "accepted": 0, "recorded": 0}


def _shard(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("write it as 2/8, for the second of eight shards")
    return int(found[1]), int(found[2])


def _since(context: click.Context, parameter: click.Parameter, text: str | None) -> datetime | str | None:
    return text if text in (None, "last") else history_command.read_time(text or "", "--updated-since")


def _reports(
    context: click.Context, parameter: click.Parameter, requests: tuple[str, ...]
) -> dict[Path, str]:
    files = {}
    for format_name, _, file in (request.partition("=") for request in requests):
        if format_name not in history_command.FORMATS or not file or Path(file).is_dir():
            raise click.BadParameter(
                f"write it as FORMAT=FILE, with one of {', '.join(history_command.FORMATS)}"
            )
        files[Path(file)] = format_name
    return files


@click.command()
@config_option
@repeated("--registry", "URL_OR_FILE", "A registry's API, a server.json, or a folder of them.", "registries")
@option("--updated-since", "Only entries changed since then.", metavar="TIME|last", callback=_since)
@click.option(
    "--shard", default="1/1", metavar="I/N", callback=_shard, help="Only this share of the entries."
)
@gathered(
    "allowed",
    Permissions,
    option("--remote", "Probe the read-only tools of remote servers too.", is_flag=True),
    option("--allow-private", "Reach private and link-local addresses.", "private", is_flag=True),
    repeated("--allow-registry", "URL", "Install from here too.", "indexes"),
)
@option("--follow-versions", "Run a new version beside the old one, then make it the baseline.", is_flag=True)
@option("--resume", "Go on with the last sweep of this source, or join it if it is running.", is_flag=True)
@option(
    "--full-every",
    "Check unchanged code in full within this many sweeps, and with a short draw in between.",
    type=click.IntRange(1),
    metavar="N",
    default=limits.FULL_CHECK_SWEEPS,
)
@option(
    "--fdr",
    "Bound on the expected share of false refusals among all refusals.",
    type=click.FloatRange(1e-4, 1, max_open=True),
    metavar="SHARE",
    default=0.05,
)
@click.option(
    "--probes",
    type=click.IntRange(1),
    metavar="N",
    help="Entries per tool, at most.",
)
@click.option(
    "--budget",
    type=common.SECONDS,
    metavar="SECONDS",
    default=limits.ADMISSION_SECONDS,
    help="Seconds to record one server.",
)
@option("--fixture", "The folder that new servers get at /data.", type=click.Path(path_type=Path))
@launch_settings
@check_options
@common.broker_option
@option("--webhook", "Called with the new drift, as JSON.", metavar="URL", envvar="PROBEID_WEBHOOK")
@option("--metrics", "Keep Prometheus metrics in this file.", type=common.FILE_TO_WRITE)
@repeated("--report", "FORMAT=FILE", "Write the sweep to a file too.", "reports", callback=_reports)
@common.json_option
@common.store_option
def command(
    configs: tuple[Path, ...],
    registries: tuple[str, ...],
    updated_since: datetime | Literal["last"] | None,
    shard: tuple[int, int],
    allowed: Permissions,
    follow_versions: bool,
    resume: bool,
    full_every: int,
    fdr: float,
    probes: int | None,
    budget: float,
    fixture: Path | None,
    launch: LaunchFlags,
    options: CheckOptions,
    broker: str | None,
    webhook: str | None,
    metrics: Path | None,
    reports: dict[Path, str],
    as_json: bool,
    store: Store,
) -> None:
    """Record the servers not seen before, verify the rest, and keep their history.

    A first sighting is recorded, not trusted. Launch options such as --env and --mount apply to --config
    alone: a registry's entries get nothing of this machine.
    """
    if bool(configs) == bool(registries):
        raise UsageError("Give either --config FILE or --registry URL_OR_FILE.")
    if updated_since and not (registries and all(map(registry.is_url, registries))):
        raise UsageError("--updated-since needs a registry's URL: files do not say when an entry changed.")
    if options.tools:
        raise UsageError("A census checks every tool: for one, use `probeid verify NAME --tool TOOL`.")
    if registries:
        _refuse_to_share(launch, options)
    _check_destinations([*filter(registry.is_url, registries)], webhook, [*reports, *filter(None, [metrics])])

    configured = configured_servers(configs, launch) if configs else ()
    source = Source(
        replace(allowed, scripts=launch.allow_scripts), registries, configs, configured, updated_since, shard
    )
    admission = AdmissionOptions(
        probes=probes,
        budget=budget,
        timeout=options.timeout,
        seed=options.seed,
        servers=limits.CENSUS_ADMISSION_SERVERS,
    )
    settings = Settings(
        options, admission, fixture_archive(fixture, store.private_folders), fdr, follow_versions, full_every
    )
    with progress_bars() as listener:
        run = take(Census(source, settings, resume, broker, webhook, metrics), store, listener)
    with open_history(store.folder) as history:
        raise click.exceptions.Exit(_deliver(history, run, settings, as_json, reports))


def _refuse_to_share(launch: LaunchFlags, options: CheckOptions) -> None:
    if options.sandbox == "none":
        raise UsageError("A registry's entries never run unsandboxed: drop --sandbox none.")
    if any(value for name, value in vars(launch).items() if name != "allow_scripts"):
        raise UsageError(
            "A registry's entries get no launch option but --allow-scripts: use --config for that."
        )


def _check_destinations(registries: list[str], webhook: str | None, files: list[Path]) -> None:
    """Before hours go into a sweep."""
    for option_name, url in [*(("--registry", url) for url in registries), ("--webhook", webhook)]:
        if url:
            from probeid_orchestrator.census.web import check_url

            check_url(url, option_name)
    for file in files:
        if not file.parent.is_dir():
            raise UsageError(f"Cannot write {file}: its folder does not exist.")


def _deliver(history: History, run: int, settings: Settings, as_json: bool, reports: dict[Path, str]) -> int:
    summary = summarise(history, run, settings)
    head = msgspec.to_builtins(summary)
    if as_json:
        exports.write_json(history.of_run(run), sys.stdout, head)
    else:
        from probeid_orchestrator.history.views.terminal import print_sweep
        from probeid_orchestrator.reports.formats.terminal import console_for

        print_sweep(
            (seen for one in WORST_FIRST for seen in history.of_run(run, one)), summary, console_for()
        )
    for path, format_name in reports.items():
        with opened(path) as out:
            if format_name == "json":
                exports.write_json(history.of_run(run), out, head)
            elif format_name == "html":
                from probeid_orchestrator.history.views.sweep_page import write_sweep_page

                write_sweep_page(history, summary, history_command.SHOWN_RUNS, out)
            else:
                last = history_command.SHOWN_RUNS if format_name == "text" else 1
                latest = history.latest(run)
                history_command.write(timelines(history, latest, last=last), format_name, out, latest)
    is_untrusted = UntrustedBankError.cause in summary.causes
    return UntrustedBankError.exit_code if is_untrusted else _EXIT_CODES[summary.verdict]
