"""`probeid doctor`: what this machine can isolate, and how to get more."""

import json
import shutil
import sys
from dataclasses import asdict, dataclass

import click

from probeid.errors import CouldNotRunError
from probeid_orchestrator.cli.options import json_option
from probeid_orchestrator.reports.text import printable
from probeid_sandbox import available, clock


@dataclass(frozen=True)
class Finding:
    """`detail` says what it gives if it works, and otherwise why not and what fixes it."""

    name: str
    works: bool
    detail: str


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Say what this machine can isolate, and how to get more. Exits 4 if it has no sandbox."""
    sandboxes = [_sandbox(name, reason) for name, reason in available().items() if name != "none"]
    default = next((found.name for found in sandboxes if found.works), None)
    features = [_clock(), _npx()]
    if as_json:
        findings = {"sandboxes": list(map(asdict, sandboxes)), "features": list(map(asdict, features))}
        click.echo(json.dumps({"schema": "probeid.doctor/1", "default": default, **findings}))
    else:
        for found in (*sandboxes, *features):
            mark = click.style("yes", fg="green") if found.works else click.style("no ", fg="yellow")
            click.echo(f"{found.name:<7} {mark}  {printable(found.detail)}")
        click.echo(f"\n{_conclusion(default)}")
    if default is None:
        sys.exit(CouldNotRunError.exit_code)


def _sandbox(name: str, reason: str | None) -> Finding:
    if reason:
        return Finding(name, False, reason)
    if name == "bwrap":
        return Finding(name, True, "Watches files, network attempts and reads of decoy credentials.")
    watched = "files and reads of decoy credentials" if sys.platform == "linux" else "files"
    return Finding(name, True, f"Runs images. Watches {watched}. Blocks the network, but does not record it.")


def _clock() -> Finding:
    if sys.platform != "linux":
        return Finding("clock", False, "A server's clock can be moved only on Linux.")
    if clock.can_move():
        return Finding("clock", True, "Admission moves a server's clock, to learn what depends on the date.")
    return Finding("clock", False, "Install gcc, so that admission can learn what depends on the date.")


def _npx() -> Finding:
    if shutil.which("node") and shutil.which("npm"):
        return Finding("npx", True, "Node and npm are installed.")
    return Finding("npx", False, "Install Node and npm to check servers that are launched with npx.")


def _conclusion(default: str | None) -> str:
    if default is None:
        return "No sandbox works. Fix one above; `--sandbox none` runs a server with all your rights."
    more = "" if default == "bwrap" else " To record network attempts too, use bubblewrap, which needs Linux."
    return f"Servers run under {default}.{more}"
