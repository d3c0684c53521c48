"""Turns a registry's entry into launches. A stranger wrote it, so it is given nothing of this machine."""

import ipaddress
import re
import socket
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import TypeVar
from urllib.parse import urlsplit

from msgspec.structs import replace

from probeid import limits
from probeid.errors import CredentialsError, UsageError
from probeid.launchers.bundles import bundle_command
from probeid.model.launch import Launch
from probeid.model.values import Json
from probeid.secrets.dummies import names_account
from probeid.secrets.placeholders import secret_names
from probeid_orchestrator.census import made_up
from probeid_orchestrator.census.entries import NOT_ASKED_FOR, CensusEntry, NotRun, Permissions, Status
from probeid_orchestrator.census.sources import inputs, runners, server_json
from probeid_orchestrator.census.sources.inputs import UnusableError, malformed
from probeid_orchestrator.census.sources.server_json import Package, RegistryTransport

T = TypeVar("T")

_NAMES = {
    **runners.NAMES,
    # A colon is followed only by a port, a tag or a digest: engines read `dir:/path` as a place on the host.
    "oci": re.compile(
        r"[a-z0-9][\w.-]*(:\d+)?(/[a-z0-9][\w.-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?", re.ASCII
    ),
}
_ENGINE_TRANSPORT = re.compile(r"(dir|oci|docker|tarball|ostree|sif|\w+-(archive|daemon|storage)):")
_PUBLIC_INDEX = {
    "npm": re.compile(r"((registry|www)\.)?npmjs\.(org|com)"),
    "pypi": re.compile(r"(www\.)?pypi\.(python\.)?org"),
}
_RELEASE_FILE = re.compile(r"https://(www\.)?(github|gitlab)\.com/")  # As the official registry allows.
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [ -~]*", re.ASCII)


def entries_of(item: Json, place: str, allowed: Permissions) -> Iterator[CensusEntry]:
    """One entry for the first package that can be run, and one for the first remote that can be reached."""
    if isinstance(item, UsageError):
        yield CensusEntry(place, not_run=NotRun(str(item), item.cause))
        return
    if isinstance(item, dict) and not server_json.is_latest(item):
        return
    name = server_json.server_fields(item).get("name") if isinstance(item, dict) else None
    if not isinstance(name, str) or not 0 < len(name.strip()) <= limits.REGISTRY_NAME_CHARACTERS:
        yield CensusEntry(place, not_run=NotRun("the entry has no usable name", UsageError.cause))
        return
    name = name.strip().encode(errors="backslashreplace").decode()
    try:
        server = server_json.read_server(item)
    except ValueError as error:
        yield CensusEntry(name, not_run=NotRun(f"the entry is malformed: {error}", UsageError.cause))
        return
    version = server.version.strip()[: limits.REGISTRY_NAME_CHARACTERS]
    status: Status = "deprecated" if server.status == "deprecated" else "active"
    if server.status == "deleted":  # Often for being malware.
        yield CensusEntry(name, Launch(), NotRun("deleted from the registry"), version, "deleted")
        return
    if server.packages or not server.remotes:
        entry = _first_usable(server.packages, _package, allowed)
        yield replace(entry, name=name, version=version, status=status)
    if server.remotes and (allowed.remote or not server.packages):
        remote = f"{name} (remote)" if server.packages else name
        entry = _first_usable(server.remotes, _remote, allowed)
        yield replace(entry, name=remote, version=version, status=status)


def _first_usable(
    ways: Sequence[T], build: Callable[[T, Permissions], CensusEntry], allowed: Permissions
) -> CensusEntry:
    reasons = []
    for way in ways:
        try:
            return _checked(build(way, allowed))
        except UnusableError as error:
            reasons.append(error.not_run)
    return CensusEntry("", not_run=reasons[0] if reasons else NotRun("lists no package and no remote"))


def _package(package: Package, allowed: Permissions) -> CensusEntry:
    command = _command(package, allowed)
    is_image = command[0] == "docker"
    declared = [one for one in package.environment_variables if made_up.may_set(one.name)]
    env = (_container_variables(package) if is_image else {}) | inputs.pairs(declared, inputs.made_up_value)
    unset = [one for one in declared if one.name not in env and made_up.is_variable_name(one.name)]
    launch = Launch(
        command=command,
        env=env,
        allow_scripts=allowed.scripts and not is_image,
        untrusted=True,
        made_up=tuple(one.name for one in declared if one.name in env and inputs.is_made_up(one)),
    )
    optional = inputs.pairs((replace(one, is_required=True) for one in unset), inputs.made_up_value)
    credentials = tuple(one.name for one in unset if one.is_secret or names_account(one.name))
    return CensusEntry("", launch, optional=optional, credentials=credentials)


def _command(package: Package, allowed: Permissions) -> tuple[str, ...]:
    kind = package.registry_type.strip().lower()
    kind = "oci" if kind == "docker" else kind
    name, version = (package.identifier or package.name).strip(), package.version.strip()
    if kind not in (*_NAMES, "mcpb"):
        raise UnusableError(f"packages of type {kind or 'unknown'!r} are not supported")
    if package.transport.type.strip().lower() != "stdio":
        raise UnusableError(f"its package serves {package.transport.type}, and only stdio can be isolated")
    if kind == "mcpb":
        return _bundle(name, package.file_sha256.strip(), allowed)
    if (
        not _NAMES[kind].fullmatch(name)
        or not runners.VERSION.fullmatch(version)
        or _ENGINE_TRANSPORT.match(name)
    ):
        raise malformed(f"{name!r} at {version!r} is not a package in a registry")
    arguments = inputs.words(package.package_arguments)
    if kind == "oci":
        return ("docker", "run", _image(package, name, version, allowed), *arguments)
    runner = ("npx", "-y") if kind == "npm" else ("uvx",)
    rest = runners.runner_words(kind, name, version, inputs.words(package.runtime_arguments), arguments)
    return (*runner, *_registry_option(kind, package.registry_base_url, allowed), *rest)


def _bundle(url: str, sha256: str, allowed: Permissions) -> tuple[str, ...]:
    """Its manifest says how it starts, so the entry's arguments are left out."""
    try:
        command = bundle_command(url, sha256)
    except UsageError:
        raise malformed("a bundle needs an http or https address, and its fileSha256") from None
    is_allowed = url.startswith(tuple(f"{index.rstrip('/')}/" for index in allowed.indexes))
    if not is_allowed and not _RELEASE_FILE.match(url):
        raise UnusableError(f"its bundle comes from {_host(url)}, which needs --allow-registry")
    return command


def _registry_option(kind: str, url: str, allowed: Permissions) -> list[str]:
    """A public package comes through the operator's own npm or uv settings, and so through their mirror."""
    url = url.strip().rstrip("/")
    if url in (index.rstrip("/") for index in allowed.indexes):
        return [f"--registry={url}" if kind == "npm" else f"--default-index={url}"]
    if url and not _PUBLIC_INDEX[kind].fullmatch(_host(url)):
        raise UnusableError(f"its package comes from {url}, which needs --allow-registry")
    return []


def _image(package: Package, name: str, version: str, allowed: Permissions) -> str:
    first, slash, _ = name.partition("/")
    names_host = bool(slash and (first == "localhost" or re.search("[.:A-Z]", first)))  # As engines have it.
    if not names_host and (base := package.registry_base_url.strip()):
        first, names_host = base.split("://")[-1].partition("/")[0].lower(), True
        name = f"{first}/{name}"
        if not _NAMES["oci"].fullmatch(name):
            raise malformed(f"{name!r} is not an image")
    if names_host and not allowed.private and _is_private(first.partition(":")[0], resolve=True):
        raise UnusableError(f"its image is at {first}, a private address, which needs --allow-private")
    return name if not version or ":" in name.rpartition("/")[2] else f"{name}:{version}"


def _container_variables(package: Package) -> dict[str, str]:
    """All that is taken of the runtime's arguments: the rest could mount, or open the network."""
    words = inputs.words(one for one in package.runtime_arguments if one.name in ("-e", "--env"))
    pairs = (word.split("=", 1) for word in words if "=" in word)
    return {name: value for name, value in pairs if made_up.may_set(name)}


def _remote(remote: RegistryTransport, allowed: Permissions) -> CensusEntry:
    if not allowed.remote:
        raise UnusableError(NOT_ASKED_FOR.reason)
    url = inputs.filled(remote.url.strip(), remote.variables, inputs.refuse)
    headers = inputs.pairs(remote.headers, inputs.refuse)
    if not url.lower().startswith(("http://", "https://")) or not _host(url) or not url.isprintable():
        raise malformed("its URL is not an http or https address")
    if blank := re.search(r"\{([\w-]+)\}", url):
        raise UnusableError(f"needs a value for {blank[1]}, and gives no default")
    if any(re.search(r"\{\w+\}", text) for text in headers.values()):
        raise UnusableError(f"needs a value for {', '.join(headers)}", CredentialsError.cause)
    if not all(_HEADER.fullmatch(f"{name}: {value}") for name, value in headers.items()):
        raise malformed("one of its headers cannot be sent")
    if not allowed.private and _is_private(_host(url)):
        raise UnusableError(f"{_host(url)} is a private address, which needs --allow-private")
    return CensusEntry("", Launch(url=url, headers=headers, untrusted=not allowed.private))


def _checked(entry: CensusEntry) -> CensusEntry:
    launch = replace(entry.launch, env=entry.launch.env | entry.optional)
    text = "".join((*launch.command, launch.url or "", *launch.env.values(), *launch.headers.values()))
    if secret_names(launch):
        raise malformed("it asks for one of the operator's secrets")
    if len(text) > limits.REGISTRY_ENTRY_BYTES or re.search("[\0\ud800-\udfff]", text):
        raise malformed("its launch is too long, or holds a character that no command line can")
    if not all(map(made_up.is_variable_name, launch.env)):
        raise malformed("one of its variables has no valid name")
    return entry


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        return parts.hostname or "" if parts.port != 0 else ""
    except ValueError:
        return ""


@lru_cache(maxsize=256)
def _is_private(host: str, *, resolve: bool = False) -> bool:
    """Connects to nothing. Without `resolve` a name passes: a remote server's is checked on connecting."""
    host = host.lower().rstrip(".")
    if host == "localhost" or host.endswith(".localhost"):
        return True
    try:
        found = socket.getaddrinfo(host, None, flags=0 if resolve else socket.AI_NUMERICHOST)
    except (OSError, UnicodeError):
        return False
    from probeid_workers.remote.addresses import is_public  # Its HTTP stack is slow to import.

    return not all(is_public(ipaddress.ip_address(address[0])) for *_, address in found)
