from pathlib import Path

import click

from probeid.errors import UsageError
from probeid_orchestrator.cli.options.common import FILE, option, repeated
from probeid_workers.cores import cores
from probeid_workers.fleet.broker import Broker
from probeid_workers.fleet.policy import Grant, WorkerPolicy
from probeid_workers.fleet.worker import serve


@click.command()
@option("--broker", "The Redis to serve.", metavar="URL", envvar="PROBEID_BROKER", required=True)
@option("--concurrency", "Jobs at once. Default: one for each core.", type=click.IntRange(1), metavar="N")
@repeated(
    "--allow-mount",
    None,
    "A folder or file that servers may see, read-only.",
    "mounts",
    type=click.Path(exists=True, path_type=Path),
)
@option("--admit", "Also record servers. Such a worker sees whole banks.", is_flag=True)
@option("--allow-network", "Run remote servers, and those that use the network.", is_flag=True)
@option("--allow-scripts", "Run launches that allow install scripts.", is_flag=True)
@option("--secrets", "An MCP client config; each server in it gets its own secrets.", type=FILE)
def command(
    broker: str,
    concurrency: int | None,
    mounts: tuple[Path, ...],
    admit: bool,
    allow_network: bool,
    allow_scripts: bool,
    secrets: Path | None,
) -> None:
    """Run a Celery worker until it is told to stop.

    These options are all that it will do: no message can make it run a server unsandboxed, mount another
    path or hand over another secret.
    """
    address = Broker.parse(broker)
    policy = WorkerPolicy(mounts, admit, allow_network, allow_scripts, _grants(secrets) if secrets else {})

    def ready(name: str) -> None:
        click.echo(f"Worker {name} is ready at {address}.", err=True)

    raise click.exceptions.Exit(serve(address, policy, concurrency or cores(), ready))


def _grants(config: Path) -> dict[str, Grant]:
    from probeid_orchestrator.configs import read_config

    grants = {}
    for entry in read_config(config):
        if entry.disabled:
            continue
        if entry.built is None:
            raise UsageError(f"{config}: {entry.name}: {entry.error}")
        grants[entry.name] = Grant(entry.built.launch, entry.built.secrets)
    return grants
