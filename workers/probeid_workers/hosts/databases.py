"""Which databases run beside a server."""

from collections.abc import Mapping

from msgspec.structs import asdict

from probeid.bank.fixture import Member
from probeid.databases.connections import connection, named_databases
from probeid.databases.seeds import seed
from probeid.errors import CouldNotRunError
from probeid.model.launch import Launch, Target
from probeid.model.upstream import DatabaseKind
from probeid.secrets.placeholders import reveal
from probeid_sandbox import obstacle_to
from probeid_sandbox.backends.bubblewrap.databases.programs import find_program
from probeid_sandbox.interface import DatabaseError, DatabaseSpec, Login
from probeid_workers.install import prepare


def choose_databases(
    target: Target, secrets: Mapping[str, str]
) -> tuple[tuple[DatabaseKind, ...], list[str]]:
    """Those that the launch names and that can run here, and a hint for each of the others."""
    if target.launch.url or target.launch.network:
        return (), []
    named = named_databases(reveal(target.launch, secrets))
    in_image = bool(named and prepare(target).image)
    obstacles = {kind: _obstacle(kind, target, in_image=in_image) for kind in named}
    hints = [
        f"The launch names {kind}, but the sandbox had none, so tools that need it only failed. {obstacle}"
        for kind, obstacle in obstacles.items()
        if obstacle
    ]
    return tuple(kind for kind, obstacle in obstacles.items() if not obstacle), hints


def database_specs(
    target: Target, revealed: Launch, fixture: Mapping[str, Member], *, in_image: bool
) -> tuple[DatabaseSpec, ...]:
    """Exactly those that ran at admission."""
    specs = []
    for kind in target.upstream.databases if target.upstream else ():
        if obstacle := _obstacle(kind, target, in_image=in_image):
            raise CouldNotRunError(
                f"{target.name} was admitted with a real {kind} in its sandbox. {obstacle}"
            )
        connections = named_databases(revealed).get(kind) or (connection(kind, {}),)
        specs.append(
            DatabaseSpec(kind, tuple(Login(**asdict(one)) for one in connections), seed(kind, fixture))
        )
    return tuple(specs)


def _obstacle(kind: DatabaseKind, target: Target, *, in_image: bool) -> str | None:
    if in_image or target.launch.network or target.sandbox not in (None, "bwrap") or obstacle_to("bwrap"):
        return "Databases run only under bubblewrap: not in containers, nor with --sandbox none or --network."
    try:
        find_program(kind)
    except DatabaseError as error:
        return str(error)
    return None
