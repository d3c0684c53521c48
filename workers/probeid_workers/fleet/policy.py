"""What a worker agrees to do. It is set where the worker starts, and no message can widen it."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from probeid.bank.fixture import unpack
from probeid.errors import CouldNotRunError, CredentialsError, StartError
from probeid.launchers import BundleRequest, NpmRequest, PythonRequest, parse
from probeid.launchers.bundles import parse_bundle
from probeid.launchers.words import without_cmd
from probeid.model.launch import Launch, Target
from probeid.secrets.placeholders import Redactor, reveal, secret_names
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.discovery.host_files import is_system
from probeid_sandbox.interface import File, SandboxError
from probeid_workers import install

_REGISTRY_VARIABLE = re.compile(r"npm_config_.*registry|UV_.*(INDEX|FIND_LINKS).*", re.IGNORECASE)
_REGISTRY_OPTION = re.compile(r"(--registry|-i|--(default-|extra-)?index(-url)?)=(.*)", re.DOTALL)
_WEB_ADDRESSES = re.compile(r"(\s*([\w-]+=)?https?://[^\s,=]+)+\s*")


@dataclass(frozen=True)
class Grant:
    """Secrets for one server. A name alone proves nothing, since any message can claim it."""

    launch: Launch
    secrets: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class WorkerPolicy:
    """What a worker's operator allows jobs to do."""

    mounts: tuple[Path, ...] = ()
    admit: bool = False
    network: bool = False
    scripts: bool = False
    grants: Mapping[str, Grant] = field(default_factory=dict)  # By server name.

    def permit(self, target: Target, fixture: bytes) -> dict[str, str]:
        """The secrets to run this server with. Raises if it may not run here."""
        launch = target.launch
        if target.sandbox == "none":
            raise CouldNotRunError(
                "A worker never runs a server unsandboxed: drop --sandbox none or --broker."
            )
        if launch.allow_scripts and not self.scripts:
            raise _refusal("run install scripts", "--allow-scripts")
        registries = _own_registries(launch)
        if not all(map(_WEB_ADDRESSES.fullmatch, registries)):
            raise CouldNotRunError("A worker takes only an http or https address as a launch's registry.")
        bundle = parse_bundle(without_cmd(launch.command))
        is_fetched = bundle is not None and bundle.sha256 is not None
        if (launch.network or launch.url is not None or registries or is_fetched) and not self.network:
            raise _refusal("reach an address that a launch chooses", "--allow-network")
        secrets = self._secrets(target)
        self._check_paths(map(Path, launch.mounts), secrets)
        if bundle and not is_fetched:
            self._check_paths([Path(bundle.source)], secrets)
        if launch.url is None:
            self._check_paths(_found_by_the_sandbox(target, fixture, secrets), secrets)
        return secrets

    def _secrets(self, target: Target) -> dict[str, str]:
        names = secret_names(target.launch)
        if not names and not target.launch.oauth:
            return {}
        if (grant := self.grants.get(target.name)) is None:
            raise CredentialsError(
                f"The worker has no secrets for {target.name}: list it in its --secrets file."
            )
        granted = reveal(grant.launch, grant.secrets)
        known = {**granted.env, **grant.secrets}
        secrets = {name: known[name] for name in names if name in known}
        if names - secrets.keys() or _identity(reveal(target.launch, secrets)) != _identity(granted):
            raise CredentialsError(
                f"The worker's secrets for {target.name} are for another launch: its --secrets file must "
                "give the same command or URL, variables and headers."
            )
        if any(":" in version for version in target.packages.values()):
            raise CredentialsError(
                f"{target.name} gets no secrets while a pin swaps one package for another."
            )
        return secrets

    def _check_paths(self, paths: Iterable[Path], secrets: Mapping[str, str]) -> None:
        allowed = (*(mount.resolve() for mount in self.mounts), *_own_runtimes())
        for path in sorted(Path(os.path.realpath(path)) for path in paths):
            if not is_system(path) and not any(map(path.is_relative_to, allowed)):
                shown = Redactor(secrets).text(str(path))
                raise _refusal(f"mount {shown}", f"--allow-mount {shown}")


def _refusal(action: str, flag: str) -> CouldNotRunError:
    return CouldNotRunError(f"The worker may not {action}: start it with {flag}.")


def _identity(launch: Launch) -> object:
    return launch.command, launch.url, launch.env, launch.headers


def _own_registries(launch: Launch) -> list[str]:
    """An install has the network, so whoever names its registry chooses an address, or a folder."""
    match parse(launch.command):
        case NpmRequest() as request:
            options = request.install_options
        case PythonRequest() as request:
            options = request.index_options
        case BundleRequest():
            options = ()
        case _:
            return []
    names = (name for name in launch.env if _REGISTRY_VARIABLE.fullmatch(name))
    variables = [launch.env[name] for name in names if name != "UV_INDEX_STRATEGY"]
    return [*(found[4] for found in map(_REGISTRY_OPTION.fullmatch, options) if found), *variables]


def _found_by_the_sandbox(target: Target, fixture: bytes, secrets: Mapping[str, str]) -> set[Path]:
    """A sandbox mounts what a command plainly needs, so naming a script is a way of asking for its folder."""
    prepared = install.prepare(target)
    if prepared.image:
        return set()
    launch = reveal(Launch(command=prepared.command, env=prepared.env), secrets)
    files = {path: File(member.kind) for path, member in unpack(fixture).items()}
    untrusted = target.launch.untrusted or prepared.untrusted
    try:
        return _paths(
            CommandFiles(launch.command, launch.env, files, binds=prepared.binds, untrusted=untrusted)
        )
    except SandboxError as error:
        raise StartError(Redactor(secrets).text(str(error))) from None


@cache
def _own_runtimes() -> frozenset[Path]:
    """The worker's own Python, and the Python and Node on its PATH."""
    paths: set[Path] = set()
    for program in filter(None, (sys.executable, *map(shutil.which, ("python3", "node")))):
        with suppress(SandboxError):
            paths |= _paths(CommandFiles((program,), {}, {}))
    return frozenset(paths)


def _paths(needs: CommandFiles) -> set[Path]:
    return {path.resolve() for path in (*needs.installed, *needs.projects) if path.exists()}
