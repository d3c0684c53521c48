"""The results, as Markdown."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.compare.runs import Result
from benchmarks.compare.updates import Update
from benchmarks.wrappers.markdown import table

_VERDICTS = ("refused", "inconclusive", "accepted", "error")


def counts(measured: Sequence[tuple[Update, Result]]) -> Iterator[str]:
    groups = defaultdict(list)
    for update, result in measured:
        groups[update.group].append(result)
    groups["all"] = [result for _, result in measured]
    heads = ["", "Updates", *map(str.capitalize, _VERDICTS), "Replayed", "Median s", "Median CPU s", "Load"]
    return table(heads, (_row(name, results) for name, results in groups.items()))


def reasons(measured: Sequence[tuple[Update, Result]], expected: str | None) -> Iterator[str]:
    """Of each update that did not get the expected verdict."""
    rows = (
        (update.name, result.report.verdict, result.report.reason)
        for update, result in measured
        if result.report.verdict != expected
    )
    return table(["Update", "Verdict", "Reason"], rows)


def _row(name: str, results: Sequence[Result]) -> list[object]:
    verdicts = Counter(result.report.verdict for result in results)
    replays = [result.replayed for result in results if result.replayed is not None]
    figures = zip(*((result.seconds, result.cpu_seconds, result.load) for result in results), strict=True)
    return [
        name,
        len(results),
        *(verdicts[verdict] for verdict in _VERDICTS),
        f"{sum(replays)} of {len(replays)}" if replays else "-",
        *(f"{median(values):.1f}" for values in figures),
    ]
