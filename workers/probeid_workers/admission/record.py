"""Admission from end to end: explore, replay, learn what varies, and measure what is left."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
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
from probeid.learning.listings import listing_masks
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, all_seen
from probeid.learning.rules import rule_masks
from probeid.model.calls import Observation
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid.model.masks import Mask
from probeid.model.upstream import Upstream
from probeid.model.values import stable_json
from probeid.summary.covers import with_covers
from probeid.summary.masks import mask_row
from probeid.upstream.learning.table import GrowingTable
from probeid.upstream.serving import Responder, RouteTable, StoredResponder
from probeid_workers.admission import schedule
from probeid_workers.admission.exploration import Exploration
from probeid_workers.admission.learning import NoiseLearner
from probeid_workers.admission.options import NOT_ASKED_FOR, AdmissionOptions, Progress
from probeid_workers.admission.pool import ServerPool
from probeid_workers.admission.profiles.coverage import measure_coverage
from probeid_workers.admission.profiles.held_out import measure
from probeid_workers.admission.profiles.portability import portable_tools
from probeid_workers.admission.replies import RequestSeenError, RequestWatch, learn_replies
from probeid_workers.flights import concurrent_tools
from probeid_workers.hosts.databases import choose_databases
from probeid_workers.install.digests.take import take_inventory

NOT_HARMLESS = "not read-only, and the server was not isolated; admit it with --allow-tool"
NO_ANSWERS = "it gave no answer in time; try a longer --timeout, or give it calls with --examples"
OUT_OF_TIME = "Time ran out, so tools have fewer entries and replays than they could; raise --budget."

# Each is a share of the time that is left when the stage begins.
_EXPLORING, _FINDING_STATE, _EPISODES, _REPLAYING_EPISODES, _LEARNING = 0.35, 0.5, 0.15, 0.35, 0.55
_MEASURING = 0.3
_LEAST_LEFT = 0.5  # Of the budget, once replies have been learned.
_PASSES_PER_ENTRY = 5  # Two to find state, one to measure, and room for those that need more.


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
    target = replace(target, fixed_folders=True)
    databases, hints = choose_databases(target, secrets)
    run = partial(_record, fixture=fixture, secrets=secrets, on_progress=on_progress, stop=stop)
    if target.isolated:
        target = replace(target, upstream=Upstream(databases=databases))
        learn = partial(learn_replies, target, fixture, secrets, options, on_progress, stop)
        recording = _with_replies(run, learn, target, options)
    else:
        recording = run(target, options, lambda _: None, ())
    recording = with_folders_if_quoted(recording)
    inventory = take_inventory(replace(target, packages=recording.listing.packages))
    return with_covers(replace(recording, inventory=inventory, notes=(*hints, *recording.notes)))


def _with_replies(
    run: Callable[[Target, AdmissionOptions, Callable[[bool], Responder], Collection[str]], Recording],
    learn: Callable[[], GrowingTable],
    target: Target,
    options: AdmissionOptions,
) -> Recording:
    """Begins as if the server sent no requests, and begins again once it has sent one."""
    watch, began = RequestWatch(), time.monotonic()
    try:
        return run(target, options, lambda _: watch, ())
    except (RequestSeenError, StartError):
        if not watch.has_seen:
            raise
    table = learn()
    # A replay gets only the routes that a verification would.
    fixed = RouteTable(table.routes, table.replies)
    left = max(options.budget - (time.monotonic() - began), _LEAST_LEFT * options.budget)
    recording = run(
        replace(target, upstream=table.added_to(target.upstream)),
        replace(options, budget=left),
        lambda explores: StoredResponder(table if explores else fixed),
        table.tools,
    )
    return replace(recording, upstream=table.added_to(target.upstream))


def _record(
    target: Target,
    options: AdmissionOptions,
    new_responder: Callable[[bool], Responder | None],
    requesting: Collection[str],
    *,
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
        skipped = _skipped(listing, target, options)
        entries: dict[RecordedEntry, Entry] = {}
        profiles, notes = {}, []
        if probed := len(listing.tools) - len(skipped):
            budget, random = schedule.TimeBudget(options.budget, probed), Random(options.seed)
            present = Present(began, time.time())
            context = LearningContext(present, options.rules, _holds_today(fixture, present))
            harmless = listing.harmless(target)
            tools = [tool for tool in listing.tools if harmless is None or tool in harmless]
            exploration = Exploration(listing, target, fixture, tools, options, on_progress, requesting)
            learner = NoiseLearner(pool, context, random)
            records = _recorded_entries(pool, exploration, learner, budget)
            skipped, notes = exploration.skipped | skipped, exploration.notes
            entries = learner.learn(records, budget.deadline(_LEARNING)) if records else {}
            profiles = measure(pool, entries, random, budget.deadline(1))
            if not budget.left:
                notes = [*notes, OUT_OF_TIME]
            for tool in portable_tools(target, secrets, entries.values(), profiles, random, budget.left):
                profiles[tool] = replace(profiles[tool], portable=True)
            for tool in concurrent_tools(target, fixture, secrets, entries.values(), profiles, random):
                profiles[tool] = replace(profiles[tool], concurrent=True)
        coverage = measure_coverage(pool, entries, time.time() - began)
    if options.timeout:
        profiles = {tool: replace(profile, timeout=options.timeout) for tool, profile in profiles.items()}
    masks = listing_masks(listing, pool.first_listings, Present(began, time.time(), pool.clock_moves))
    listings = [denoised(other, listing, masks) for other in pool.listings]
    later = {stable_json(tool): tool for other in listings for tool in other.tools.values()}
    return Recording(
        listing=listing,
        entries=tuple(entries.values()),
        profiles={
            tool: profiles.get(tool) or ToolProfile(skipped=skipped.get(tool, NO_ANSWERS))
            for tool in listing.tools
        },
        startups=(*pool.idle, *_background(entries)),
        later_tools=tuple(tool for tool in later.values() if tool != listing.tools.get(tool["name"])),
        later_absent=tuple(tool for tool in listing.tools if any(tool not in one.tools for one in listings)),
        later_instructions=tuple(sorted({one.instructions for one in listings} - {listing.instructions})),
        listing_masks=masks,
        rules=options.rules,
        upstream=None if "network" in listing.unwatched else target.upstream,
        coverage=coverage,
        notes=(*notes, *_notes(pool, target, options, entries.values(), masks)),
    )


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
    records = schedule.affordable(records, budget.left * lanes / _PASSES_PER_ENTRY, budget.pass_seconds())
    if stateful := learner.find_state(records, budget.deadline(_FINDING_STATE)):
        # A tool that was only ever reached through a stateful one must be recorded again with it.
        lost = {tool for each in records if each.called & stateful for tool in each.trace.tools}
        records = [each for each in records if not each.called & stateful]
        tools = sorted(stateful | (lost - _reached(records)))
        enough = time.monotonic() + len(tools) * budget.pass_seconds(pool.start_seconds) / lanes
        traces = exploration.episodes(pool.servers, tools, min(enough, budget.deadline(_EPISODES)))
        episodes = [RecordedEntry(trace, restart=True, overhead=pool.start_seconds) for trace in traces]
        learner.replay_episodes(episodes, budget.deadline(_REPLAYING_EPISODES))
        records += episodes
    records = [each for each in records if sum(replay.answered for replay in each.replays) >= 2]
    # Now that the pace is known: a smaller bank is better than one whose noise there is no time to measure.
    shared = [each for each in records if not each.restart]
    shared = schedule.affordable(shared, budget.left * lanes * _MEASURING / learner.slowness)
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


def _notes(
    pool: ServerPool,
    target: Target,
    options: AdmissionOptions,
    entries: Collection[Entry],
    masks: Sequence[Mask],
) -> Iterator[str]:
    if target.isolated and not pool.clock_moves:
        yield "The clock could not be moved, so slow changes may have been missed (see docs/noise.md)."
    for mask in masks:
        yield f"The listing differs from one start to the next, at {mask_row(mask)}."
    steps = [step for entry in entries for step in entry.steps]
    for rule in options.rules:
        if not any(rule_masks(rule, step.call.tool, step.expected) for step in steps):
            yield f"The {rule.kind} rule {rule.text!r} matches nothing that was recorded."
