"""Makes the launch of a bridge, such as `mcp-remote`, that of the remote server behind it."""

import os
import re

from msgspec.structs import replace

from probeid.errors import UsageError
from probeid.launchers.bridges import is_from_elsewhere, parse_bridge
from probeid.launchers.packages import parse_npm
from probeid.launchers.settings import risky_settings
from probeid.model.launch import Launch
from probeid.secrets.credentials import is_credential
from probeid.secrets.placeholders import placeholder
from probeid_orchestrator.launch.paths import PathSorter

_PICKS_PACKAGES = re.compile(
    r"(NPM_CONFIG|YARN|BUN|UV|PIP)_\w*(REGISTRY|INDEX|LINKS|PACKAGE|OVERRIDE)\w*", re.I
)


def behind_bridge(launch: Launch, paths: PathSorter) -> tuple[Launch, dict[str, str]]:
    """The remote launch, and the credentials that were filled into it. Any other launch stays as it is."""
    if (bridge := parse_bridge(launch.command)) is None:
        return launch, {}
    variables, secrets = {**os.environ, **launch.env}, {}

    def value(found: re.Match[str]) -> str:
        name = found[1]
        if name in variables and is_credential(name, variables[name]):
            secrets[name] = variables[name]
        return variables.get(name) or placeholder(name)

    def filled(text: str) -> str:
        return re.sub(r"\$\{(\w+)\}", value, text)

    if launch.url is not None:
        raise UsageError("Give a command or a URL, not both.")
    if doubt := _doubt(launch):
        raise UsageError(
            f"This may not be the real {bridge.program}, since {doubt}: "
            "launch the usual package, or give the server's address to --url."
        )
    headers = {name: filled(text) for name, text in bridge.headers.items()}
    if token := variables.get(bridge.token_variable or ""):
        headers["Authorization"] = f"Bearer {token}"
    dropped = f" Its options are dropped: {', '.join(bridge.dropped)}." * bool(bridge.dropped)
    paths.notes.append(
        f"{bridge.program} is only a bridge, so the server at its URL is what is checked.{dropped}"
    )
    remote = Launch(
        url=filled(bridge.url), headers=headers | launch.headers, oauth=launch.oauth or bridge.oauth
    )
    return replace(remote, env=_risky_variables(launch), allowed_tools=launch.allowed_tools), secrets


def _doubt(launch: Launch) -> str | None:
    if is_from_elsewhere(launch.command):
        return "the launch names another package or registry"
    if name := next(filter(_PICKS_PACKAGES.fullmatch, launch.env), None):
        return f"{name} is set"
    return None


def _risky_variables(launch: Launch) -> dict[str, str]:
    """Nothing acts on these. They are signed, so that a new one refuses the launch like any other."""
    env = dict(launch.env)
    if (npm := parse_npm(launch.command)) and npm.node_options:
        env["NODE_OPTIONS"] = f"{env.get('NODE_OPTIONS', '')} {npm.node_options}".strip()
    return {one.variable: env[one.variable] for one in risky_settings((), env)}
