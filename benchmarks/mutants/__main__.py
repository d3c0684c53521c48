"""Admits each server at default settings, then runs a default `verify` on one-token changes to its code.

Banks and results are kept under .cache, so a run measures only what is missing. It exits with 1 if an
unchanged copy was not accepted.
"""

import argparse
from pathlib import Path

from benchmarks.mutants import MUTATED, mutants_of, released, runs, tables
from benchmarks.wrappers.runs import progress


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mutants", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="Default: every server.")
    parser.add_argument("--again", action="store_true", help="Admit and verify anew.")
    parser.add_argument("--verify-again", action="store_true", help="Verify anew, against the same banks.")
    parser.add_argument("--busy", action="store_true", help="Admit beside two busy loops, into other banks.")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--draws", action="store_true", help="Only count the changes drawn and dropped.")
    only.add_argument(
        "--released",
        type=Path,
        metavar="FOLDER",
        help="Only measure the coverage of these older corpus banks.",
    )
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - MUTATED.keys():
        parser.error(f"Unknown: {', '.join(sorted(unknown))}. Choose from {', '.join(MUTATED)}.")
    names = arguments.names or list(MUTATED)

    if arguments.draws:
        print(*tables.draws(names), sep="\n")
    elif arguments.released:
        print(*released.coverage_table(arguments.released, names), sep="\n")
    else:
        results = []
        for name in names:
            progress(f"Measuring {name}")
            admitted = runs.admit(MUTATED[name], busy=arguments.busy, again=arguments.again)
            results.append(runs.measure(admitted, mutants_of(name), again=arguments.verify_again))
        print(*tables.refusals(results), "", *tables.misses(results), sep="\n")
        raise SystemExit(not all(result.is_sound for result in results))


if __name__ == "__main__":
    main()
