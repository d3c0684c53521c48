"""The parts of the MCP registry's `server.json` that say how a server starts, in old and new spellings."""

import re

import msgspec
from msgspec import Struct

from probeid.model.values import Json, JsonObject

OFFICIAL = "io.modelcontextprotocol.registry/official"

_RENAMED = {"registryName": "registryType", "transportType": "type"}
_TEXT_FIELDS = ("value", "default", "placeholder", "version")  # Publishers write booleans there.


class Input(Struct, frozen=True, rename="camel"):
    """An argument, a variable of the environment, a header, or a `{variable}` within one of those."""

    type: str = ""
    name: str = ""
    description: str = ""
    value: str | None = None
    default: str | None = None
    placeholder: str = ""  # An example.
    value_hint: str = ""
    format: str = ""
    choices: tuple[Json, ...] = ()
    is_required: bool = False
    is_secret: bool = False
    variables: "dict[str, Input]" = {}


class RegistryTransport(Struct, frozen=True):
    """How a package or a remote server is spoken to."""

    type: str = "stdio"
    url: str = ""
    headers: tuple[Input, ...] = ()
    variables: dict[str, Input] = {}


class Package(Struct, frozen=True, rename="camel"):
    """One way to install and start a registry's server."""

    registry_type: str = ""
    registry_base_url: str = ""
    identifier: str = ""
    name: str = ""  # What `identifier` used to be called.
    version: str = ""
    file_sha256: str = ""
    transport: RegistryTransport = RegistryTransport()
    runtime_arguments: tuple[Input, ...] = ()
    package_arguments: tuple[Input, ...] = ()
    environment_variables: tuple[Input, ...] = ()


class _RegistryMeta(Struct, frozen=True):
    """What a registry adds to an entry."""

    version: str = ""
    status: str = ""


class RegistryServer(Struct, frozen=True, rename="camel"):
    """One version of a server, as a registry lists it."""

    name: str
    version: str = ""
    status: str = ""
    packages: tuple[Package, ...] = ()
    remotes: tuple[RegistryTransport, ...] = ()


def server_fields(item: JsonObject) -> JsonObject:
    """An item of the API wraps the file; earlier ones were the file itself."""
    inner = item.get("server")
    return inner if isinstance(inner, dict) else item


def is_latest(item: JsonObject) -> bool:
    """Read by itself, so that an old version is known for one even if it is malformed."""
    marks = _official(item), *map(server_fields(item).get, ("versionDetail", "version_detail"))
    said = (mark.get("isLatest", mark.get("is_latest")) for mark in marks if isinstance(mark, dict))
    return not any(str(one).lower() in ("false", "0") for one in said)


def read_server(item: JsonObject) -> RegistryServer:
    """Raises `ValueError` with the field that is wrong."""
    try:
        fields = _normalized(server_fields(item))
        server = msgspec.convert(fields, RegistryServer, strict=False)
        detail = msgspec.convert(fields.get("versionDetail", {}), _RegistryMeta, strict=False)
        listed = msgspec.convert(_normalized(_official(item)), _RegistryMeta, strict=False)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(str(error)) from None
    status = (listed.status or server.status).strip().lower()
    return msgspec.structs.replace(server, version=server.version or detail.version, status=status)


def _official(item: JsonObject) -> Json:
    meta = item.get("_meta")
    return meta.get(OFFICIAL) or {} if isinstance(meta, dict) else {}


def _normalized(value: Json, keys_are_names: bool = False) -> Json:
    """camelCase keys, no nulls, and text wherever the format asks for text."""
    if isinstance(value, list):
        return [_normalized(child) for child in value]
    if not isinstance(value, dict):
        return value
    if keys_are_names:
        return {key: _normalized(child) for key, child in value.items()}
    fields = {}
    for key, child in value.items():
        key = re.sub(r"(?<=[a-z])_([a-z])", lambda match: match[1].upper(), key)
        if key in _TEXT_FIELDS and isinstance(child, bool):
            child = str(child).lower()
        if child is not None and key != "_meta":
            fields[_RENAMED.get(key, key)] = _normalized(child, key == "variables")
    return fields
