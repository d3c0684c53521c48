"""Sweeps real registry entries twice, and compares that with what the `mcp` SDK's client can start.

Each stage keeps its results, and goes on where it was stopped. Other options go to `probeid census`.
It exits with 1 if a server was refused.
"""

import argparse
import os
from pathlib import Path

from msgspec.json import decode, encode

from benchmarks.corpus.banks import RESULTS
from benchmarks.registry import baseline, sample, sweeps, tables
from benchmarks.registry.baseline import Baseline
from benchmarks.wrappers.runs import progress
from probeid.errors import CouldNotRunError
from probeid.model.values import JsonObject
from probeid_orchestrator.census.sources.server_json import read_server

_STAGES = ("baseline", "first", "second", "table")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.registry", description=__doc__)
    parser.add_argument("listing", help="The registry's listing that sample.py names, as a file.")
    parser.add_argument("stage", choices=(*_STAGES, "all"))
    parser.add_argument("--sample", type=Path, default=sample.SAMPLE, help="Other entries of the listing.")
    parser.add_argument("--results", type=Path, default=RESULTS / "registry", help="Where results are kept.")
    arguments, options = parser.parse_known_args()
    stages, folder = _STAGES if arguments.stage == "all" else [arguments.stage], arguments.results.absolute()
    os.environ.setdefault("PROBEID_CACHE_GIB", "inf")  # A later stage should not pay for installs again.
    entries = sample.entries(arguments.listing, arguments.sample)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "entries.json").write_bytes(encode(entries))
    first, second = folder / "first.json", folder / "second.json"
    if "baseline" in stages:
        _measure_baseline(entries, folder / "baseline.json")
    if "first" in stages:
        sweeps.sweep(folder / "entries.json", first, options)
    if "second" in stages:
        if sweeps.kept(first).servers is None:
            parser.error("The first sweep has not finished.")
        sweeps.sweep(folder / "entries.json", second, options)
    if "table" in stages:
        swept = sweeps.kept(first), sweeps.kept(second)
        print(
            *tables.lines(list(map(read_server, entries)), _kept(folder / "baseline.json"), *swept), sep="\n"
        )
        raise SystemExit(any(one.verdict == "refused" for one in swept[1].servers or ()))


def _kept(file: Path) -> dict[str, Baseline]:
    return decode(file.read_bytes(), type=dict[str, Baseline]) if file.exists() else {}


def _measure_baseline(entries: list[JsonObject], file: Path) -> None:
    results = _kept(file)
    for server in map(read_server, entries):
        if server.name in results:
            continue
        try:
            results[server.name] = baseline.measure(server.name, server.packages[0])
        except CouldNotRunError as error:  # Our own failure, so it is left for the next run.
            progress(f"{server.name}: {error}")
        else:
            file.write_bytes(encode(results))
            progress(f"{server.name}: {results[server.name].outcome}")


if __name__ == "__main__":
    main()
