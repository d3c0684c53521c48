"""How much of real servers' behaviour admission reaches, with fixtures and no examples.

`python -m benchmarks.reach` installs the corpus, admits what has no bank yet, and prints the figures.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.corpus import RELEASES, SERVERS, banks
from benchmarks.corpus.banks import Admitted
from probeid.bank.model import Recording
from probeid.summary.tools import coverage

PARTS = ("banks", "drift", "releases")

Row = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parser.add_argument("--server", action="append", choices=list(SERVERS), help="default: all")
    parser.add_argument("--again", action="store_true", help="admit afresh where a bank exists")
    arguments = parser.parse_args()
    parts, names = arguments.part or PARTS, arguments.server or list(SERVERS)
    if {"banks", "drift"} & set(parts):
        corpus = [banks.admitted(name, again=arguments.again) for name in names]
        report_banks([_saved("banks", each.name, bank_row(each)) for each in corpus])
        if "drift" in parts:
            report_drift([_saved("drift", each.name, drift_row(each)) for each in corpus])
    if "releases" in parts:
        for kind, pairs in RELEASES.items():
            for name, pair in pairs.items():
                if pair["server"] in names:
                    row = _saved("releases", name, release_row(name, pair, arguments.again))
                    print(f"{kind:10} {name:26} {row['verdict']:13} {row['reason']}", flush=True)


def bank_row(admitted: Admitted) -> Row:
    recording = admitted.bank().recording
    tools = [each for each in coverage(recording) if each.name in _with_arguments(recording)]
    return {
        "server": admitted.name,
        "tools": len(tools),
        "unreached": [each.name for each in tools if not each.real_answers],
        "weak": [each.name for each in tools if each.weak],
        "entries": sum(each.entries for each in tools),
        "real": sum(each.real_answers for each in tools),
        "seconds": admitted.seconds,
        "cpu_seconds": admitted.cpu_seconds,
        "load": admitted.load,
    }


def drift_row(admitted: Admitted) -> Row:
    """Verifies each tool at default settings, behind a relay that alters that tool's real answers alone."""
    recording = admitted.bank().recording
    verdicts = {}
    for tool in _with_arguments(recording):
        steps = [step for entry in recording.entries for step in entry.steps if step.call.tool == tool]
        real = [step.call.arguments for step in steps if step.label == "real"]
        if not real:
            verdicts[tool] = "unreached"
            continue
        with tempfile.TemporaryDirectory() as folder:
            relay = shutil.copy(Path(__file__).with_name("drifting_relay.py"), folder)
            spared = Path(folder, "spared.json")
            failing = [step.call.arguments for step in steps if step.label != "real"]
            spared.write_text(json.dumps([each for each in failing if each not in real]))
            wrapper = [str(Path(sys.executable).resolve()), "-S", relay, tool]
            words = [f"--tool={tool}", f"--mount={folder}", *banks.launch(admitted.server, wrapper)]
            verdicts[tool] = _tool_of(_verify(admitted.name, words), tool)["behavior"]
    return {"server": admitted.name, "verdicts": verdicts}


def release_row(name: str, pair: Row, again: bool) -> Row:
    """A changed pair is judged on the named tool's behaviour, an unchanged one on the whole server."""
    server, tool = SERVERS[pair["server"]], pair.get("tool")
    only = [f"--tool={tool}"] if tool else []
    banks.admitted(name, server.with_pins(pair["before"]), again=again, options=only)
    report = _verify(name, ["--full", *only, *banks.launch(server.with_pins(pair["after"]))])
    judged = _tool_of(report, tool) if tool else report
    return {"verdict": judged["behavior" if tool else "verdict"], "reason": judged["reason"]}


def report_banks(rows: Sequence[Row]) -> None:
    print(f"{'server':20} {'reached':>8} {'entries':>8} {'real':>5} {'wall s':>7} {'CPU s':>6} {'load':>5}")
    for row in rows:
        reached = f"{row['tools'] - len(row['unreached'])}/{row['tools']}"
        print(
            f"{row['server']:20} {reached:>8} {row['entries']:8} {row['real'] / max(row['entries'], 1):5.0%} "
            f"{row['seconds']:7.0f} {row['cpu_seconds']:6.0f} {row['load']:5.1f}",
            *row["unreached"],
        )
    total, seconds = sum(row["tools"] for row in rows), [row["seconds"] for row in rows]
    print(f"Real answers from {total - sum(len(row['unreached']) for row in rows)} of {total} tools.")
    print(f"Admission: median {median(seconds):.0f} s, longest {max(seconds):.0f} s.", flush=True)


def report_drift(rows: Sequence[Row]) -> None:
    verdicts = {f"{row['server']} {tool}": each for row in rows for tool, each in row["verdicts"].items()}
    missed = {tool: verdict for tool, verdict in verdicts.items() if verdict != "refused"}
    print(f"Drift in real answers refused on {len(verdicts) - len(missed)} of {len(verdicts)} tools.")
    for tool, verdict in missed.items():
        print(f"  {tool}: {verdict}", flush=True)


def _with_arguments(recording: Recording) -> list[str]:
    return [
        name
        for name, each in recording.listing.tools.items()
        if each.get("inputSchema", {}).get("properties")
    ]


def _verify(name: str, words: Sequence[str]) -> Row:
    done = banks.probeid("verify", name, "--json", *words)
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(f"{name} could not be verified:\n{done.stdout[:3000]}{done.stderr}")
    report: Row = json.loads(done.stdout)["servers"][0]
    return report


def _tool_of(report: Row, name: str) -> Row:
    tools: list[Row] = report["tools"]
    return next(tool for tool in tools if tool["name"] == name)


def _saved(part: str, name: str, row: Row) -> Row:
    path = banks.RESULTS / "reach" / part / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(row, indent=1))
    return row


if __name__ == "__main__":
    main()
