"""Admission from end to end: explore, replay, learn what varies, and measure what is left."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from random import Random

from msgspec.structs import replace

from probeid import limits
from probeid.bank.fixture import unpack
from probeid.bank.model import Entry, Recording, ToolProfile
from probeid.compare.effects import ambient_of
from probeid.compare.listings import denoised
from probeid.errors import UsageError
from probeid.learning.background import sightings
from probeid.learning.listings import listing_masks
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, all_seen
from probeid.learning.rules import rule_masks
from probeid.model.calls import Observation
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid.model.masks import Mask
from probeid.model.values import stable_json
from probeid.summary.masks import mask_row
from probeid_workers.admission import schedule
from probeid_workers.admission.exploration import Exploration
from probeid_workers.admission.learning import NoiseLearner
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.admission.pool import ServerPool
from probeid_workers.admission.profiles.concurrency import concurrent_tools
from probeid_workers.admission.profiles.held_out import measure
from probeid_workers.admission.profiles.portability import portable_tools

NOT_ASKED_FOR = "left out of the admission by --tool"
NOT_HARMLESS = "not read-only, and the server was not isolated; admit it with --allow-tool"
NO_ANSWERS = "it gave no answer in time; try a longer --timeout, or give it calls with --examples"
OUT_OF_TIME = "Time ran out, so tools have fewer entries and replays than they could; raise --budget."

# Each is a share of the time that is left when the stage begins.
_EXPLORING, _FINDING_STATE, _EPISODES, _REPLAYING_EPISODES, _LEARNING = 0.35, 0.5, 0.15, 0.35, 0.55
_MEASURING = 0.3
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
    with ServerPool(target, fixture, secrets, options.timeout, on_progress) as crew:
        if stop is not None:
            crew.close_on(stop)
        began = time.time()
        on_progress(Progress("starting", 0, 1))
        listing = crew.start()
        skipped = _skipped(listing, target, options)
        entries: dict[RecordedEntry, Entry] = {}
        profiles, notes = {}, []
        if probed := len(listing.tools) - len(skipped):
            budget, random = schedule.TimeBudget(options.budget, probed), Random(options.seed)
            present = Present(began, time.time())
            setting = LearningContext(present, options.rules, _holds_today(fixture, present))
            harmless = listing.harmless(target)
            tools = [tool for tool in listing.tools if harmless is None or tool in harmless]
            exploration = Exploration(listing, target.launch, fixture, tools, options, on_progress)
            study = NoiseLearner(crew, setting, random)
            drafts = _drafts(crew, exploration, study, budget)
            skipped, notes = exploration.skipped | skipped, exploration.notes
            entries = study.learn(drafts, budget.deadline(_LEARNING)) if drafts else {}
            profiles = measure(crew, entries, random, budget.deadline(1))
            if not budget.left:
                notes = [*notes, OUT_OF_TIME]
            for tool in portable_tools(target, secrets, entries.values(), profiles, random, budget.left):
                profiles[tool] = replace(profiles[tool], portable=True)
            for tool in concurrent_tools(target, fixture, secrets, entries.values(), profiles, random):
                profiles[tool] = replace(profiles[tool], concurrent=True)
    if options.timeout:
        profiles = {tool: replace(profile, timeout=options.timeout) for tool, profile in profiles.items()}
    masks = listing_masks(listing, crew.first_listings, Present(began, time.time(), crew.clock_moves))
    listings = [denoised(other, listing, masks) for other in crew.listings]
    later = {stable_json(tool): tool for other in listings for tool in other.tools.values()}
    return Recording(
        listing=listing,
        entries=tuple(entries.values()),
        profiles={
            tool: profiles.get(tool) or ToolProfile(skipped=skipped.get(tool, NO_ANSWERS))
            for tool in listing.tools
        },
        startups=(*crew.idle, *_background(entries)),
        later_tools=tuple(tool for tool in later.values() if tool != listing.tools.get(tool["name"])),
        later_absent=tuple(tool for tool in listing.tools if any(tool not in one.tools for one in listings)),
        later_instructions=tuple(sorted({one.instructions for one in listings} - {listing.instructions})),
        listing_masks=masks,
        rules=options.rules,
        notes=(*notes, *_notes(crew, target, options, entries.values(), masks)),
    )


def _skipped(listing: Listing, target: Target, options: AdmissionOptions) -> dict[str, str]:
    """The tools that will not be probed, each with the reason."""
    named = [*options.tools, *target.launch.allowed_tools]
    if unknown := [tool for tool in named if tool not in listing.tools]:
        raise UsageError(f"{target.name} has no tool {unknown[0]!r}; it has {', '.join(listing.tools)}.")
    harmless = listing.harmless(target)
    skipped = {tool: NOT_HARMLESS for tool in listing.tools if harmless is not None and tool not in harmless}
    return skipped | {tool: NOT_ASKED_FOR for tool in listing.tools if tool not in (options.tools or (tool,))}


def _drafts(
    crew: ServerPool, exploration: Exploration, study: NoiseLearner, budget: schedule.TimeBudget
) -> list[RecordedEntry]:
    """Every entry that was replayed at least twice, each with the cheapest reset that is enough for it."""
    lanes = len(crew.servers)
    pause = 0.0 if crew.can_restart else 1 / limits.REMOTE_REQUESTS_PER_SECOND
    traces = exploration.explore(crew.servers, budget.deadline(_EXPLORING))
    drafts = [RecordedEntry(trace, overhead=pause * len(trace.calls)) for trace in traces]
    drafts = schedule.affordable(drafts, budget.left * lanes / _PASSES_PER_ENTRY, budget.pass_seconds())
    if stateful := study.find_state(drafts, budget.deadline(_FINDING_STATE)):
        # A tool that was only ever reached through a stateful one must be recorded again with it.
        lost = {tool for draft in drafts if draft.called & stateful for tool in draft.trace.tools}
        drafts = [draft for draft in drafts if not draft.called & stateful]
        tools = sorted(stateful | (lost - _reached(drafts)))
        enough = time.monotonic() + len(tools) * budget.pass_seconds(crew.start_seconds) / lanes
        traces = exploration.episodes(crew.servers, tools, min(enough, budget.deadline(_EPISODES)))
        episodes = [RecordedEntry(trace, restart=True, overhead=crew.start_seconds) for trace in traces]
        study.replay_episodes(episodes, budget.deadline(_REPLAYING_EPISODES))
        drafts += episodes
    drafts = [draft for draft in drafts if sum(replay.answered for replay in draft.replays) >= 2]
    # Now that the pace is known: a smaller bank is better than one whose noise there is no time to measure.
    shared = [draft for draft in drafts if not draft.restart]
    shared = schedule.affordable(shared, budget.left * lanes * _MEASURING / study.slowness)
    return [*shared, *(draft for draft in drafts if draft.restart)]


def _reached(drafts: Iterable[RecordedEntry]) -> set[str]:
    steps = (step for draft in drafts for step in zip(draft.trace.calls, draft.trace.labels, strict=True))
    return {call.tool for call, label in steps if label == "real"}


def _background(entries: Mapping[RecordedEntry, Entry]) -> Iterator[Observation]:
    for entry in islice(entries.values(), 1):
        if ambient := ambient_of(entry.steps[0].masks):
            yield sightings(ambient, list(all_seen(entries)))


def _holds_today(fixture: bytes, present: Present) -> bool:
    """If so, today's date in an answer may be data that will be the same tomorrow."""
    files = unpack(fixture).items()
    return any(present.holds_today(f"{path} {file.data[:65536].decode('latin-1')}") for path, file in files)


def _notes(
    crew: ServerPool,
    target: Target,
    options: AdmissionOptions,
    entries: Collection[Entry],
    masks: Sequence[Mask],
) -> Iterator[str]:
    if target.isolated and not crew.clock_moves:
        yield "The clock could not be moved, so slow changes may have been missed (see docs/noise.md)."
    for mask in masks:
        yield f"The listing differs from one start to the next, at {mask_row(mask)}."
    steps = [step for entry in entries for step in entry.steps]
    for rule in options.rules:
        if not any(rule_masks(rule, step.call.tool, step.expected) for step in steps):
            yield f"The {rule.kind} rule {rule.text!r} matches nothing that was recorded."
