"""What a bundle's `manifest.json` says, and the command that it comes to with the user's settings."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from probeid.errors import CredentialsError, InstallError, UsageError
from probeid.launchers.settings import risky_settings
from probeid.secrets.dummies import dummy_for, names_account
from probeid_sandbox.environment import HOME
from probeid_sandbox.interface import DATA

_VARIABLE = re.compile(r"\$\{([^{}]+)\}")
_SETTING = "user_config."
_FIXED = {"HOME": HOME, "DESKTOP": DATA, "DOCUMENTS": DATA, "DOWNLOADS": DATA, "pathSeparator": "/", "/": "/"}
_RUNNERS = {"node": ["node"], "python": ["python"], "uv": ["uv", "run"]}


class Start(Struct):
    """The manifest's `mcp_config`, or one platform's override of it."""

    command: str = ""
    args: list[str] | None = None
    env: dict[str, str] | None = None
    platform_overrides: dict[str, "Start"] = {}


class BundledServer(Struct):
    """The manifest's `server`."""

    type: str = ""
    entry_point: str = ""
    mcp_config: Start = msgspec.field(default_factory=Start)


class UserSetting(Struct):
    """One entry of the manifest's `user_config`."""

    type: str = "string"
    required: bool = False
    sensitive: bool = False
    default: Any = None


class Compatibility(Struct):
    """The versions of Python or Node that a bundle runs on."""

    runtimes: dict[str, str] = {}


class Manifest(Struct):
    """The parts of a manifest that say how its server is started."""

    name: str
    server: BundledServer
    version: str = ""
    user_config: dict[str, UserSetting] = {}
    compatibility: Compatibility = msgspec.field(default_factory=Compatibility)


def read_manifest(data: bytes) -> Manifest:
    try:
        manifest = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InstallError(f"The bundle's manifest.json is malformed: {error}.") from None
    if b"${secret:" in msgspec.json.encode(manifest):
        raise InstallError("The bundle's manifest.json asks for one of your secrets by name.")
    return manifest


def setting_values(
    manifest: Manifest, given: Mapping[str, Sequence[str]], *, is_isolated: bool
) -> dict[str, Sequence[str]]:
    """Each setting's values: those given, the default, or what stands in for a required one."""
    if unknown := sorted(given.keys() - manifest.user_config.keys()):
        known = ", ".join(manifest.user_config) or "none"
        raise UsageError(f"The bundle has no setting {unknown[0]}. It has: {known}.")
    return {
        name: given.get(name) or _unset(name, setting, is_isolated)
        for name, setting in manifest.user_config.items()
    }


def risky_lines(manifest: Manifest) -> list[str]:
    """What loads code or weakens TLS in its command and variables, on any platform and with its defaults."""
    defaults = {
        name: texts for name, setting in manifest.user_config.items() if (texts := _defaults(setting))
    }
    platforms = ("", *manifest.server.mcp_config.platform_overrides)
    starts = (start_of(manifest, platform, "bundle", defaults) for platform in platforms)
    found = (one for words, env in starts for one in risky_settings(words, env))
    return sorted({f"{one.variable or 'option'} {one.meaning!r} {one.effect}" for one in found})


def _defaults(setting: UserSetting) -> list[str]:
    defaults = setting.default if isinstance(setting.default, list) else [setting.default]
    return [str(one).lower() if isinstance(one, bool) else str(one) for one in defaults if one is not None]


def _unset(name: str, setting: UserSetting, is_isolated: bool) -> list[str]:
    texts = _defaults(setting)
    if setting.type == "directory" and not any("${__dirname}" in text for text in texts):
        return [DATA] if any(texts) or setting.required else []  # A default names the user's own data.
    if any(texts) or not setting.required:
        return texts
    is_credential = setting.sensitive or names_account(name)
    if is_credential and is_isolated:
        return [dummy_for(name)]
    error = CredentialsError if is_credential else UsageError
    raise error(f"The bundle needs its setting {name}: add {name}=VALUE after the bundle in the launch.")


def start_of(
    manifest: Manifest, platform: str, folder: str, settings: Mapping[str, Sequence[str]]
) -> tuple[list[str], dict[str, str]]:
    """The command and variables, for a bundle that is unpacked in `folder`."""
    server, base = manifest.server, manifest.server.mcp_config
    override = base.platform_overrides.get(platform, Start())
    program = override.command or base.command
    arguments = (base.args if override.args is None else override.args) or []
    words = [program, *arguments] if program else [*_RUNNERS.get(server.type, []), server.entry_point]
    fixed = _FIXED | {"__dirname": folder}

    def filled(text: str) -> str:
        return _VARIABLE.sub(lambda found: fixed.get(found[1], found[0]), text)

    lists = {f"${{{_SETTING}{name}}}": list(map(filled, values)) for name, values in settings.items()}

    def expanded(text: str) -> str:
        return _VARIABLE.sub(lambda found: ",".join(lists.get(found[0], [filled(found[0])])), text)

    command: list[str] = []
    for word in words:
        # An unset value stays as an empty word after a flag, which would else take the next word.
        is_value = bool(command) and command[-1].startswith("-")
        command += (lists[word] or [""] * is_value) if word in lists else [expanded(word)]
    # The specification's example adds one variable for a platform, so the others are kept.
    env = (base.env or {}) | (override.env or {})
    return command, {name: expanded(text) for name, text in env.items() if lists.get(text) != []}
