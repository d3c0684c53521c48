"""`probeid doctor`: what this machine can isolate, and how to get more."""

import json
import shutil
import sys
from dataclasses import asdict, dataclass

import click

from probeid.errors import CouldNotRunError
from probeid_orchestrator.cli.options.common import json_option
from probeid_orchestrator.reports.text import printable
from probeid_sandbox import available, clock, obstacle_to
from probeid_sandbox.backends.bubblewrap.databases.programs import KINDS, find_program
from probeid_sandbox.backends.containers.images import image_of, is_in_virtual_machine
from probeid_sandbox.backends.containers.network_container import obstacle_to_recording
from probeid_sandbox.interface import DatabaseError


@dataclass(frozen=True)
class Diagnosis:
    """Whether one feature works here, with what it gives or else what fixes it."""

    name: str
    works: bool
    detail: str


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Say what this machine can isolate, and how to get more. Exits 4 if it has no sandbox."""
    sandboxes = [_sandbox(name, reason) for name, reason in available().items() if name != "none"]
    default = next((found.name for found in sandboxes if found.works), None)
    features = [_clock(), _npx(), *map(_database, KINDS)]
    if as_json:
        findings = {"sandboxes": list(map(asdict, sandboxes)), "features": list(map(asdict, features))}
        click.echo(json.dumps({"schema": "probeid.doctor/1", "default": default, **findings}))
    else:
        for found in (*sandboxes, *features):
            mark = click.style("yes", fg="green") if found.works else click.style("no ", fg="yellow")
            click.echo(f"{found.name:<8} {mark}  {printable(found.detail)}")
        click.echo(f"\n{_conclusion(default)}")
    if default is None:
        sys.exit(CouldNotRunError.exit_code)


def _sandbox(name: str, reason: str | None) -> Diagnosis:
    if reason:
        return Diagnosis(name, False, reason)
    if name == "bwrap":
        return Diagnosis(name, True, "Watches files, network attempts and reads of decoy credentials.")
    if is_in_virtual_machine():  # A trial would have to pull an image.
        return Diagnosis(
            name, True, f"Runs images. Watches files, and network attempts through {image_of('python')}."
        )
    if reason := obstacle_to_recording(name):
        watched = "files and reads of decoy credentials"
        return Diagnosis(name, True, f"Runs images. Watches {watched}. Cannot record the network: {reason}")
    return Diagnosis(
        name, True, "Runs images. Watches files, network attempts and reads of decoy credentials."
    )


def _clock() -> Diagnosis:
    if sys.platform != "linux":
        return Diagnosis("clock", False, "A server's clock can be moved only on Linux.")
    if clock.can_move():
        return Diagnosis(
            "clock", True, "Admission moves a server's clock, to learn what depends on the date."
        )
    return Diagnosis("clock", False, "Install gcc, so that admission can learn what depends on the date.")


def _npx() -> Diagnosis:
    if is_in_virtual_machine():
        return Diagnosis("npx", True, f"Packages are installed and run in {image_of('node')}.")
    if shutil.which("node") and shutil.which("npm"):
        return Diagnosis("npx", True, "Node and npm are installed.")
    return Diagnosis("npx", False, "Install Node and npm to check servers that are launched with npx.")


def _database(kind: str) -> Diagnosis:
    if obstacle_to("bwrap"):
        return Diagnosis(kind, False, "A server gets a real database only under bubblewrap.")
    try:
        return Diagnosis(kind, True, f"A server whose launch names one gets {find_program(kind).path}.")
    except DatabaseError as error:
        return Diagnosis(kind, False, str(error))


def _conclusion(default: str | None) -> str:
    if default is None:
        return "No sandbox works. Fix one above; `--sandbox none` runs a server with all your rights."
    return f"Servers run under {default}."
