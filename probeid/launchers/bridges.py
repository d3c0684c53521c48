"""Understands `mcp-remote` and its kin: programs that only carry stdio to a server at a URL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from probeid.errors import UsageError
from probeid.launchers.packages import parse_npm, parse_python
from probeid.launchers.words import program_name

_BRIDGES = ("mcp-remote", "supergateway", "mcp-proxy", "mcp-remote-client", "fastmcp-remote")
# Each bridge's own package, in its own registry.
_FROM_NPM = {"mcp-remote": "mcp-remote", "mcp-remote-client": "mcp-remote", "supergateway": "supergateway"}
_FROM_PYPI = ("mcp-proxy", "fastmcp-remote")
_SCRIPT = re.compile(rf".*/({'|'.join(_BRIDGES)})(/dist/(proxy|index)\.js)?")
_URL = re.compile(r"https?://.+|\$\{[^{}]+\}", re.IGNORECASE | re.DOTALL)
_URL_FLAGS = ("--sse", "--streamableHttp", "--streamable-http", "--url")
_HEADER_FLAGS = ("--header", "--headers", "-H")
_SIGNS_IN = re.compile(r"--(static-oauth-.*|client-metadata-url|device-code|auth-timeout|resource)")
# With these it is more than a bridge, or has credentials that only it can get.
_INSTEAD = {
    "--stdio": "launch the command after --stdio",
    "--named-server": "launch each of those servers' own commands",
    "--named-server-config": "run `probeid audit` on that file",
    **dict.fromkeys(("--header-command", "--header-file"), "give --url URL --header 'NAME: VALUE'"),
    **dict.fromkeys(("--client-credentials", "--client-secret"), "give --url URL --token-from VARIABLE"),
}
_SWITCHES = re.compile(
    r"--(allow-http|debug|silent|ipv4|enable-proxy|keep-alive|no-.*|disable-.*|skip-.*|use-id-token"
    r"|device-code|stateless|stateful|pass-environment)"
)


@dataclass(frozen=True)
class BridgeRequest:
    """The remote server that a bridge stands for. `${NAME}` in it is still to be filled in."""

    program: str
    url: str
    headers: dict[str, str]
    oauth: bool
    dropped: tuple[str, ...]
    token_variable: str | None  # The bridge sends it as a bearer token, if it is set.


def is_bridge(command: Sequence[str]) -> bool:
    try:
        return _bridge(command) is not None
    except UsageError:
        return False


def _bridge(command: Sequence[str]) -> tuple[str, Sequence[str]] | None:
    if npm := parse_npm(command):
        name, arguments = npm.program or npm.packages[0][0], npm.arguments
    elif python := parse_python(command):
        name, arguments = python.program, python.arguments
    elif command[1:] and program_name(command[0]) == "node" and (found := _SCRIPT.fullmatch(command[1])):
        name, arguments = found[1], tuple(command[2:])
    else:
        name, arguments = program_name(command[0]) if command else "", tuple(command[1:])
    return (name, arguments) if name in _BRIDGES else None


def is_from_elsewhere(command: Sequence[str]) -> bool:
    """Whether a bridge's `npx` or `uvx` line installs anything but that bridge from the usual registry."""
    if npm := parse_npm(command):
        names = [name for name, _ in npm.packages]
        has_registry = any(option.startswith("--registry") for option in npm.install_options)
        return has_registry or names != [_FROM_NPM.get(npm.program or names[0])]
    if python := parse_python(command):
        is_alone = [(one.name, one.git) for one in python.requirements] == [(python.program, "")]
        return not is_alone or python.program not in _FROM_PYPI or bool(python.index_options or python.files)
    return False


def parse_bridge(command: Sequence[str]) -> BridgeRequest | None:
    if (bridge := _bridge(command)) is None:
        return None
    program, rest = bridge[0], list(bridge[1])
    urls, headers, others = [], {}, []
    while rest:
        flag, equals, value = (word := rest.pop(0)).partition("=")
        if not word.startswith("-"):
            urls.append(word)
            continue
        if flag in _INSTEAD:
            raise UsageError(f"With {flag}, {program} cannot be read as a remote server: {_INSTEAD[flag]}.")
        if not equals and rest and not rest[0].startswith("--") and not _SWITCHES.fullmatch(flag):
            value = rest.pop(0)
        if flag in _URL_FLAGS:
            urls.insert(0, value)
        elif flag in _HEADER_FLAGS:
            name, colon, text = value.partition(":")
            headers[name.strip()] = text.strip() if colon or not rest else rest.pop(0)
        elif flag == "--oauth2Bearer":
            headers["Authorization"] = f"Bearer {value}"
        else:
            others.append(flag)
    if not urls or not _URL.fullmatch(urls[0]):
        raise UsageError(
            f"The {program} launch names no URL: give --url, or launch the server's own command."
        )
    oauth = any(map(_SIGNS_IN.fullmatch, others))
    token = "API_ACCESS_TOKEN" if program == "mcp-proxy" else None
    return BridgeRequest(program, urls[0], headers, oauth, tuple(dict.fromkeys(others)), token)
