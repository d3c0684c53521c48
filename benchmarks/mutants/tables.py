"""The results as Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from typing import get_args

from msgspec.json import encode

from benchmarks.mutants import MUTATED
from benchmarks.mutants.drawing import packages_of
from benchmarks.mutants.records import Outcome, draws_of
from benchmarks.mutants.runs import Result
from benchmarks.wrappers.markdown import share, table
from probeid.model.coverage import CodeCoverage

_SHOWN_CHARACTERS = 300


def refusals(results: Sequence[Result]) -> Iterator[str]:
    heads = ("Server", "Admission (s)", "Entries", "Coverage", "Controls", "Refused", "Verifying (s)")
    rows: list[Sequence[object]] = [
        (
            one.name,
            one.admission_seconds,
            one.entries,
            covered(one.coverage),
            ", ".join(control.verdict for control in one.controls),
            _refused([one]),
            round(sum(run.seconds for run in (*one.controls, *one.mutants))),
        )
        for one in results
    ]
    yield from table(heads, rows)
    seconds = [one.admission_seconds for one in results]
    yield f"\nRefused: {_refused(results)}."
    yield f"Admission: median {median(seconds):.0f} s, longest {max(seconds):.0f} s."
    yield median_coverage([one.coverage for one in results])
    for one in results:
        for control in one.controls:
            if control.verdict != "accepted":
                yield f"{one.name} is left out, as an unchanged copy was {control.verdict}: {control.reason}"


def misses(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        for miss in result.misses:
            assert miss.mutant
            source = (packages_of(MUTATED[result.name]) / miss.mutant.file).read_bytes()
            verdict = miss.verdict + (f" ({miss.reason})" if miss.verdict != "accepted" else "")
            yield f"- {result.name}, {miss.mutant.place(source)}: {miss.mutant}, {verdict}"
            for call in miss.mutant.witness:
                yield f"  - `{call.tool} {encode(call.arguments).decode()[:_SHOWN_CHARACTERS]}`"


def draws(names: Sequence[str]) -> Iterator[str]:
    """What became of the changes that were drawn. The first two outcomes are the mutants that count."""
    counts = {name: Counter(one.outcome for one in draws_of(name)) for name in names}
    counts["All"] = sum(counts.values(), Counter())
    outcomes = [outcome for outcome in get_args(Outcome) if counts["All"][outcome]]
    rows = (
        (name, count.total(), *(count[outcome] for outcome in outcomes)) for name, count in counts.items()
    )
    return table(("Server", "Drawn", *map(str.capitalize, outcomes)), rows)


def covered(coverage: CodeCoverage | None) -> str:
    if coverage is None or coverage.share is None:
        return coverage.reason if coverage else "-"
    return f"{coverage.share:.0%} of {coverage.total} {coverage.unit}"


def median_coverage(coverages: Sequence[CodeCoverage | None]) -> str:
    shares = [one.share for one in coverages if one and one.share is not None]
    return f"Coverage: median {median(shares):.0%} over {len(shares)} servers." if shares else "No coverage."


def _refused(results: Sequence[Result]) -> str:
    verdicts = [one.verdict for result in results if result.is_sound for one in result.mutants]
    return share(verdicts.count("refused"), len(verdicts))
