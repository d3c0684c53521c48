from pathlib import Path

import click

from probeid_orchestrator.cli.agents.config_edits import dry_run_option, edit_configs
from probeid_orchestrator.cli.options.common import bank_names, json_option, yes_option
from probeid_orchestrator.cli.options.configured import config_option
from probeid_orchestrator.configs.wrap.proxy_setup import unwrapped


@click.command()
@click.argument("names", nargs=-1, shell_complete=bank_names)
@config_option
@dry_run_option
@yes_option
@json_option
def command(
    names: tuple[str, ...], configs: tuple[Path, ...], dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Take `probeid proxy` out of every entry in a client's config, or of those in NAMES.

    Edits made since `probeid wrap` are kept, and a backup is left beside the file.
    """
    edit_configs(configs, names, lambda _, entry: unwrapped(entry), dry_run, yes, as_json).finish()
