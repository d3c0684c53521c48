"""The benchmark's figures, as Markdown."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from benchmarks.registry.baseline import Baseline
from benchmarks.registry.sweeps import Sweep
from benchmarks.wrappers.markdown import share, table
from probeid_orchestrator.census.sources.server_json import RegistryServer
from probeid_orchestrator.history.model import ToolRecord

_REASON_CHARACTERS = 160


def lines(
    servers: Sequence[RegistryServer], baseline: Mapping[str, Baseline], first: Sweep, second: Sweep
) -> Iterator[str]:
    groups = {
        ecosystem: {one.name for one in servers if one.packages[0].registry_type == ecosystem}
        for ecosystem in ("npm", "pypi")
    }
    groups["all"] = {one.name for one in servers}
    baseline = {name: result for name, result in baseline.items() if name in groups["all"]}
    working = {name for name, result in baseline.items() if result.tools}
    recorded, accepted = _named(first, "recorded"), _named(second, "accepted")

    def row(title: str, counted: set[str], among: set[str]) -> list[str]:
        return [title, *(share(len(counted & among & one), len(among & one)) for one in groups.values())]

    def tools(title: str, is_counted: Callable[[ToolRecord], bool]) -> list[str]:
        of = (
            [t for one in first.servers or () if one.name in names for t in one.tools]
            for names in groups.values()
        )
        return [title, *(share(sum(map(is_counted, found)), len(found)) for found in of)]

    yield from table(
        ["", "npm", "PyPI", "All"],
        [
            row("Tried with the SDK's client", set(baseline), groups["all"]),
            row("List tools under it", working, set(baseline)),
            row("Of those, recorded", recorded, working),
            row("Of those, accepted on the second sweep", accepted, working),
            row("Of the others, recorded", recorded, baseline.keys() - working),
            row("Of the others, accepted", accepted, baseline.keys() - working),
            row("Refused, of all that were recorded", _named(second, "refused"), recorded),
            tools("Their tools that were probed", lambda tool: tool.verdict != "skipped"),
            tools("And are not weak", lambda tool: tool.verdict != "skipped" and not tool.weak),
        ],
    )
    sweeps = {"First": first, "Second": second}
    yield ""
    yield from table(
        ["Sweep", "Options", "Seconds", "CPU seconds"],
        (
            [name, " ".join(one.options), round(one.seconds), round(one.cpu_seconds)]
            for name, one in sweeps.items()
            if one.servers is not None
        ),
    )
    if first.servers and second.servers:
        wall, processor = second.seconds / first.seconds, second.cpu_seconds / first.cpu_seconds
        yield f"\nThe second sweep took {wall:.0%} of the first's time, and {processor:.0%} of its CPU time."
    counts = Counter(("SDK's client", one.outcome) for one in baseline.values())
    counts += Counter(
        (name, one.cause or one.verdict) for name in sweeps for one in sweeps[name].servers or ()
    )
    yield ""
    yield from table(
        ["Run", "Outcome, or cause of error", "Servers"], ([*key, counts[key]] for key in counts)
    )
    missed = [
        [one.name, one.verdict, one.reason[:_REASON_CHARACTERS]]
        for one in second.servers or first.servers or ()
        if one.verdict == "refused" or (one.name in working and one.verdict not in ("accepted", "recorded"))
    ]
    yield ""
    yield from table(["Server that works", "Last verdict", "Reason"], missed)


def _named(sweep: Sweep, verdict: str) -> set[str]:
    return {one.name for one in sweep.servers or () if one.verdict == verdict}
