import click
import msgspec

from probeid_orchestrator.cli.options.common import bank_names, json_option, store_option
from probeid_orchestrator.cli.output.bank_view import print_bank
from probeid_orchestrator.operations.bank_summary import summarize_bank
from probeid_orchestrator.store import Store


@click.command()
@click.argument("name", required=False, shell_complete=bank_names)
@store_option
@json_option
def command(name: str | None, store: Store, as_json: bool) -> None:
    """Describe the bank NAME: who signed it, how much it shows of each tool, and every mask.

    With no NAME, list the banks in the store.
    """
    if name is None:
        names = store.names()
        none = f"There are no banks in {store.folder}: record one with `probeid admit`."
        document = {"schema": "probeid.banks/1", "banks": names}
        click.echo(msgspec.json.encode(document) if as_json else "\n".join(names) or none)
    elif as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(summarize_bank(store.load(name)))))
    else:
        print_bank(summarize_bank(store.load(name)))
