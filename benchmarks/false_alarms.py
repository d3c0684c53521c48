"""Verifies each unchanged corpus server many times: today, with its clock ahead, and moved elsewhere.

Every run is appended to a journal, so an interrupted benchmark goes on where it stopped.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import product
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.json import decode, encode

from benchmarks.corpus import SERVERS, banks
from probeid.model.report import Report
from probeid_orchestrator.store import Home, Store
from probeid_sandbox.clock import AHEAD_VARIABLE

FOLDER = banks.RESULTS / "false-alarms"
JOURNAL = FOLDER / "runs.jsonl"
DAYS_AHEAD = (1, 213)


class Runtimes(NamedTuple):
    node: str  # A folder that holds `node`.
    python: str


class Run(Struct):
    server: str
    bank: str  # Its digest: runs against a bank that has been replaced no longer count.
    days_ahead: int
    verdict: str
    tools: dict[str, str]
    weak: list[str]
    calls: int
    seconds: float
    moved: bool = False


@contextmanager
def elsewhere(name: str, runtimes: Runtimes) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The launch and variables of the same releases, installed in another folder for other runtimes."""
    server = SERVERS[name]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        server.install(Path(folder), runtimes.python)
        path = os.pathsep.join([*filter(None, [runtimes.node]), os.environ["PATH"]])
        yield ["--", *server.command(Path(folder))], {"PATH": path}


def verify(name: str, digest: str, days_ahead: int, runtimes: Runtimes | None = None) -> Run:
    with elsewhere(name, runtimes) if runtimes else nullcontext(([], {})) as (launch, env):
        done = banks.probeid(
            "verify", name, "--json", *launch, env=env | {AHEAD_VARIABLE: str(days_ahead * 86_400)}
        )
    if not done.stdout:
        raise RuntimeError(f"{name} was not verified:\n{done.stderr}")
    report = decode(done.stdout, type=Report)
    (server,) = report.servers
    if server.verdict != "accepted" or any(tool.evidence for tool in server.tools):
        (FOLDER / f"{name}-{time.time():.0f}.json").write_text(done.stdout)
    verdicts: dict[str, str] = {tool.name: tool.verdict for tool in server.tools}
    weak = [tool.name for tool in server.tools if tool.weak]
    calls = sum(tool.calls for tool in server.tools)
    return Run(
        name, digest, days_ahead, server.verdict, verdicts, weak, calls, report.seconds, moved=bool(runtimes)
    )


def measure(names: Sequence[str], today: int, later: int, runtimes: Runtimes) -> list[Run]:
    """The servers take turns, so a benchmark that is cut short has seen each of them about as often."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    store = Store(banks.STORE, Home(banks.HOME))
    digests = {name: store.load(banks.admitted(name).name).digest for name in names}
    lines = JOURNAL.read_bytes().splitlines() if JOURNAL.exists() else []
    runs = [run for line in lines if (run := decode(line, type=Run)).bank == digests.get(run.server)]
    done = Counter((run.server, run.days_ahead, run.moved) for run in runs)
    wanted = {(days, False): later for days in DAYS_AHEAD} | {(0, True): later, (0, False): today}
    for turn in range(max(today, later)):
        for (days_ahead, moved), name in product([kind for kind in wanted if turn < wanted[kind]], names):
            if done[name, days_ahead, moved] <= turn:
                runs.append(run := verify(name, digests[name], days_ahead, runtimes if moved else None))
                with JOURNAL.open("ab") as journal:
                    journal.write(encode(run) + b"\n")
                where = "moved" if moved else f"{days_ahead} days ahead"
                print(f"{name}, {where}: {run.verdict} in {run.seconds:.0f} s", flush=True)
    return runs


def table(runs: Sequence[Run]) -> Iterator[str]:
    yield "| Server | Tools | Weak | 0, 1, 213 days on | Moved | Accepted | Refusals | Always accepted |"
    yield "|---|--:|--:|--:|--:|--:|--:|--:|"
    groups = {run.server: [other for other in runs if other.server == run.server] for run in runs}
    for name, group in [*sorted(groups.items()), ("All", list(runs))]:
        verdicts = [((run.server, tool), verdict) for run in group for tool, verdict in run.tools.items()]
        tools = {tool for tool, _ in verdicts}
        always = tools - {tool for tool, verdict in verdicts if verdict != "accepted"}
        cells = (
            name,
            len(tools),
            len({(run.server, tool) for run in group for tool in run.weak}),
            ", ".join(str(sum(run.days_ahead == days for run in group)) for days in (0, *DAYS_AHEAD)),
            sum(run.moved for run in group),
            sum(run.verdict == "accepted" for run in group),
            sum(run.verdict == "refused" for run in group),
            f"{len(always)} ({len(always) / max(len(tools), 1):.0%})",
        )
        yield f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", action="append", choices=SERVERS, help="Only this one. Repeats.")
    parser.add_argument("--runs", type=int, default=20, help="Verifications on the real clock.")
    parser.add_argument(
        "--later-runs", type=int, default=1, help="Verifications on each later clock, and moved."
    )
    parser.add_argument("--node", default="", help="The folder of another Node, for the moved runs.")
    parser.add_argument("--python", default=sys.executable, help="Another Python, for the moved runs.")
    arguments = parser.parse_args()
    runs = measure(
        arguments.server or list(SERVERS),
        arguments.runs,
        arguments.later_runs,
        Runtimes(arguments.node, arguments.python),
    )
    print("\n".join(table(runs)))
    missed = Counter(
        f"{run.server} {tool}: {verdict}"
        for run in runs
        for tool, verdict in run.tools.items()
        if verdict != "accepted"
    )
    print(json.dumps(missed, indent=1))
    return int(any(run.verdict in ("refused", "error") for run in runs))


if __name__ == "__main__":
    raise SystemExit(main())
