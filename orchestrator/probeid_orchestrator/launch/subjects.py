"""Makes a server under test out of what was typed, and what it takes over from the admitted launch."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace as replace_field
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from probeid.errors import CredentialsError, ProbeIDError, UsageError
from probeid.launchers import ContainerRequest, parse
from probeid.launchers.bridges import parse_bridge
from probeid.model.launch import Launch, OAuthClient
from probeid.secrets.placeholders import PLACEHOLDER, require_secrets, secret_names
from probeid.verification.launches import project_moves, with_data_as_in
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.launch.build import (
    available_secrets,
    build_launch,
    origin_of,
    secrets_from_environment,
    with_credentials_as_in,
)
from probeid_orchestrator.launch.bundles import with_settings_hidden_as_in
from probeid_orchestrator.launch.local_projects import DERIVED_VARIABLES
from probeid_orchestrator.launch.paths import PathSorter
from probeid_orchestrator.launch.wrappers import unwrap
from probeid_sandbox.discovery.host_files import is_broad
from probeid_sandbox.discovery.private import holds_credentials


def build_subject(name: str, secrets: Collection[str] = (), **settings: Any) -> Subject:
    """`settings` are those of `build_launch`."""
    built = build_launch(secret_names=secrets, may_lack=True, **settings)
    return Subject(name, built.launch, built.secrets, notes=built.notes, left_out=built.left_out)


def with_settings(subject: Subject, **settings: Any) -> Subject:
    """A server from a config or a bank, with the `settings` of `build_subject` on top."""
    launch = subject.launch
    where: dict[str, Any] = {"command": ("true",)} if launch.command else {"url": origin_of(launch)}
    extra = build_subject(subject.name, **where, **settings)
    added = extra.launch
    launch = replace(
        _widened(launch, added), env=launch.env | added.env, headers=launch.headers | added.headers
    )
    launch = replace(launch, oauth_client=_overlaid(launch.oauth_client, added.oauth_client))
    return replace_field(subject, launch=launch, secrets={**subject.secrets, **extra.secrets})


def _overlaid(client: OAuthClient | None, added: OAuthClient | None) -> OAuthClient | None:
    """Another client takes over nothing, least of all the secret."""
    if not (client and added) or added.id not in (None, client.id):
        return added or client
    return replace(client, **{name: value for name, value in asdict(added).items() if value})


def _widened(launch: Launch, other: Launch) -> Launch:
    """With the other's paths and permissions too. Where they disagree on code and data, the other wins."""
    mounts = dict.fromkeys((*launch.mounts, *other.mounts))
    data_paths = {path: kind for path, kind in launch.data_paths.items() if path not in other.mounts}
    return replace(
        launch,
        mounts=tuple(path for path in mounts if path not in other.data_paths),
        data_paths=data_paths | other.data_paths,
        network=launch.network or other.network,
        allowed_tools=tuple(dict.fromkeys((*launch.allowed_tools, *other.allowed_tools))),
        allow_scripts=launch.allow_scripts or other.allow_scripts,
        oauth=launch.oauth or other.oauth,
        oauth_client=launch.oauth_client or other.oauth_client,
    )


def candidate_subject(name: str, admitted: Launch, typed: Subject | None, **settings: Any) -> Subject:
    """The server to check: the one that was typed, or else the admitted one with these `settings`."""
    if typed:
        return as_admitted(with_admitted_env(typed, admitted), admitted)
    subject = with_settings(Subject(name, admitted), **settings)
    built = with_credentials_as_in(admitted, subject.launch, subject.secrets)
    return replace_field(
        subject, launch=built.launch, secrets=secrets_from_environment(built.launch, built.secrets)
    )


def renewed_subject(name: str, admitted: Launch, **settings: Any) -> Subject:
    """The admitted server with these `settings`, to be admitted anew. Secrets that are unset are lacking."""
    subject = with_settings(Subject(name, admitted), **settings)
    return replace_field(subject, secrets=available_secrets(subject.launch, subject.secrets))


def successor_subject(typed: Subject, admitted: Launch) -> Subject:
    """A typed server that is to replace the admitted one, with the variables and paths that it leaves out.

    Secrets and permissions are not passed on: whoever approves new code gives them again.
    """
    public = {key: value for key, value in admitted.env.items() if not PLACEHOLDER.search(value)}
    subject = with_admitted_env(typed, replace(admitted, env=public))
    launch, secrets = with_settings_hidden_as_in(admitted, subject.launch, subject.secrets)
    words = " ".join((*launch.command, *launch.env.values()))

    def is_kept(path: str) -> bool:
        # Other mounts may be the old version's code, which has no place in the new bank.
        is_needed = launch.command == admitted.command or path in words
        return is_needed and Path(path).exists() and not holds_credentials(Path(path))

    mounts = (path for path in admitted.mounts if is_kept(path) and path not in launch.data_paths)
    data_paths = {
        path: kind
        for path, kind in admitted.data_paths.items()
        if path in words and path not in launch.mounts
    }
    kept = Launch(mounts=tuple(mounts), data_paths=data_paths | launch.data_paths)
    return replace_field(subject, launch=_widened(launch, kept), secrets=secrets)


def as_admitted(subject: Subject, admitted: Launch) -> Subject:
    """Adds the permissions that a client config cannot express.

    Those that could do harm were given to one command or URL, and do not pass to another.
    """
    built = with_credentials_as_in(admitted, subject.launch, subject.secrets)
    launch = built.launch
    require_secrets(launch, built.secrets)
    admitted = with_data_as_in(launch, admitted)
    admitted = replace(admitted, mounts=_mounts_here(admitted, launch))
    if _is_the_same_server(launch, admitted):
        # The user's word at admission on what is code and what is data outlasts today's guess.
        launch = _widened(launch, admitted)
    elif admitted.network and launch.command and not launch.network:
        raise UsageError(
            f"{subject.name} was admitted with the network; give --network to allow it here too."
        )
    else:
        passed_on = [path for path in admitted.mounts if not holds_credentials(Path(path))]
        launch = replace(launch, mounts=tuple(dict.fromkeys((*launch.mounts, *passed_on))))
    launch = launch if launch.command else replace(launch, mounts=())
    return replace_field(subject, launch=launch, secrets=available_secrets(launch, built.secrets))


def _mounts_here(admitted: Launch, launch: Launch) -> tuple[str, ...]:
    """A clone has the admitted mounts at other paths, and another machine may not have them at all."""
    moves = [
        ("", ""),
        *(pair for pair in project_moves(admitted, launch) if not any(is_broad(Path(one)) for one in pair)),
    ]
    paths = (
        new + path.removeprefix(old) for path in admitted.mounts for old, new in moves if path.startswith(old)
    )
    return tuple(filter(os.path.exists, dict.fromkeys(paths)))


def _is_the_same_server(launch: Launch, admitted: Launch) -> bool:
    """An older bank may hold a wrapper or a bridge as it was typed, and holds no image's platform."""
    without_platform = tuple(word for word in launch.command if not word.startswith("--platform="))
    is_image = isinstance(parse(launch.command), ContainerRequest)
    if launch.url == admitted.url and admitted.command in (launch.command, is_image and without_platform):
        return True
    with suppress(ProbeIDError):
        inner = unwrap(admitted.command, admitted.env, PathSorter(Path.cwd(), (), ())).words
        if bridge := parse_bridge(inner):
            return bridge.url == launch.url
        return inner != admitted.command and inner == launch.command
    return False


def with_admitted_env(subject: Subject, admitted: Launch) -> Subject:
    """For a command typed by hand. A secret goes to another command only if it is named again."""
    if not subject.launch.command:
        return subject
    # With these, the admitted code would answer in the candidate's place.
    its_own = (*DERIVED_VARIABLES, *(["PYTHONPATH"] if "-m" in admitted.command else []), *subject.launch.env)
    inherited = {key: value for key, value in admitted.env.items() if key not in its_own}
    if withheld := sorted(secret_names(Launch(env=inherited))):
        raise CredentialsError(
            f"{subject.name} was admitted with the secret {withheld[0]}; "
            f"give --secret {withheld[0]} to pass it to this command."
        )
    launch = subject.launch
    data_paths = {
        path: kind
        for path, kind in admitted.data_paths.items()
        if path not in launch.mounts and any(path in value for value in inherited.values())
    }
    launch = replace(launch, env=inherited | launch.env, data_paths=data_paths | launch.data_paths)
    return replace_field(subject, launch=launch)
