"""Makes the launch of a bridge, such as `mcp-remote`, that of the remote server behind it."""

import os
import re

from msgspec.structs import replace

from probeid.errors import UsageError
from probeid.launchers.bridges import parse_bridge
from probeid.model.launch import Launch
from probeid.secrets.credentials import is_credential
from probeid.secrets.placeholders import placeholder


def behind_bridge(launch: Launch, notes: list[str]) -> tuple[Launch, dict[str, str]]:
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
    headers = {name: filled(text) for name, text in bridge.headers.items()}
    if token := variables.get(bridge.token_variable or ""):
        headers["Authorization"] = f"Bearer {token}"
    dropped = f" Its options are dropped: {', '.join(bridge.dropped)}." * bool(bridge.dropped)
    notes.append(f"{bridge.program} is only a bridge, so the server at its URL is what is checked.{dropped}")
    remote = Launch(
        url=filled(bridge.url), headers=headers | launch.headers, oauth=launch.oauth or bridge.oauth
    )
    return replace(remote, allowed_tools=launch.allowed_tools), secrets
