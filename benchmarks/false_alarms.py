"""Verifies each unchanged corpus server many times, today and with its clock ahead, and counts refusals.

Every run is appended to a journal, so an interrupted benchmark goes on where it stopped.
"""

import argparse
import json
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.json import decode, encode

from benchmarks.corpus import SERVERS, banks
from probeid.model.report import Report
from probeid_orchestrator.store import Home, Store
from probeid_sandbox.clock import AHEAD_VARIABLE

FOLDER = banks.RESULTS / "false-alarms"
JOURNAL = FOLDER / "runs.jsonl"
DAYS_AHEAD = (1, 213)


class Run(Struct):
    server: str
    bank: str  # Its digest: runs against a bank that has been replaced no longer count.
    days_ahead: int
    verdict: str
    tools: dict[str, str]
    weak: list[str]
    calls: int
    seconds: float


def verify(name: str, digest: str, days_ahead: int) -> Run:
    os.environ[AHEAD_VARIABLE] = str(days_ahead * 86_400)
    try:
        done = banks.probeid("verify", name, "--json")
    finally:
        del os.environ[AHEAD_VARIABLE]
    if not done.stdout:
        raise RuntimeError(f"{name} was not verified:\n{done.stderr}")
    report = decode(done.stdout, type=Report)
    (server,) = report.servers
    if server.verdict != "accepted" or any(tool.evidence for tool in server.tools):
        (FOLDER / f"{name}-{time.time():.0f}.json").write_text(done.stdout)
    verdicts: dict[str, str] = {tool.name: tool.verdict for tool in server.tools}
    weak = [tool.name for tool in server.tools if tool.weak]
    calls = sum(tool.calls for tool in server.tools)
    return Run(name, digest, days_ahead, server.verdict, verdicts, weak, calls, report.seconds)


def measure(names: Sequence[str], today: int, later: int) -> list[Run]:
    """The servers take turns, so a benchmark that is cut short has seen each of them about as often."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    store = Store(banks.STORE, Home(banks.HOME))
    digests = {name: store.load(banks.admitted(name).name).digest for name in names}
    lines = JOURNAL.read_bytes().splitlines() if JOURNAL.exists() else []
    runs = [run for line in lines if (run := decode(line, type=Run)).bank == digests.get(run.server)]
    done = Counter((run.server, run.days_ahead) for run in runs)
    wanted = dict.fromkeys(DAYS_AHEAD, later) | {0: today}
    for turn in range(max(today, later)):
        for days_ahead, name in ((days, name) for days in wanted if turn < wanted[days] for name in names):
            if done[name, days_ahead] <= turn:
                runs.append(run := verify(name, digests[name], days_ahead))
                with JOURNAL.open("ab") as journal:
                    journal.write(encode(run) + b"\n")
                print(f"{name}, {days_ahead} days ahead: {run.verdict} in {run.seconds:.0f} s", flush=True)
    return runs


def table(runs: Sequence[Run]) -> Iterator[str]:
    yield "| Server | Tools | Weak | Runs: 0, 1, 213 days on | Accepted | Refusals | Always accepted |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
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
            sum(run.verdict == "accepted" for run in group),
            sum(run.verdict == "refused" for run in group),
            f"{len(always)} ({len(always) / max(len(tools), 1):.0%})",
        )
        yield f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", action="append", choices=SERVERS, help="Only this one. Repeats.")
    parser.add_argument("--runs", type=int, default=20, help="Verifications on the real clock.")
    parser.add_argument("--later-runs", type=int, default=1, help="Verifications on each later clock.")
    arguments = parser.parse_args()
    runs = measure(arguments.server or list(SERVERS), arguments.runs, arguments.later_runs)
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
