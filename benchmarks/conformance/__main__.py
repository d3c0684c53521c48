"""The conformance suite with the proxy and without: `python -m benchmarks.conformance`. Needs Node 22.

The suite reaches the proxy through a bridge from HTTP to stdio, so each run has a control. A local server
is compared with the same server behind the bridge alone. A remote one is compared with the suite's direct
run or, where the bridge alone changes a check, with the bridge's.
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from benchmarks.agent import Agent
from benchmarks.conformance import suite
from benchmarks.conformance.bridge import Bridge
from benchmarks.proxied import save
from probeid import limits

REVISIONS = ("2025-11-25", "2026-07-28")
_PROBEID = (sys.executable, "-m", "probeid_orchestrator")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the banks and the suite's records here")
    parser.add_argument("--revision", choices=REVISIONS, action="append")
    options = parser.parse_args()
    on_stdio, on_http = suite.install()
    with tempfile.TemporaryDirectory() as scratch, _remote(on_http) as url:
        folder = (options.folder or Path(scratch)).absolute()
        env = os.environ | {"PROBEID_HOME": str(folder / "home"), "PROBEID_STORE": str(folder / "store")}
        with Agent(on_stdio) as agent:
            tools = [tool["name"] for tool in agent.request("tools/list", {})["result"]["tools"]]
        commands = {
            "bridge": on_stdio,
            "local": _proxy("local", ["--", *on_stdio], folder, env),
            "remote": _proxy(
                "remote", [f"--url={url}", *(f"--allow-tool={one}" for one in tools)], folder, env
            ),
        }
        summary = {}
        for revision in options.revision or REVISIONS:
            records = Path(tempfile.mkdtemp(prefix=f"{revision}-", dir=folder))
            results = {"direct": suite.run(url, revision, records / "direct")}
            for name, command in commands.items():
                with _bridged(command, env) as bridged:
                    results[name] = suite.run(bridged, revision, records / name)
            summary[revision] = _report(revision, results)
    save("conformance", summary)
    sys.exit(any(one["local"] or one["remote"] for one in summary.values()))


def _proxy(name: str, launch: Sequence[str], folder: Path, env: Mapping[str, str]) -> list[str]:
    """The proxy's command, with its verdicts cached: the suite would not wait for a verification."""
    if not (folder / "store" / "banks" / f"{name}.bank").exists():
        subprocess.run(
            [*_PROBEID, "admit", name, "--probes=12", *launch], env=env, check=True, stdout=sys.stderr
        )
    command = [*_PROBEID, "proxy", name, *launch]
    with Agent(command, env=env) as agent:
        agent.call("", {})
    return command


def _report(revision: str, results: Mapping[str, suite.Results]) -> dict[str, list[str]]:
    for name, scenarios in results.items():
        statuses = [[status for _, status in checks.elements()] for checks in scenarios.values()]
        passed = sum("FAILURE" not in one for one in statuses)
        checks = f"{sum(one.count('SUCCESS') for one in statuses)} of {sum(map(len, statuses))} checks"
        print(f"{revision} {name:6}  {passed} of {len(statuses)} scenarios and {checks} pass")
    direct, bridge, remote = results["direct"], results["bridge"], results["remote"]
    differing = {
        "bridge": sorted(_differing(direct, bridge)),
        "local": sorted(_differing(bridge, results["local"])),
        "remote": sorted(_differing(direct, remote) & _differing(bridge, remote)),
    }
    for name, names in differing.items():
        print(f"{revision} {name:6}  differs on {len(names)} checks", *names, sep="\n    ", flush=True)
    return differing


def _differing(one: suite.Results, other: suite.Results) -> set[str]:
    left, right = (
        {
            (f"{scenario}: {check}", status, count)
            for scenario, checks in results.items()
            for (check, status), count in checks.items()
        }
        for results in (one, other)
    )
    return {name for name, _, _ in left ^ right}


@contextmanager
def _remote(command: Sequence[str]) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(
        [*command, f"--port={port}"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            deadline = time.monotonic() + limits.START_SECONDS
            while not _is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit("The reference server did not start.")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _bridged(command: Sequence[str], env: Mapping[str, str]) -> Iterator[str]:
    server = uvicorn.Server(
        uvicorn.Config(Bridge(command, env).app, log_level="critical", timeout_graceful_shutdown=1)
    )
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    main()
