import json
import os
import shlex
from pathlib import Path

import click

from probeid import limits
from probeid.bank.attestation import KEY_ID, PublicKey
from probeid.errors import NoBankError, UntrustedBankError, UsageError
from probeid_orchestrator.cli.options.common import json_option, store_option
from probeid_orchestrator.reports.text import printable
from probeid_orchestrator.store import PUBLISHING, Home, Store
from probeid_orchestrator.store.pins import Pins


class _ListsByDefault(click.Group):
    """`probeid keys --json` is `probeid keys list --json`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if bare and not ctx.resilient_parsing else args)


@click.group("keys", cls=_ListsByDefault, subcommand_metavar="[COMMAND] [ARGS]...")
def command() -> None:
    """Manage the keys that sign banks and are trusted to. With no COMMAND, list them."""


@command.command("list")
@json_option
@store_option
def list_keys(as_json: bool, store: Store) -> None:
    """List your signing key, and the keys you trust or have revoked."""
    keys = sorted(store.home.known_keys(), key=lambda known: known.status != "signing")
    if as_json:
        rows = [
            {"id": k.id, "status": k.status, "key": k.key and k.key.export(), "label": k.label} for k in keys
        ]
        click.echo(json.dumps({"schema": "probeid.keys/1", "keys": rows}, indent=2))
        return
    for known in keys:
        click.echo(f"{known.id}  {known.status:<7}  {printable(known.label)}".rstrip())
    if not keys:
        click.echo("No keys yet: the first `probeid admit` makes one.")


@command.command()
@store_option
def export(store: Store) -> None:
    """Print your public key, for a teammate or a CI job to trust."""
    click.echo(PublicKey.of(store.home.signing_key()).export())


@command.command()
@click.argument("key")
@click.option("--label", default="", help="Whose key it is.")
@store_option
def trust(key: str, label: str, store: Store) -> None:
    """Accept banks signed by KEY. It is an exported key, a file that holds one, or - for stdin."""
    public = _public_key(key)
    store.home.trust(public, label)
    click.echo(f"Trusted {public.id}.")


@command.command()
@click.argument("key")
@store_option
def revoke(key: str, store: Store) -> None:
    """Refuse, for good, every bank signed by KEY. It is an id or an exported key."""
    key_id = key if KEY_ID.fullmatch(key) else _public_key(key).id
    status = next((known.status for known in store.home.known_keys() if known.id == key_id), None)
    store.home.revoke(key_id)
    click.echo(f"Revoked {key_id}. Banks that it signed are no longer trusted.")
    if status == "signing":
        click.echo("That was your signing key: the next `probeid admit` makes a new one.")
    elif status is None:
        click.echo("Note: that key was not known here. Check the id with `probeid keys list`.", err=True)


@command.command()
@click.option("--resign", "and_resign", is_flag=True, help="Also sign the store's banks with the new key.")
@store_option
def rotate(and_resign: bool, store: Store) -> None:
    """Replace your signing key. Banks signed by the old one stay usable until you revoke it."""
    old, new = store.home.rotate()
    click.echo(f"Your signing key is now {new.id}. Teammates and CI need {new.export()}")
    if old is not None:
        click.echo(f"The old key stays trusted until you run `probeid keys revoke {old.id}`.")
    if and_resign:
        _resign(store, store.names())


@command.command()
@click.argument("names", nargs=-1)
@store_option
def resign(names: tuple[str, ...], store: Store) -> None:
    """Sign trusted banks with your current key. With no NAMES, all in the store."""
    _resign(store, _chosen(store, names))


@command.command()
@click.argument("names", nargs=-1)
@json_option
@store_option
def pin(names: tuple[str, ...], as_json: bool, store: Store) -> None:
    """Print the variables for a CI job. With them it trusts exactly these banks (default: all)."""
    # The digests pinned so far are what this command replaces.
    store = Store(store.folder, Home(store.home.folder, Pins(store.home.pins.keys)))
    signers, digests = set(), {}
    for name in _chosen(store, names):
        stored = store.load(name)
        signers.add(stored.key_id)
        digests[name] = stored.digest
    trusted = store.home.keyring().trusted
    variables = Pins(tuple(trusted[key_id] for key_id in sorted(signers)), digests).environment()
    lines = [f"{variable}={shlex.quote(value)}" for variable, value in variables.items()]
    click.echo(json.dumps(variables, indent=2) if as_json else "\n".join(lines))
    click.echo(f"Warning: {PUBLISHING}", err=True)


def _chosen(store: Store, names: tuple[str, ...]) -> list[str]:
    if chosen := list(names) or store.names():
        return chosen
    raise NoBankError(f"there are no banks in {store.folder}: record one with `probeid admit`")


def _resign(store: Store, names: list[str]) -> None:
    """A bank that is not trusted is left alone, as a new signature would launder it."""
    refusals = {}
    for name in names:
        try:
            store.resign(name)
        except UntrustedBankError as error:
            refusals[name] = str(error)
        else:
            click.echo(f"Re-signed {name}.")
    if len(refusals) < len(names):
        click.echo("Their digests changed: renew any CI pins with `probeid keys pin`.")
    if refusals:
        raise UntrustedBankError(f"did not re-sign {', '.join(refusals)}", "\n".join(refusals.values()))


def _public_key(argument: str) -> PublicKey:
    if argument != "-" and not os.path.exists(argument):  # noqa: PTH110 - Path.exists raises on a long name.
        return PublicKey.parse(argument, "KEY")
    try:
        with click.open_file(argument, "rb") as file:
            data = file.read(limits.KIB)
    except OSError as error:
        raise UsageError(f"cannot read {argument}: {error.strerror}") from None
    source = "the input" if argument == "-" else str(Path(argument))
    return PublicKey.parse(data.decode(json.detect_encoding(data), errors="replace"), source)
