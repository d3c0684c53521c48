"""Admits real API wrappers with no account, then verifies edited and unchanged copies of them.

Banks and results are kept under .cache, so a run measures only what is missing.
"""

import argparse

from benchmarks.corpus import HELD_OUT_WRAPPERS, WRAPPERS
from benchmarks.wrappers import answers, edits, honest
from benchmarks.wrappers.runs import admit

STAGES = ("admit", "edits", "honest")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wrappers", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="STAGE|NAME", help=f"Default: {STAGES}, on every server.")
    parser.add_argument("--held-out", action="store_true", help="Use the servers kept out of development.")
    parser.add_argument("--again", action="store_true", help="Measure these stages and servers anew.")
    parser.add_argument("--probes", type=int, help="Try the benchmark on small banks, kept apart.")
    parser.add_argument("--runs", type=int, default=100, help="Honest verifications of the whole set.")
    arguments = parser.parse_intermixed_args()
    corpus = HELD_OUT_WRAPPERS if arguments.held_out else WRAPPERS
    if unknown := set(arguments.words) - {*STAGES, *corpus}:
        parser.error(f"Unknown: {', '.join(sorted(unknown))}. Choose from {', '.join([*STAGES, *corpus])}.")
    stages = [stage for stage in STAGES if stage in arguments.words] or STAGES
    names = [name for name in corpus if name in arguments.words] or list(corpus)

    admit_again = arguments.again and "admit" in stages
    wrappers = [admit(corpus[name], arguments.probes, again=admit_again) for name in names]
    if arguments.probes:
        print(f"A trial with --probes {arguments.probes}, not the default settings.\n")
    if "admit" in stages:
        print(*answers.tables(wrappers), "", sep="\n", flush=True)
    if "edits" in stages:
        print(*edits.tables(wrappers, again=arguments.again), "", sep="\n", flush=True)
    if "honest" in stages:
        shares = {name: len(range(index, arguments.runs, len(corpus))) for index, name in enumerate(corpus)}
        print(*honest.tables(wrappers, shares, again=arguments.again), sep="\n")


if __name__ == "__main__":
    main()
