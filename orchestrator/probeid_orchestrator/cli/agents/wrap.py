from pathlib import Path

import click

from probeid.model.values import Json
from probeid_orchestrator.cli.agents.config_edits import dry_run_option, edit_configs
from probeid_orchestrator.cli.options.common import bank_names, json_option, store_option, yes_option
from probeid_orchestrator.cli.options.configured import config_option
from probeid_orchestrator.configs.documents import ConfigEntry
from probeid_orchestrator.configs.wrap.proxy_setup import wrapped
from probeid_orchestrator.reports.text import printable
from probeid_orchestrator.store import Store
from probeid_orchestrator.store.store import check_name


@click.command()
@click.argument("names", nargs=-1, shell_complete=bank_names)
@config_option
@click.option("--observe", is_flag=True, help="Have the proxy log its decisions and block nothing.")
@dry_run_option
@yes_option
@store_option
@json_option
def command(
    names: tuple[str, ...],
    configs: tuple[Path, ...],
    observe: bool,
    dry_run: bool,
    yes: bool,
    store: Store,
    as_json: bool,
) -> None:
    """Put `probeid proxy` in front of every enabled server in a client's config, or of those in NAMES.

    The file keeps its comments, layout and encoding, and a backup is left beside it. With no --config, the
    configs of the common MCP clients are found in their usual places.
    """

    def change(config: Path, entry: ConfigEntry) -> Json:
        if entry.disabled and not names:
            return entry.fields
        check_name(entry.name)
        return wrapped(config, entry, store.folder, store.home.folder, observe)

    edits = edit_configs(configs, names, change, dry_run, yes, as_json, store)
    if unadmitted := sorted({one["name"] for one in edits.changes} - set(store.names())):
        missing = f"No bank in {store.folder} for {', '.join(unadmitted)}"
        click.echo(printable(f"{missing}: the proxy needs `probeid admit` first."), err=True)
    edits.finish(unadmitted=unadmitted)
