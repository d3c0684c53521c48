"""ProbeID's client as the suite starts it, with a scenario's URL. It lists the tools and calls each."""

import json
import os
import sys
import tempfile
import webbrowser
from collections.abc import Iterator

import httpx2

from probeid import limits
from probeid.bank import fixture
from probeid.model.launch import Client, Generation, OAuthClient, Target, Watch
from probeid.model.listing import Listing
from probeid.model.offers import READ_RESOURCE
from probeid.model.values import JsonObject
from probeid_orchestrator.launch.build import build_launch
from probeid_workers.hosts.interface import Controls
from probeid_workers.protocol.inputs import Inputs
from probeid_workers.protocol.versions import STATELESS_VERSION
from probeid_workers.server import ObservedServer

_DOCUMENT = (
    "https://conformance-test.local/client-metadata.json"  # The suite expects it, and fetches nothing.
)
_ECHO, _ECHOED = "json_schema_echo", "json_schema_2020_12_tool"
_VALUES = {"number": 2, "integer": 2, "string": "a", "boolean": True, "array": [], "object": {}}


class _Approving(webbrowser.BaseBrowser):
    """The suite's authorization server approves at once, so a user has only redirects to follow."""

    def open(self, url: str, new: int = 0, autoraise: bool = True) -> bool:
        httpx2.get(url, follow_redirects=True, trust_env=False)
        return True


def main(url: str) -> None:
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    is_stateless = os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"] == STATELESS_VERSION
    generation: Generation = "stateless" if is_stateless else "handshake"
    built, files = build_launch(url=url, oauth=_oauth(scenario, context)), fixture.pack({})
    target = Target(
        scenario, built.launch, fixture.digest(files), None, generation, watch=Watch(client=Client())
    )
    # It fills in forms as it does in a sandbox. Left to itself, it declines those of a remote server.
    controls = Controls(inputs=Inputs(is_offered=True, consents=True))
    with ObservedServer(target, files, built.secrets, controls) as server:
        listing, _ = server.start()
        for tool, arguments in _calls(listing, context):
            print(tool, server.call(tool, arguments, limits.CALL_SECONDS).status)


def _oauth(scenario: str, context: JsonObject) -> bool | OAuthClient:
    """What a user would give, who had been told what the scenario tells."""
    if "client_id" in context:
        return OAuthClient(context["client_id"], context.get("client_secret"))
    return OAuthClient(_DOCUMENT) if scenario == "auth/basic-cimd" else scenario.startswith("auth/")


def _calls(listing: Listing, context: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    tools = {name: tool for name, tool in listing.tools.items() if name != READ_RESOURCE}
    yield from ((READ_RESOURCE, {"uri": uri}) for uri in listing.resources)
    if "toolCalls" in context:
        yield from ((call["name"], call["arguments"]) for call in context["toolCalls"])
    elif _ECHO in tools:
        yield _ECHO, {"schema": tools[_ECHOED]["inputSchema"]}
    else:
        for name, tool in tools.items():
            fields = tool.get("inputSchema", {}).get("properties", {})
            yield name, {key: _VALUES.get(field.get("type")) for key, field in fields.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"PROBEID_HOME": home, "BROWSER": "approving"}
        webbrowser.register("approving", _Approving, preferred=True)
        main(sys.argv[-1])
