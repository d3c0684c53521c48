"""Verifies each unchanged wrapper several times, some of them with its clock ahead."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

from benchmarks.corpus import banks
from benchmarks.wrappers.markdown import table
from benchmarks.wrappers.runs import VERDICTS, Verification, Wrapper, verify

DAYS_AHEAD = (0, 213, 0, 1, 0, 0, 0, 0)  # Of a server's runs, in turn.
AT_ONCE = 2


def measure(wrapper: Wrapper, runs: int) -> list[tuple[int, Verification]]:
    """Each verification, after the days by which its clock was ahead."""
    launch = banks.launch(wrapper.server)  # The bank names the credentials, but does not hold them.
    return [
        (days, verify(wrapper, wrapper.folder / "honest" / f"{turn}.json", launch, days))
        for turn, days in enumerate(islice(cycle(DAYS_AHEAD), runs if wrapper.admitted else 0))
    ]


def tables(wrappers: Sequence[Wrapper], shares: Mapping[str, int], *, again: bool) -> Iterator[str]:
    if again:
        for wrapper in wrappers:
            shutil.rmtree(wrapper.folder / "honest", ignore_errors=True)
    names = [wrapper.server.name for wrapper in wrappers]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        groups = dict(zip(names, pool.map(measure, wrappers, [shares[name] for name in names]), strict=True))
    verdicts = [*VERDICTS.values(), "error"]
    rows = [
        [
            name if group else f"{name} (not run)",
            len(group),
            sum(days > 0 for days, _ in group),
            *(sum(run.verdict == verdict for _, run in group) for verdict in verdicts),
        ]
        for name, group in [*groups.items(), ("All", [run for group in groups.values() for run in group])]
    ]
    yield from table(["Server", "Runs", "Clock ahead", *(verdict.title() for verdict in verdicts)], rows)
    alarms = [
        [name, days, run.verdict, run.reason()]
        for name, group in groups.items()
        for days, run in group
        if run.verdict != "accepted"
    ]
    if alarms:
        yield ""
        yield from table(["Server", "Days ahead", "Verdict", "Reason"], alarms)
