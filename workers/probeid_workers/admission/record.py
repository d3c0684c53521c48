"""Admission from end to end: explore, replay, learn what varies, and measure what is left."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from random import Random

from msgspec.structs import replace

from probeid import limits
from probeid.bank.fixture import unpack
from probeid.bank.folders import with_folders_if_quoted
from probeid.bank.model import Entry, Recording, ToolProfile
from probeid.compare.effects import ambient_of
from probeid.compare.listings import denoised
from probeid.errors import StartError, UsageError
from probeid.learning.background import background_effects
from probeid.learning.listings import listing_masks, schema_order_masks
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, all_seen
from probeid.model.calls import Observation
from probeid.model.launch import Target, Watch
from probeid.model.listing import Listing
from probeid.model.offers import is_offer
from probeid.model.upstream import Upstream
from probeid.model.values import stable_json
from probeid.summary.covers import with_covers
from probeid.upstream.learning.table import GrowingTable
from probeid.upstream.serving import Responder, RouteTable, StoredResponder
from probeid_workers.admission import schedule
from probeid_workers.admission.exploration import Exploration
from probeid_workers.admission.learning import NoiseLearner
from probeid_workers.admission.notes import notes_on
from probeid_workers.admission.options import NOT_ASKED_FOR, AdmissionOptions, Progress
from probeid_workers.admission.other_clients import OtherClients
from probeid_workers.admission.pool import ServerPool
from probeid_workers.admission.profiles.coverage import measure_coverage
from probeid_workers.admission.profiles.held_out import measure
from probeid_workers.admission.profiles.portability import portable_tools
from probeid_workers.admission.replies import RequestSeenError, RequestWatch, learn_replies
from probeid_workers.flights import concurrent_tools
from probeid_workers.hosts.databases import choose_databases
from probeid_workers.install.digests.take import take_inventory
from probeid_workers.watch import watch_for

NOT_HARMLESS = "not read-only, and the server was not isolated; admit it with --allow-tool"
NO_ANSWERS = "it gave no answer in time; try a longer --timeout, or give it calls with --examples"
OUT_OF_TIME = "The time budget cut this bank short: tools have fewer entries than they could. Raise --budget."
NO_TIME = "the time budget ended before its noise was measured; raise --budget"

# Each is a share of the time that is left when the stage begins.
_EXPLORING, _FINDING_STATE, _EPISODES, _REPLAYING_EPISODES, _LEARNING = 0.35, 0.5, 0.15, 0.35, 0.55
_RECORDING, _MEASURING, _PROFILING = 0.3, 0.3, 0.8
_PASSES_PER_ENTRY = 6  # One to record, two to find state, one to measure, and room for those that need more.


def record(
    target: Target,
    fixture: bytes,
    secrets: Mapping[str, str],
    options: AdmissionOptions,
    on_progress: Callable[[Progress], None],
    stop: threading.Event | None = None,
) -> Recording:
    """Raises `CouldNotRunError` soon after `stop` is set."""
    stop = stop or threading.Event()
    kept = options.conditions
    fixed_folders, watch = (kept.fixed_folders, kept.watch) if kept else (True, watch_for(target))
    target = replace(target, fixed_folders=fixed_folders, watch=watch, keeps_python=watch == Watch())
    databases, hints = choose_databases(target, secrets)
    budget = schedule.TimeBudget(options.budget)
    run = partial(
        _record,
        options=options,
        budget=budget,
        fixture=fixture,
        secrets=secrets,
        on_progress=on_progress,
        stop=stop,
    )
    if target.isolated and (kept is None or kept.upstream):
        target = replace(target, upstream=kept.upstream if kept else Upstream(databases=databases))
        learn = partial(learn_replies, target, fixture, secrets, options, on_progress, stop)
        recording = _with_replies(run, learn, target, budget)
    else:
        recording = run(target, lambda _: None)
    recording = with_folders_if_quoted(recording)
    inventory = take_inventory(replace(target, packages=recording.listing.packages))
    notes = (*hints, *recording.notes)
    return with_covers(replace(recording, inventory=inventory, binds_launch=True, notes=notes))


def _with_replies(
    run: Callable[[Target, Callable[[bool], Responder]], Recording],
    learn: Callable[[], GrowingTable],
    target: Target,
    budget: schedule.TimeBudget,
) -> Recording:
    """Begins as if the server sent no requests, and begins again once it has sent one."""
    watch = RequestWatch()
    try:
        return run(target, lambda _: watch)
    except (RequestSeenError, StartError):
        if not watch.has_seen:
            raise
    budget.begin()  # A request as it starts ends the first run before that has begun it.
    table = learn()
    # A replay gets only the routes that a verification would.
    fixed = RouteTable(table.routes, table.replies)
    recording = run(
        replace(target, upstream=table.added_to(target.upstream)),
        lambda explores: StoredResponder(table if explores else fixed),
    )
    return replace(recording, upstream=table.added_to(target.upstream))


def _record(
    target: Target,
    new_responder: Callable[[bool], Responder | None],
    *,
    options: AdmissionOptions,
    budget: schedule.TimeBudget,
    fixture: bytes,
    secrets: Mapping[str, str],
    on_progress: Callable[[Progress], None],
    stop: threading.Event,
) -> Recording:
    with ServerPool(target, fixture, secrets, options.timeout, on_progress, new_responder) as pool:
        pool.close_on(stop)
        began = time.time()
        on_progress(Progress("starting", 0, 1))
        listing = pool.start()
        target = replace(target, watch=pool.target.watch)
        budget.begin()
        pool.hard_deadline = budget.deadline(1)
        skipped = _skipped(listing, target, options)
        entries: dict[RecordedEntry, Entry] = {}
        profiles, notes = {}, []
        random = Random(options.seed)
        if len(skipped) < len(listing.tools):
            present = Present(began, time.time())
            context = LearningContext(present, options.rules, _holds_today(fixture, present))
            harmless = listing.harmless(target)
            tools = [tool for tool in listing.tools if harmless is None or tool in harmless]
            exploration = Exploration(listing, target, fixture, tools, options, on_progress, pool.watch)
            learner = NoiseLearner(pool, context, random)
            exploration.tell_of_traces(pool.strays.add)
            records = _recorded_entries(pool, exploration, learner, budget)
            pool.gather_background(one.trace for one in records)
            skipped, notes = exploration.skipped | skipped, exploration.notes
            entries = learner.learn(records, budget.deadline(_LEARNING)) if records else {}
            profiles = measure(pool, entries, random, budget.deadline(_PROFILING))
            skipped |= {
                tool: NO_TIME for one in entries.values() for tool in one.tools if tool not in profiles
            }
            entries = _of_tools(entries, profiles)
            budget.is_short |= NO_TIME in skipped.values()
            if budget.is_short and not entries:
                raise UsageError(
                    f"{options.budget:g} seconds are too few to admit {target.name}; raise --budget."
                )
        with ThreadPoolExecutor(1) as beside:
            measuring = beside.submit(measure_coverage, pool, entries)
            others = OtherClients(pool, listing, profiles)
            others.record(entries.values(), random)
            steady = {tool for tool in profiles if not is_offer(listing.tools[tool])} - others.client_bound
            live = {tool: profiles[tool] for tool in profiles if tool in steady}
            profiles |= _with_live_use(target, fixture, secrets, entries.values(), live, random, budget)
            coverage = measuring.result()
        pool.gather_background(one.trace for one in entries)
    notes = [*notes, OUT_OF_TIME] if budget.is_short else notes
    if options.timeout:
        profiles = {tool: replace(profile, timeout=options.timeout) for tool, profile in profiles.items()}
    masks = listing_masks(listing, pool.first_listings, Present(began, time.time(), pool.clock_moves))
    listings = [denoised(other, listing, masks) for other in pool.listings]
    later = {stable_json(tool): tool for other in listings for tool in other.tools.values()}
    return Recording(
        listing=listing,
        entries=(*entries.values(), *others.entries),
        profiles={
            tool: profiles.get(tool) or ToolProfile(skipped=skipped.get(tool, NO_ANSWERS))
            for tool in listing.tools
        },
        startups=(*pool.idle, *_background(entries)),
        occasional_hosts=tuple(sorted(pool.occasional_hosts)),
        occasional_programs=tuple(sorted(pool.occasional_programs)),
        occasional_decoys=tuple(sorted(pool.occasional_decoys)),
        later_tools=tuple(tool for tool in later.values() if tool != listing.tools.get(tool["name"])),
        later_absent=tuple(tool for tool in listing.tools if any(tool not in one.tools for one in listings)),
        later_instructions=tuple(sorted({one.instructions for one in listings} - {listing.instructions})),
        listing_masks=(*masks, *schema_order_masks(listing)) if target.launch.url else masks,
        rules=options.rules,
        upstream=None if "network" in listing.unwatched else target.upstream,
        coverage=coverage,
        watch=target.watch,
        notes=(*notes, *others.notes, *notes_on(pool, options, entries.values(), masks)),
    )


def _of_tools(entries: Mapping[RecordedEntry, Entry], tools: Collection[str]) -> dict[RecordedEntry, Entry]:
    kept = {record: tuple(filter(tools.__contains__, one.tools)) for record, one in entries.items()}
    return {record: replace(entries[record], tools=names) for record, names in kept.items() if names}


def _with_live_use(
    target: Target,
    fixture: bytes,
    secrets: Mapping[str, str],
    entries: Collection[Entry],
    profiles: dict[str, ToolProfile],
    random: Random,
    budget: schedule.TimeBudget,
) -> dict[str, ToolProfile]:
    """Marks the tools that may be probed on a live connection, and with calls in flight."""
    if budget.left:
        portable = portable_tools(target, secrets, entries, profiles, random, budget.left)
        profiles = profiles | {tool: replace(profiles[tool], portable=True) for tool in portable}
    if budget.left:
        concurrent = concurrent_tools(target, fixture, secrets, entries, profiles, random)
        profiles = profiles | {tool: replace(profiles[tool], concurrent=True) for tool in concurrent}
    return profiles


def _skipped(listing: Listing, target: Target, options: AdmissionOptions) -> dict[str, str]:
    """The tools that will not be probed, each with the reason."""
    some_remain = options.tools_are_kept and any(tool in listing.tools for tool in options.tools)
    named = [*(() if some_remain else options.tools), *target.launch.allowed_tools]
    if unknown := [tool for tool in named if tool not in listing.tools]:
        raise UsageError(f"{target.name} has no tool {unknown[0]!r}; it has {', '.join(listing.tools)}.")
    harmless = listing.harmless(target)
    skipped = {tool: NOT_HARMLESS for tool in listing.tools if harmless is not None and tool not in harmless}
    return skipped | {tool: NOT_ASKED_FOR for tool in listing.tools if tool not in (options.tools or (tool,))}


def _recorded_entries(
    pool: ServerPool, exploration: Exploration, learner: NoiseLearner, budget: schedule.TimeBudget
) -> list[RecordedEntry]:
    """Every entry that was replayed at least twice, each with the cheapest reset that is enough for it."""
    lanes = len(pool.servers)
    pause = 0.0 if pool.can_restart else 1 / limits.REMOTE_REQUESTS_PER_SECOND
    traces = exploration.explore(pool.servers, budget.deadline(_EXPLORING))
    records = [RecordedEntry(trace, overhead=pause * len(trace.calls)) for trace in traces]
    records = budget.affordable(records, budget.left * lanes / _PASSES_PER_ENTRY, budget.per_tool)
    records = learner.record_again(records, budget.deadline(_RECORDING))
    stateful, records = learner.find_state(records, budget.deadline(_FINDING_STATE))
    if stateful:
        # A tool that was only ever reached through a stateful one must be recorded again with it.
        lost = {tool for each in records if each.called & stateful for tool in each.trace.tools}
        records = [each for each in records if not each.called & stateful]
        tools = sorted(stateful | (lost - _reached(records)))
        traces = exploration.episodes(pool.servers, tools, budget.deadline(_EPISODES))
        episodes = [RecordedEntry(trace, restart=True, overhead=pool.start_seconds) for trace in traces]
        episodes = learner.record_again(episodes, budget.deadline(_RECORDING))
        learner.replay_episodes(episodes, budget.deadline(_REPLAYING_EPISODES))
        records += episodes
    budget.is_short |= exploration.is_cut_short or learner.is_cut_short
    records = [each for each in records if sum(replay.answered for replay in each.replays) >= 2]
    # Now that the pace is known: a smaller bank is better than one whose noise there is no time to measure.
    shared = [each for each in records if not each.restart]
    shared = budget.affordable(shared, budget.left * lanes * _MEASURING / learner.slowness)
    return [*shared, *(each for each in records if each.restart)]


def _reached(records: Iterable[RecordedEntry]) -> set[str]:
    steps = (step for each in records for step in zip(each.trace.calls, each.trace.labels, strict=True))
    return {call.tool for call, label in steps if label == "real"}


def _background(entries: Mapping[RecordedEntry, Entry]) -> Iterator[Observation]:
    for entry in islice(entries.values(), 1):
        if ambient := ambient_of(entry.steps[0].masks):
            yield background_effects(ambient, list(all_seen(entries)))


def _holds_today(fixture: bytes, present: Present) -> bool:
    """If so, today's date in an answer may be data that will be the same tomorrow."""
    files = unpack(fixture).items()
    return any(present.holds_today(f"{path} {file.data[:65536].decode('latin-1')}") for path, file in files)
