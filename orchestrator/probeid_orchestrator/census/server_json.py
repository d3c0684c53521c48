"""The parts of the MCP registry's `server.json` that say how a server starts, in old and new spellings."""

import re

import msgspec
from msgspec import Struct

from probeid.values import Json, JsonObject

OFFICIAL = "io.modelcontextprotocol.registry/official"

_RENAMED = {"registryName": "registryType", "transportType": "type"}
_TEXT_FIELDS = ("value", "default", "version")  # Publishers write numbers and booleans there.


class Input(Struct, frozen=True, rename="camel"):
    """An argument, a variable of the environment, a header, or a `{variable}` within one of those."""

    type: str = ""
    name: str = ""
    description: str = ""
    value: str | None = None
    default: str | None = None
    value_hint: str = ""
    format: str = ""
    choices: tuple[Json, ...] = ()
    is_required: bool = False
    is_secret: bool = False
    variables: "dict[str, Input]" = {}


class Transport(Struct, frozen=True):
    type: str = "stdio"
    url: str = ""
    headers: tuple[Input, ...] = ()
    variables: dict[str, Input] = {}


class Package(Struct, frozen=True, rename="camel"):
    registry_type: str = ""
    registry_base_url: str = ""
    identifier: str = ""
    name: str = ""  # What `identifier` used to be called.
    version: str = ""
    transport: Transport = Transport()
    runtime_arguments: tuple[Input, ...] = ()
    package_arguments: tuple[Input, ...] = ()
    environment_variables: tuple[Input, ...] = ()


class _VersionDetail(Struct, frozen=True, rename="camel"):
    version: str = ""
    is_latest: bool = True


class _Official(Struct, frozen=True, rename="camel"):
    status: str = ""
    is_latest: bool = True


class Server(Struct, frozen=True, rename="camel"):
    name: str
    version: str = ""
    status: str = ""
    is_latest: bool = True
    packages: tuple[Package, ...] = ()
    remotes: tuple[Transport, ...] = ()


def server_fields(item: JsonObject) -> JsonObject:
    """An item of the API wraps the file; earlier ones were the file itself."""
    inner = item.get("server")
    return inner if isinstance(inner, dict) else item


def read_server(item: JsonObject) -> Server:
    """Raises `ValueError` with the field that is wrong."""
    meta = item.get("_meta")
    try:
        fields = _normalized(server_fields(item))
        server = msgspec.convert(fields, Server, strict=False)
        detail = msgspec.convert(fields.get("versionDetail", {}), _VersionDetail, strict=False)
        official = _normalized(meta.get(OFFICIAL) or {} if isinstance(meta, dict) else {})
        listed = msgspec.convert(official, _Official, strict=False)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(str(error)) from None
    return msgspec.structs.replace(
        server,
        version=server.version or detail.version,
        status=(listed.status or server.status).strip().lower(),
        is_latest=listed.is_latest and detail.is_latest,
    )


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
        if key in _TEXT_FIELDS and isinstance(child, bool | int | float):
            child = str(child).lower()
        if child is not None and key != "_meta":
            fields[_RENAMED.get(key, key)] = _normalized(child, key == "variables")
    return fields
