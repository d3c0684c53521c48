import click
import msgspec

from probeid.errors import UsageError
from probeid_orchestrator.cli.options.common import bank_names, json_option, store_option
from probeid_orchestrator.cli.output.bank_view import print_bank, print_samples
from probeid_orchestrator.operations.bank_summary import summarize_bank
from probeid_orchestrator.operations.samples import samples
from probeid_orchestrator.reports.formats.json import document
from probeid_orchestrator.store import Store


@click.command()
@click.argument("name", required=False, shell_complete=bank_names)
@click.option("--tool", metavar="TOOL", help="The tool whose entries --samples prints.")
@click.option(
    "--samples",
    "most",
    type=click.IntRange(min=1),
    metavar="N",
    help="Print N entries, which gives those probes away.",
)
@store_option
@json_option
def command(name: str | None, tool: str | None, most: int | None, store: Store, as_json: bool) -> None:
    """Describe the bank NAME: who signed it, how much it shows of each tool, and every mask.

    With no NAME, list the banks in the store.
    """
    if tool is not None or most is not None:
        if name is None or tool is None or most is None:
            raise UsageError("Samples need a bank, a tool and a number: show NAME --tool TOOL --samples N.")
        found = samples(store.load(name).bank, tool, most)
        if as_json:
            click.echo(document(found), nl=False)
        else:
            print_samples(found)
    elif name is None:
        names = store.names()
        none = f"There are no banks in {store.folder}: record one with `probeid admit`."
        listed = {"schema": "probeid.banks/1", "banks": names}
        click.echo(msgspec.json.encode(listed) if as_json else "\n".join(names) or none)
    elif as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(summarize_bank(store.load(name)))))
    else:
        print_bank(summarize_bank(store.load(name)))
