"""A comparison from end to end: find the changes, reach them, run both versions, and confirm what differs."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import chain, islice, zip_longest

from msgspec.structs import replace

from probeid import limits
from probeid.code.changes.difference import Change
from probeid.errors import StartError, UsageError
from probeid.model.comparison import USUAL, Case, Version
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid.model.report import PackageChange, ServerReport, SkipReason
from probeid.model.upstream import Upstream
from probeid.updates import inputs, surroundings
from probeid.updates.runs import Input
from probeid.updates.verdict import Findings, server_report
from probeid_workers.admission.options import Progress
from probeid_workers.admission.replies import RequestSeenError, RequestWatch, learn_replies
from probeid_workers.comparison.code import check_admitted, read_changes
from probeid_workers.comparison.job import ComparisonJob
from probeid_workers.comparison.passes import Passes
from probeid_workers.comparison.search import Search
from probeid_workers.comparison.versions import OLD, Plan, Versions
from probeid_workers.hosts.databases import choose_databases
from probeid_workers.install import prepare

# Shares of the budget. The first two are the most for one stage, and the last is when searching ends.
_EXPLORING, _ONE_PASS, _SEARCHING = 0.25, 0.05, 0.8
_NEAREST_INPUTS = 8  # That a change is given in other surroundings.
_NOT_VARIED = "Variables, dates and names were not varied: that takes bubblewrap, no image and no --network."


def compare(
    job: ComparisonJob,
    fixture: bytes,
    secrets: Mapping[Version, Mapping[str, str]],
    on_progress: Callable[[Progress], None],
    stop: threading.Event | None = None,
) -> ServerReport:
    """Raises `CouldNotRunError` soon after `stop` is set."""
    on_progress(Progress("reading the changes", 0, 1))
    targets: dict[Version, Target] = {"old": job.old, "new": job.target}
    # A release could come out between one install and the next.
    pinned = {
        version: replace(target, packages=prepare(target).packages, fixed_folders=True)
        for version, target in targets.items()
    }
    if job.admitted:
        check_admitted(pinned["old"], job.admitted)
    code = read_changes(pinned["old"], pinned["new"])
    found = Findings(code.changes, code.packages, code.unmeasured)
    with Versions(pinned, fixture, secrets, code, job.options.timeout, stop or threading.Event()) as versions:
        return _Comparison(job, versions, found, on_progress).report()


class _Comparison:
    def __init__(
        self, job: ComparisonJob, versions: Versions, found: Findings, on_progress: Callable[[Progress], None]
    ) -> None:
        self._job, self._versions, self._found, self._on_progress = job, versions, found, on_progress
        self._budget = job.options.budget
        self._began = time.monotonic()
        self._passes = Passes(versions, found, job.options.rules)
        self._listings: dict[Version, Listing] = {}
        self._tools: list[str] = []  # Those that may be called.
        self._skipped: dict[str, str] = {}
        self._warnings: list[str] = []

    def report(self) -> ServerReport:
        search = self._first_search()
        if self._job.case:
            self._replay(self._job.case)
        else:
            self._search_and_compare(search)
            self._on_progress(Progress("confirming", 0, 1))
            self._passes.confirm(self._began + self._budget)
        old, new = self._listings["old"], self._listings["new"]
        report = server_report(
            self._job.target.name, self._job.old.launch, self._found, old.tools | new.tools, self._skipped
        )
        names = sorted(old.packages | new.packages) if old.packages and new.packages else []
        packages = (PackageChange(name, old.packages.get(name), new.packages.get(name)) for name in names)
        return replace(
            report,
            packages=tuple(one for one in packages if one.admitted != one.found),
            warnings=tuple(self._warnings),
        )

    def _first_search(self) -> Search:
        """With no bank to bring replies, it begins as if the server sent no requests."""
        versions, old = self._versions, self._versions.targets["old"]
        if old.upstream is not None or not all(target.isolated for target in versions.targets.values()):
            return self._explore(None)
        databases, self._warnings = choose_databases(old, versions.secrets["old"])
        upstream, watch = Upstream(databases=databases), RequestWatch()
        self._serve(upstream)
        try:
            search = self._explore(watch)
            if not watch.has_seen:
                return search
        except (RequestSeenError, StartError):
            if not watch.has_seen:
                raise
        options, case = self._job.options, self._job.case
        if case and case.calls:
            options = replace(options, examples=(case.calls,), tools=(case.calls[-1].tool,))
        table = learn_replies(
            versions.targets["old"],
            versions.fixture,
            versions.secrets["old"],
            options,
            self._on_progress,
            versions.stop,
        )
        self._serve(table.added_to(upstream))
        self._began = time.monotonic()
        return self._explore(None)

    def _serve(self, upstream: Upstream) -> None:
        targets = self._versions.targets
        targets |= {version: replace(target, upstream=upstream) for version, target in targets.items()}

    def _explore(self, watch: RequestWatch | None) -> Search:
        versions = self._versions
        listed = versions.threads.map(
            lambda version: versions.list_tools(version, watch), list(versions.targets)
        )
        self._listings = dict(zip(versions.targets, listed, strict=True))
        tools = self._callable_tools()
        search = Search(versions, self._listings["new"], tools, self._on_progress)
        if self._job.case and watch:
            with versions.open(OLD, responder=watch) as server:
                server.run(
                    [call for call in self._job.case.calls if call.tool in tools],
                    "files",
                    limits.CALL_SECONDS,
                )
        elif tools and not self._job.case:
            examples = tuple(
                one for one in self._job.options.examples if all(call.tool in tools for call in one)
            )
            options = replace(self._job.options, examples=examples)
            aim = self._found.changes
            search.explore(
                aim, options, self._deadline(_EXPLORING), watch, is_broad=bool(self._found.packages)
            )
        return search

    def _callable_tools(self) -> list[str]:
        """Only the old version's word on what is read-only counts."""
        old, new, asked = self._listings["old"], self._listings["new"], self._job.options.tools
        if unknown := [tool for tool in asked if tool not in old.tools | new.tools]:
            raise UsageError(
                f"{self._job.target.name} has no tool {unknown[0]!r}; it has {', '.join(new.tools)}."
            )
        tools = [tool for tool in new.tools if tool in old.tools]
        for harmless in (old.harmless(target) for target in self._versions.targets.values()):
            tools = [tool for tool in tools if harmless is None or tool in harmless]
        self._skipped = {
            tool: SkipReason.NOT_HARMLESS.value
            for tool in old.tools
            if tool in new.tools and tool not in tools
        }
        self._skipped |= {
            tool: SkipReason.NOT_ASKED_FOR.value
            for tool in old.tools | new.tools
            if tool not in (asked or (tool,))
        }
        self._tools = tools
        return tools

    def _replay(self, case: Case) -> None:
        surroundings.check(case.surroundings)
        if case.surroundings != USUAL and not self._versions.can_vary:
            raise UsageError(
                "The case varies the sandbox, which takes bubblewrap, no image and no --network."
            )
        for tool in (call.tool for calls in (*case.earlier, case.calls) for call in calls):
            if tool not in self._tools:
                raise UsageError(
                    f"The case calls {tool!r}, which is {self._skipped.get(tool, 'not in both versions')}."
                )
        self._passes.replay(case)

    def _search_and_compare(self, search: Search) -> None:
        found, passes = self._found, self._passes
        self._compare(search.tried, list(self._job.inputs))
        if not self._versions.can_vary and found.changes:
            self._warnings.append(_NOT_VARIED)
        for done, plan in enumerate(islice(self._other_plans(search.tried), limits.SURROUNDINGS)):
            self._on_progress(Progress("varying the surroundings", done, limits.SURROUNDINGS))
            if time.monotonic() > self._began + _SEARCHING * self._budget:
                break
            found.surroundings += 1
            passes.run(plan, len(plan.inputs), 2 * _ONE_PASS * self._budget)
        aim = [
            change
            for change in found.unreached
            if change.place and change.shown.version in self._versions.watches
        ]
        if (
            aim
            and self._tools
            and not passes.has_suspects
            and time.monotonic() < self._deadline(_EXPLORING) - 1
        ):
            known, seed = len(search.tried), self._job.options.seed
            options = replace(
                self._job.options, probes=limits.AIMED_ENTRIES, examples=(), seed=seed and seed + 1
            )
            search.explore(aim, options, self._deadline(_EXPLORING))
            if any(not one.reached.run.isdisjoint(aim) for one in search.tried[known:]):
                self._compare(search.tried[known:], [])
        if any(
            version not in self._versions.watches for version in {one.shown.version for one in found.changes}
        ):
            found.unmeasured = "the server does not start with the collector loaded"

    def _compare(self, tried: list[inputs.Tried], others: list[Input]) -> None:
        """What ran changed code comes first, and only that needs to be watched."""
        self._on_progress(Progress("running both versions", 0, 1))
        seconds, tools = _ONE_PASS * self._budget, self._tools
        aimed = inputs.aimed([one for one in tried if one.is_answered], self._found.changes, seconds / 2)
        others = [one.calls for one in tried if one.is_answered] + [
            one for one in others if all(call.tool in tools for call in one)
        ]
        asked = self._job.options.tools
        others = inputs.broad(
            inputs.distinct(
                (one for one in others if not asked or any(call.tool in asked for call in one)), aimed
            )
        )
        cost = min(sum(one.seconds for one in tried if one.reached.run), 2 * seconds)
        self._passes.run(
            Plan([*aimed, *others]), len(aimed), 2 * cost + seconds * (1 + bool(self._found.packages))
        )
        if unanswered := [one.calls for one in tried if not one.is_answered]:
            self._passes.run(Plan(inputs.broad(unanswered)), len(unanswered), seconds)

    def _other_plans(self, tried: list[inputs.Tried]) -> Iterator[Plan]:
        """Changes take turns, those that have not run first. A change that has run meanwhile gets no more."""
        found, tried = self._found, [one for one in tried if one.is_answered]
        asked = self._job.options.tools
        tried = [one for one in tried if not asked or one.calls[-1].tool in asked]
        changes = sorted(found.changes, key=lambda one: (one in found.run, -len(one.approach)))
        plans = (self._plans_for(change, tried) for change in changes[: limits.VARIED_CHANGES])
        seen = set()
        for plan in filter(None, chain.from_iterable(zip_longest(*plans))):
            key = repr((plan.surroundings, len(plan.inputs), {calls[-1].tool: None for calls in plan.inputs}))
            if key not in seen:
                seen.add(key)
                yield plan

    def _plans_for(self, change: Change, tried: list[inputs.Tried]) -> Iterator[Plan]:
        had_run, upstream = change in self._found.run, self._versions.targets["old"].upstream
        if had_run and change.is_governed:
            return
        tools = len(self._tools)
        near = [
            one.calls
            for one in inputs.nearest(
                tried, change, _NEAREST_INPUTS if change.approach else max(tools, _NEAREST_INPUTS)
            )
        ]
        has_replies = bool(upstream and upstream.routes) and not had_run
        varied = surroundings.surroundings_for(change.mentions, datetime.now(UTC), has_replies=has_replies)
        plans = [
            Plan(near * 2, one, len(near)) if one.waited_seconds else Plan(near, one)
            for one in (varied if self._versions.can_vary else ())
        ]
        counts = [int(one) for one in change.mentions.numbers if 1 < one <= limits.REPEATED_CALLS]
        is_explained = had_run and self._passes.has_suspects
        if (
            near
            and counts
            and not is_explained
            and all(target.isolated for target in self._versions.targets.values())
        ):
            plans.insert(1, Plan(near[:1] * (max(counts) + 2)))
        for plan in plans:
            if change in self._found.run and not had_run:
                return
            yield plan

    def _deadline(self, share: float) -> float:
        return min(time.monotonic() + share * self._budget, self._began + _SEARCHING * self._budget)
