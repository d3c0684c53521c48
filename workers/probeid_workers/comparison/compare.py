"""A comparison from end to end: find the changes, reach them, run both versions, and confirm what differs."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from random import Random

from msgspec.structs import replace

from probeid import limits
from probeid.code.changes.difference import Change
from probeid.errors import StartError, UsageError
from probeid.model.calls import Call
from probeid.model.comparison import USUAL, Case, Version
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid.model.report import PackageChange, ServerReport, SkipReason
from probeid.model.turns import in_turns
from probeid.model.upstream import Upstream
from probeid.updates import inputs, surroundings, variants
from probeid.updates.runs import Input
from probeid.updates.verdict import Findings, server_report
from probeid_workers.admission.options import Progress
from probeid_workers.admission.replies import RequestSeenError, RequestWatch, learn_replies
from probeid_workers.comparison.code import check_admitted, read_changes
from probeid_workers.comparison.job import ComparisonJob
from probeid_workers.comparison.passes import Passes
from probeid_workers.comparison.search import Effort, Search
from probeid_workers.comparison.variations import Variations
from probeid_workers.comparison.versions import Plan, Versions
from probeid_workers.hosts.databases import choose_databases
from probeid_workers.install import prepare
from probeid_workers.watch import watch_for

# Most differences show in the first round. The others are for an update that would else be accepted.
_ROUNDS = (Effort(12, 64, 24, 0.08), Effort(24, 256, 160, 0.15), Effort(48, 1024, 640, 0.2))
_VARIANTS_SHARE = 0.05  # Of the budget, for one generation.
_LATE_GENERATIONS = 3
# Shares of the budget: for one stage of varying, and for confirming differences beside the first.
_VARYING, _CONFIRMING = 0.2, 0.25
# When searching ends, and when it does if the versions are already known to differ.
_SEARCHING, _SEARCHING_ON = 0.8, 0.35
_INPUTS_PER_FAR_TOOL = 4  # Of those that ran no changed code, where no other can matter.
_FAR_INPUTS = 50  # All are sent until there are so many: the changed code may hide from the hook.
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
    watch = watch_for(job.old if job.target.isolated else job.target)
    admitted = job.old.watch  # A bank's knows the late tools, and the server's own rate limit.
    watch = replace(watch, client=admitted.client or watch.client, throttle=admitted.throttle)
    # A release could come out between one install and the next.
    pinned = {
        version: replace(target, packages=prepare(target).packages, fixed_folders=True, watch=watch)
        for version, target in targets.items()
    }
    if job.admitted:
        check_admitted(pinned["old"], job.admitted)
    code = read_changes(pinned["old"], pinned["new"])
    found = Findings([one for one in code.changes if not one.is_replaced], code.packages, code.unmeasured)
    with Versions(pinned, fixture, secrets, code, job.options.timeout, stop or threading.Event()) as versions:
        return _Comparison(job, versions, found, on_progress).report()


class _Comparison:
    def __init__(
        self, job: ComparisonJob, versions: Versions, found: Findings, on_progress: Callable[[Progress], None]
    ) -> None:
        self._job, self._versions, self._found, self._on_progress = job, versions, found, on_progress
        self._budget = job.options.budget
        self._began = time.monotonic()
        self._rng = Random(job.options.seed)
        self._passes = Passes(versions, found, job.options.rules)
        self._listings: dict[Version, Listing] = {}
        self._tools: list[str] = []  # Those that may be called.
        self._skipped: dict[str, str] = {}
        self._warnings: list[str] = []
        self._sent: list[Input] = []  # To both versions, in the usual surroundings.
        self._without_replies = Upstream()
        self._all_in_need: tuple[str, ...] = ()  # Of replies, if only some of them were given any.

    def report(self) -> ServerReport:
        search = self._first_search()
        if self._job.case:
            self._replay(self._job.case)
        else:
            self._search_and_confirm(search)
        if self._all_in_need and not self._found.witnesses:
            # Any of the other tools could run the changed code once it has a reply.
            self._learn_replies(self._all_in_need)
            self._sent.clear()
            self._search_and_confirm(self._new_search(lacks_replies=False))
        self._note_unwatched_network()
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
        """With no bank to bring replies, it learns them only for the tools that turn out to need them."""
        versions, old = self._versions, self._versions.targets["old"]
        if old.upstream is not None or not versions.are_isolated:
            self._list_tools(None)
            return self._new_search(lacks_replies=False)
        databases, self._warnings = choose_databases(old, versions.secrets["old"])
        self._without_replies = Upstream(databases=databases)
        self._serve(self._without_replies)
        if self._asks_at_start():
            self._learn_replies(self._job.options.tools)
            self._list_tools(None)
            return self._new_search(lacks_replies=False)
        search = self._new_search(lacks_replies=True)
        tools = search.in_need_of_replies()
        if self._is_local(search) and not self._job.case:
            near = search.near(tools, [change for each in self._aims().values() for change in each])
            if near != tools:
                self._all_in_need, tools = tools, near
        if not tools:
            return search
        self._learn_replies(tools)
        return self._new_search(lacks_replies=False)

    def _learn_replies(self, tools: tuple[str, ...]) -> None:
        versions, case, options = self._versions, self._job.case, replace(self._job.options, tools=tools)
        if case and case.calls and not any(self._is_unlisted(call.tool) for call in case.calls):
            options = replace(options, examples=(case.calls,), tools=(case.calls[-1].tool,))
        old = replace(versions.targets["old"], upstream=self._without_replies)
        table = learn_replies(
            old, versions.fixture, versions.secrets["old"], options, self._on_progress, versions.stop
        )
        self._serve(self._without_replies)
        versions.targets |= {version: table.added_to(one) for version, one in versions.targets.items()}
        self._began = time.monotonic()

    def _note_unwatched_network(self) -> None:
        found, targets = self._found, self._versions.targets
        is_blind = any(
            targets[name].isolated and "network" in one.unwatched for name, one in self._listings.items()
        )
        if is_blind and (found.changes or found.packages):
            found.unsettled.setdefault(None, "it may have sent requests unseen; `probeid doctor` says why")

    def _serve(self, upstream: Upstream) -> None:
        targets = self._versions.targets
        targets |= {version: replace(target, upstream=upstream) for version, target in targets.items()}

    def _asks_at_start(self) -> bool:
        """Lists the tools, and says whether either version sent a request for that."""
        watch = RequestWatch()
        try:
            self._list_tools(watch)
        except (RequestSeenError, StartError):
            if not watch.has_seen:
                raise
        return watch.has_seen

    def _list_tools(self, watch: RequestWatch | None) -> None:
        versions = self._versions
        listed = versions.threads.map(lambda one: versions.list_tools(one, watch), list(versions.targets))
        self._listings = dict(zip(versions.targets, listed, strict=True))
        self._choose_tools()

    def _new_search(self, *, lacks_replies: bool) -> Search:
        case, first = self._job.case, _ROUNDS[0]
        search = Search(
            self._versions, self._listings["new"], self._tools, self._job.options, self._on_progress
        )
        if not case:
            search.explore(self._aims(), first, first.share * self._budget, stops_at_requests=lacks_replies)
        elif lacks_replies and (calls := tuple(call for call in case.calls if call.tool in self._tools)):
            search.look_for_requests(calls)
        return search

    def _is_local(self, search: Search) -> bool:
        """Whether only the calls that run changed code can differ."""
        found = self._found
        shared = (one for one in found.changes if not one.approach or one in search.run_at_start)
        return not (found.packages or found.unmeasured) and all(one.is_declaration for one in shared)

    def _choose_tools(self) -> None:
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

    def _replay(self, case: Case) -> None:
        surroundings.check(case.surroundings)
        if case.surroundings != USUAL and not self._versions.can_vary:
            raise UsageError(
                "The case varies the sandbox, which takes bubblewrap, no image and no --network."
            )
        for tool in (call.tool for calls in (*case.earlier, case.calls) for call in calls):
            if tool not in self._tools and not self._is_unlisted(tool):
                raise UsageError(
                    f"The case calls {tool!r}, which is {self._skipped.get(tool, 'not in both versions')}."
                )
        self._passes.replay(case)

    def _search_and_confirm(self, search: Search) -> None:
        """Once there is a witness, it searches on only briefly, and only for code that has not run."""
        found, passes = self._found, self._passes
        if not self._versions.can_vary and found.changes:
            self._warnings.append(_NOT_VARIED)
        for _ in self._stages(search):
            if passes.has_suspects and not (self._seconds(1) and any(one.place for one in found.unreached)):
                self._confirm()
            if found.witnesses or not self._seconds(1):
                break
        self._confirm()
        for change in (one for one in found.unreached if one.place):
            if not (watch := self._versions.watches.get(change.shown.version)):
                found.unmeasured = "the server does not load the collector, or does not start with it"
            elif watch.collector.is_compiled(change.path):
                found.unmeasured = "Node compiles its source as it starts; compare the built files instead"

    def _confirm(self) -> None:
        self._on_progress(Progress("confirming", 0, 1))
        self._passes.confirm(time.monotonic() + _CONFIRMING * self._budget)

    def _stages(self, search: Search) -> Iterator[None]:
        """The cheapest first. It pauses after each piece of work."""
        found, variations = self._found, Variations(self._versions, self._found, self._tools)
        first, second, third = _ROUNDS
        yield from self._compare(search, first.share)
        if not (found.changes or found.packages or found.unmeasured) or not self._tools:
            return
        yield from self._vary(variations.plans(found.unreached, self._asked(search.tried), counts=False))
        yield from self._compare_unlisted(search)
        if twice := inputs.twice(self._asked(search.tried), [one for one in found.changes if one.place]):
            self._passes.run(Plan(twice), len(twice), _VARIANTS_SHARE * self._budget)
            yield
        if kept := inputs.broad(one for one in self._job.inputs if self._is_asked(one)):
            search.tried += search.try_inputs(kept, self._seconds(first.share)) if found.changes else []
            yield from self._compare(search, first.share, kept)
        search.explore(self._aims(), second, self._seconds(second.share))
        yield from self._compare(search, second.share)
        yield from self._vary(variations.plans(found.changes, self._asked(search.tried), counts=True))
        if any(one.place for one in found.changes):
            yield from self._compare_variants(search)
            search.explore(self._aims(with_replaced=True), third, self._seconds(third.share))
            yield from self._compare(search, third.share)
            for _ in range(_LATE_GENERATIONS):
                yield from self._compare_variants(search)

    def _compare_unlisted(self, search: Search) -> Iterator[None]:
        """Only where they run changed code: each update of an SDK may word the error anew."""
        names = filter(self._is_unlisted, variants.unlisted_names(self._found.changes))
        calls: list[Input] = [(Call(name, {}),) for name in names if self._found.changes]
        tried = search.try_inputs(calls, self._seconds(_VARIANTS_SHARE)) if calls else []
        if ran := [one for one in tried if one.reached.run]:
            self._passes.run(Plan([one.calls for one in ran]), len(ran), _VARIANTS_SHARE * self._budget, ran)
            yield

    def _compare_variants(self, search: Search) -> Iterator[None]:
        """Those that come nearer are the parents of the next generation."""
        if not self._versions.are_isolated or "new" not in self._versions.watches:
            return
        found, tried = self._found, self._asked(search.tried)
        changes = [*filter(attrgetter("place"), (*found.unreached, *found.changes))]
        made = inputs.distinct(variants.at_random(tried, changes, self._rng), [one.calls for one in tried])
        search.tried += search.try_inputs(made, self._seconds(_VARIANTS_SHARE))
        yield from self._compare(search, _VARIANTS_SHARE)

    def _aims(self, *, with_replaced: bool = False) -> dict[Version, list[Change]]:
        """Removed code is looked for in the old version, and replaced code for the values that it names."""
        aims: defaultdict[Version, list[Change]] = defaultdict(list)
        for version, index in self._versions.indexes.items():
            for change in index.changes:
                if change.place and not change.is_declaration and (with_replaced or not change.is_replaced):
                    aims[version].append(change)
        left = set(self._found.unreached)
        if self._passes.has_suspects:
            return {
                version: aim for version, all_ in aims.items() if (aim := [*filter(left.__contains__, all_)])
            }
        return {**aims, "new": []} if self._found.packages or not aims else dict(aims)

    def _compare(self, search: Search, share: float, more: Sequence[Input] = ()) -> Iterator[None]:
        """Runs what is new of the search's inputs. Only a few need to be watched, to show that code ran."""
        self._on_progress(Progress("running both versions", 0, 1))
        found, tried, seconds = self._found, self._asked(search.tried), share * self._budget
        sent = set(map(repr, self._sent))
        watched = inputs.covering([one for one in tried if repr(one.calls) not in sent], found.unreached)
        # What the code looks for may be what it forbids, so that is tried only where nothing can be harmed.
        named = variants.with_named_values(tried, found.changes if self._versions.are_isolated else ())
        aimed = inputs.distinct(in_turns([named, inputs.aimed(tried)]), [*self._sent, *watched])
        others = inputs.distinct([*(one.calls for one in tried), *more], [*self._sent, *watched, *aimed])
        is_enough = self._is_local(search) and (watched or aimed or len(self._sent) > _FAR_INPUTS)
        others = inputs.broad(others, _INPUTS_PER_FAR_TOOL if is_enough else None)
        slow = {repr(one.calls) for one in tried if one.is_slow}
        rest = sorted(
            [*others[: len(self._tools)], *aimed, *others[len(self._tools) :]],
            key=lambda calls: repr(calls) in slow,
        )
        if watched or rest or not self._sent:
            self._sent += self._passes.run(Plan([*watched, *rest]), len(watched), seconds, tried)
            yield
        if unanswered := inputs.distinct(
            (one.calls for one in search.tried if not one.is_answered), self._sent
        ):
            self._passes.run(Plan(inputs.broad(unanswered)), len(unanswered), seconds)
            self._sent += unanswered
            yield

    def _vary(self, plans: Iterator[tuple[Change, Plan]]) -> Iterator[None]:
        found, seconds = self._found, _VARYING * self._budget
        deadline = time.monotonic() + seconds
        for done, (change, plan) in enumerate(islice(plans, limits.SURROUNDINGS)):
            if time.monotonic() > deadline:
                return
            self._on_progress(Progress("varying the surroundings", done, limits.SURROUNDINGS))
            found.surroundings += 1
            if change in found.run or self._passes.reaches_more(plan, seconds):
                self._passes.run(plan, len(plan.inputs), seconds)
            yield

    def _asked(self, tried: Sequence[inputs.Tried]) -> list[inputs.Tried]:
        return [one for one in tried if one.is_answered and self._is_asked(one.calls)]

    def _is_unlisted(self, tool: str) -> bool:
        """Whether it may be called although neither version lists it."""
        is_listed = any(tool in listing.tools for listing in self._listings.values())
        return not (is_listed or self._job.options.tools) and self._versions.are_isolated

    def _is_asked(self, calls: Input) -> bool:
        called = {call.tool for call in calls}
        return called <= {*self._tools} and not called.isdisjoint(self._job.options.tools or called)

    def _seconds(self, share: float) -> float:
        """That share of the budget, or what is left for searching."""
        end = _SEARCHING_ON if self._passes.has_suspects else _SEARCHING
        left = self._began + end * self._budget - time.monotonic()
        return max(min(share * self._budget, left), 0.0)
