"""Whole commands against whole baselines."""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.corpus import CACHE, SERVERS, banks
from benchmarks.speed.timing import PROBEID, Row, median_seconds, process
from benchmarks.support.fleet import redis_server, worker

HERE = Path(__file__).parent
ENTRIES = 2048


def start_up() -> Iterator[Row]:
    ours, bare = median_seconds(
        [process(PROBEID, "--help"), process(sys.executable, "-c", "import click")], 31
    )
    yield Row('`probeid --help`, against `python -c "import click"`', ours, bare)


def whole_verification() -> Iterator[Row]:
    """`verify` spends about 0.35 s on imports before its server starts, and wins it back in flight."""
    options = ["--tool=get-sum", "--tool=echo", f"--probes={ENTRIES // 2}"]
    admitted = banks.admitted("speed", SERVERS["everything"], options=options)
    steps = [step for entry in admitted.bank().recording.entries for step in entry.steps]
    calls = banks.FOLDER / "speed-calls.json"
    calls.write_text(
        json.dumps([{"name": each.call.tool, "arguments": each.call.arguments} for each in steps])
    )
    server = admitted.server.command()
    ours, bare, sdk = median_seconds(
        [
            process(PROBEID, "verify", "speed", "--full", "--depth=0", env=banks.ENV),
            process(sys.executable, HERE / "bare_client.py", calls, *server),
            process(sys.executable, HERE / "sdk_client.py", calls, *server),
        ],
        rounds=21,
    )
    work = f"`verify --full --depth 0`, {len(steps):,} entries"
    yield Row(f"{work}, against a bare serial client", ours, bare)
    yield Row(f"{work}, against the SDK's client", ours, sdk)


def audit_on_celery() -> Iterator[Row]:
    servers = {}
    for name, server in SERVERS.items():
        banks.admitted(name)
        program, *arguments = server.command()
        servers[name] = {"command": program, "args": arguments, "env": server.env}
    config = banks.FOLDER / "corpus.json"
    config.write_text(json.dumps({"mcpServers": servers}))
    audit = (PROBEID, "audit", "--json", "--config", config)
    calls: dict[bool, list[int]] = {True: [], False: []}  # By whether it ran on Celery.
    with (
        TemporaryDirectory() as folder,
        redis_server(folder) as url,
        worker(url, "--concurrency", os.cpu_count(), "--allow-mount", CACHE),
    ):

        def run(*broker: str) -> None:
            servers = json.loads(process(*audit, *broker, env=banks.ENV, codes=(0, 3))())["servers"]
            calls[bool(broker)].append(sum(tool["calls"] for one in servers for tool in one["tools"]))

        celery, local = median_seconds([partial(run, "--broker", url), run], rounds=3)
    yield Row("Audit of the corpus on Celery, against the local executor", celery, local)
    # They differ much only where a flake was followed up, which may happen on either.
    yield Row("The calls of those audits", median(calls[True]), median(calls[False]), "calls")
