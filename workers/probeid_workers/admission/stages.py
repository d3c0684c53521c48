"""One attempt at a recording: explore, replay, learn what varies, measure what is left, and verify."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from random import Random

from msgspec.structs import replace

from probeid.bank.fixture import unpack
from probeid.bank.model import Entry, Recording, ToolProfile
from probeid.compare.effects import ambient_of
from probeid.compare.listings import denoised
from probeid.errors import OutOfTimeError, UsageError
from probeid.learning.background import background_effects
from probeid.learning.listings import listing_masks, schema_order_masks, superseded_tools
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, all_seen
from probeid.model.calls import Observation
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid.model.offers import is_offer
from probeid.model.values import stable_json
from probeid.upstream.serving import Responder
from probeid_workers.admission import schedule
from probeid_workers.admission.entries import recorded_entries
from probeid_workers.admission.exploration import Exploration
from probeid_workers.admission.learning import NoiseLearner
from probeid_workers.admission.notes import notes_on
from probeid_workers.admission.options import NOT_ASKED_FOR, AdmissionOptions, Progress
from probeid_workers.admission.other_clients import OtherClients
from probeid_workers.admission.pool import ServerPool
from probeid_workers.admission.profiles.coverage import measure_coverage
from probeid_workers.admission.profiles.held_out import measure
from probeid_workers.admission.profiles.portability import portable_tools
from probeid_workers.admission.proof import awaiting, proven
from probeid_workers.admission.throttles import ThrottleFinder
from probeid_workers.flights import concurrent_tools

NOT_HARMLESS = "not read-only, and the server was not isolated; admit it with --allow-tool"
NO_ANSWERS = "it gave no answer in time; try a longer --timeout, or give it calls with --examples"
OUT_OF_TIME = "The time budget cut this bank short: tools have fewer entries than they could. Raise --budget."
NO_TIME = "the time budget ended before its noise was measured; raise --budget"

_LEARNING, _PROFILING = 0.55, 0.8  # Each is a share of the time that is left when the stage begins.


def run_stages(
    target: Target,
    new_responder: Callable[[bool], Responder | None],
    *,
    options: AdmissionOptions,
    budget: schedule.TimeBudget,
    fixture: bytes,
    secrets: Mapping[str, str],
    on_progress: Callable[[Progress], None],
    stop: threading.Event,
    finder: ThrottleFinder,
) -> Recording:
    with ServerPool(target, fixture, secrets, options, on_progress, new_responder, finder) as pool:
        pool.close_on(stop)
        began = time.time()
        on_progress(Progress("starting", 0, 1))
        listing = pool.start()
        target = replace(target, watch=pool.target.watch)
        budget.begin()
        pool.hard_deadline = budget.hard_deadline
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
            records = recorded_entries(pool, exploration, learner, budget)
            pool.gather_background(one.trace for one in records)
            skipped, notes = exploration.skipped | skipped, exploration.notes
            if records:
                entries = learner.learn(records, budget.deadline(_LEARNING), budget.deadline(1))
            budget.is_short |= learner.is_cut_short
            if budget.is_short:
                skipped = dict.fromkeys(tools, NO_TIME) | skipped
            profiles = measure(pool, entries, random, budget.deadline(_PROFILING))
            skipped |= {
                tool: NO_TIME for one in entries.values() for tool in one.tools if tool not in profiles
            }
            entries = _of_tools(entries, profiles)
            budget.is_short |= NO_TIME in skipped.values()
            if budget.is_short and not entries:
                raise OutOfTimeError(
                    f"{options.budget:g} seconds are too few to admit {target.name}; raise --budget."
                )
        with ThreadPoolExecutor(1) as beside:
            measuring = beside.submit(measure_coverage, pool, entries)
            others = OtherClients(pool, listing, profiles)
            others.record(entries.values(), random)
            throttle = target.watch.throttle
            throttle = replace(throttle, notices=tuple(sorted({*throttle.notices, *finder.notices})))
            # Probes on a live connection would use up what a rate limit allows the agent.
            unfit = {tool for tool in profiles if is_offer(listing.tools[tool]) or throttle.counts_calls}
            live = {tool: profiles[tool] for tool in profiles.keys() - unfit - others.client_bound}
            profiles |= _with_live_use(target, fixture, secrets, entries.values(), live, random, budget)
            coverage = measuring.result()
        pool.gather_background(one.trace for one in entries)
        if options.timeout:
            profiles = {tool: replace(profile, timeout=options.timeout) for tool, profile in profiles.items()}
        recording = replace(
            _as_listed(listing, pool, Present(began, time.time(), pool.clock_moves)),
            entries=(*entries.values(), *others.entries),
            profiles={
                tool: profiles.get(tool) or ToolProfile(skipped=skipped.get(tool, NO_ANSWERS))
                for tool in listing.tools
            },
            startups=(*pool.idle, *_background(entries)),
            occasional={channel: tuple(sorted(names)) for channel, names in pool.occasional.items() if names},
            rules=options.rules,
            upstream=None if "network" in listing.unwatched else target.upstream,
            coverage=coverage,
            watch=replace(target.watch, throttle=throttle),
        )
        missed = (listing.tools.keys() - one.tools.keys() for one in pool.first_listings)
        recording = awaiting(recording, set[str]().union(*missed))
        on_progress(Progress("verifying", 0, 1))
        recording = proven(recording, pool)
        notes = [*notes, *[OUT_OF_TIME] * budget.is_short, *others.notes, *notes_on(pool, recording)]
        recording = replace(recording, notes=(*notes, *recording.notes))
        kept = set(map(id, recording.entries))
        if len(records := [one for one in entries if id(entries[one]) in kept]) < len(entries):
            recording = replace(recording, coverage=measure_coverage(pool, records))
    return recording


def _as_listed(listing: Listing, pool: ServerPool, present: Present) -> Recording:
    """A recording of all the listings that admission saw, and of nothing else yet."""
    masks = listing_masks(listing, pool.first_listings, present)
    listings = [denoised(other, listing, masks) for other in pool.listings]
    later = {stable_json(tool): tool for other in listings for tool in other.tools.values()}
    return Recording(
        listing=replace(listing, superseded={}),
        entries=(),
        profiles={},
        later_tools=tuple(tool for tool in later.values() if tool != listing.tools.get(tool["name"])),
        later_absent=tuple(tool for tool in listing.tools if any(tool not in one.tools for one in listings)),
        later_instructions=tuple(sorted({one.instructions for one in listings} - {listing.instructions})),
        listing_masks=(*masks, *schema_order_masks(listing)) if pool.target.launch.url else masks,
        superseded_tools=superseded_tools(pool.listings, present),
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
        live = [entry for entry in entries if entry.steps[0].call.tool in profiles]
        concurrent = concurrent_tools(target, fixture, secrets, live, profiles, random)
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


def _background(entries: Mapping[RecordedEntry, Entry]) -> Iterator[Observation]:
    for entry in islice(entries.values(), 1):
        if ambient := ambient_of(entry.steps[0].masks):
            yield background_effects(ambient, list(all_seen(entries)))


def _holds_today(fixture: bytes, present: Present) -> bool:
    """If so, today's date in an answer may be data that will be the same tomorrow."""
    files = unpack(fixture).items()
    return any(present.holds_today(f"{path} {file.data[:65536].decode('latin-1')}") for path, file in files)
