"""Runs `probeid compare` at default settings, with no bank, on updates to real servers.

Results are kept under .cache, so a run measures only what is missing. It exits with 1 if a planted update
was accepted, a harmless edit was refused, or the refusal of a release did not replay.
"""

import argparse
import math
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.compare import runs, tables, updates
from benchmarks.wrappers.runs import progress

# Each with the verdict that it should get, and the one that it must not.
_PARTS = {
    "planted": (updates.planted, "refused", "accepted"),
    "harmless": (updates.harmless, "accepted", "refused"),
    "releases": (updates.releases, None, None),
    "mutants": (updates.mutants, "refused", None),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("part", nargs="?", choices=_PARTS, help="Default: all of them.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="Only these servers or updates.")
    parser.add_argument("--again", action="store_true", help="Measure anew.")
    parser.add_argument("--jobs", type=int, choices=(1, 2), default=1, help="Comparisons at a time.")
    parser.add_argument("--minutes", type=float, default=math.inf, help="Begin none after so long.")
    arguments = parser.parse_intermixed_args()
    measure = partial(_measure, deadline=time.monotonic() + 60 * arguments.minutes)
    has_failed = False
    for part in [arguments.part] if arguments.part else _PARTS:
        listed, expected, forbidden = _PARTS[part]
        names, every = set(arguments.names), listed()
        if unknown := names - {name for one in every for name in (one.name, one.old.name)}:
            parser.error(f"No update or server in {part} is named {min(unknown)}.")
        chosen = [one for one in every if not names or names & {one.name, one.old.name}]
        with ProcessPoolExecutor(arguments.jobs) as pool:  # Each counts the CPU time of its own children.
            list(pool.map(measure, [one for one in chosen if arguments.again or not runs.kept(one)]))
        measured = [(one, result) for one in chosen if (result := runs.kept(one))]
        print(f"\n## {part.capitalize()}: {len(measured)} of {len(chosen)} measured\n")
        if measured:
            print(*tables.counts(measured), "", *tables.reasons(measured, expected), sep="\n")
        has_failed |= any(one.report.verdict == forbidden or one.replayed is False for _, one in measured)
    raise SystemExit(has_failed)


def _measure(update: updates.Update, deadline: float) -> None:
    if time.monotonic() < deadline:
        result = runs.measure(update)
        progress(f"{update.name}: {result.report.verdict}, {result.seconds} s, {result.cpu_seconds} s of CPU")


if __name__ == "__main__":
    main()
