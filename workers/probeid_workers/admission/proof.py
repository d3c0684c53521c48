"""Verifies the trusted server against its new bank, as a default `verify` would, and corrects the bank."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Recording
from probeid.compare.contacts import contacts_of
from probeid.errors import CouldNotRunError
from probeid.model.report import Evidence, ToolReport
from probeid.summary.weak import weakness
from probeid.verification.plan import secret_order
from probeid.verification.trial import Scope, Trial
from probeid.verification.verdict import tool_reports
from probeid_workers.admission.pool import ServerPool
from probeid_workers.batch import BatchRun
from probeid_workers.messages import Batch, Finished, Message
from probeid_workers.trial_driver import TrialDriver

_FAILS = "The trusted server does not pass its own bank"
_UNPROVEN = "The trusted server was not verified against its own bank"


def proven(recording: Recording, pool: ServerPool) -> Recording:
    """With a note wherever its own server would still not be accepted."""
    deadline, notes = pool.hard_deadline + limits.PROOF_SECONDS, []
    for rounds_left in reversed(range(limits.PROOF_ROUNDS)):
        try:
            trial = _verify(recording, pool, deadline)
        except CouldNotRunError as error:
            if pool.is_closed:
                raise
            notes = [f"{_UNPROVEN}: {error}"]
            break
        failed = [tool for tool in tool_reports(trial) if tool.verdict in ("refused", "inconclusive")]
        notes = list(_notes(failed, trial))
        corrected = _corrected(trial, failed, pool.can_restart) if rounds_left else recording
        if corrected == recording:
            break
        recording = corrected
    return replace(recording, notes=(*recording.notes, *notes))


def awaiting(recording: Recording, tools: Collection[str]) -> Recording:
    """For tools that the trusted server lists at only some starts: they race with the handshake."""
    if not (tools and (client := recording.watch.client)):
        return recording
    client = client.also_awaiting(tools)
    absent = tuple(sorted({*recording.later_absent, *tools}))  # Other clients do not wait.
    return replace(recording, watch=replace(recording.watch, client=client), later_absent=absent)


def _verify(recording: Recording, pool: ServerPool, deadline: float) -> Trial:
    target = replace(pool.target, watch=recording.watch)
    trial = Trial(
        recording, secret_order(len(recording.entries)), Scope(harmless=recording.listing.harmless(target))
    )
    driver, lock = TrialDriver(trial, target), threading.Lock()

    def receive(message: Message) -> None:
        with lock:
            driver.receive(message)

    def cancelled() -> Collection[str] | None:
        if time.monotonic() > deadline:
            raise CouldNotRunError("the time budget ended; raise --budget.")
        with lock:
            return None if driver.error else trial.unwanted()

    def run(batch: Batch) -> None:
        with pool.as_verified(batch.target) as server:
            BatchRun(batch, server, receive, cancelled).to_the_end()
        receive(Finished(batch.id))

    lanes = len(pool.servers)
    with ThreadPoolExecutor(lanes) as threads:
        while batches := driver.next_batches(lanes):
            list(threads.map(run, batches))
    if driver.error:
        raise driver.error
    return trial


def _notes(failed: Sequence[ToolReport], trial: Trial) -> Iterator[str]:
    for finding in trial.declared.findings.values():
        yield f"{_FAILS}: {finding.summary}."
    for tool in failed:
        yield f"{_FAILS}: {tool.name} is {tool.verdict} ({tool.reason})."


def _corrected(trial: Trial, failed: Sequence[ToolReport], can_restart: bool) -> Recording:
    """Each correction undoes one way in which a verification differs from the replays."""
    evidence = [one for tool in failed if tool.verdict == "refused" for one in tool.evidence]
    occasional = _with_contacts(trial.recording.occasional or {}, evidence)
    recording = replace(trial.recording, occasional=occasional)
    removed = (tool.name for tool in failed if any(map(_is_removal, tool.evidence)))
    recording = awaiting(recording, set(removed))
    depths = [one.after_calls for one in evidence if one.after_calls and not one.second_start]
    if depths and can_restart and min(depths) >= limits.FEWEST_PROCESS_CALLS * 2:
        throttle = replace(recording.watch.throttle, calls=min(depths) // 2)
        return replace(recording, watch=replace(recording.watch, throttle=throttle))
    confirmed = {one.entry for one in evidence if one.confirmed and one.entry is not None}
    # In a small bank, one entry that differs now and then leaves every tool that it serves undecided.
    undecided = (trial.tools[tool.name].counted for tool in failed if tool.verdict == "inconclusive")
    return _without(recording, confirmed.union(*undecided))


def _is_removal(evidence: Evidence) -> bool:
    is_gone = any(one.change == "removed" and not one.path for one in evidence.differences)
    return evidence.kind == "definition" and is_gone


def _with_contacts(
    known: dict[str, tuple[str, ...]], evidence: Sequence[Evidence]
) -> dict[str, tuple[str, ...]]:
    joined = dict(known)
    for seen in (one.observed for one in evidence if one.observed):
        for channel, names in contacts_of(seen).items():
            if names:
                joined[channel] = tuple(sorted(names.union(joined.get(channel, ()))))
    return joined


def _without(recording: Recording, indexes: Collection[int]) -> Recording:
    """A tool keeps most of its entries, and the user's examples. It may be weak without the rest."""
    entries = recording.entries
    left = Counter(tool for at, one in enumerate(entries) if at not in indexes for tool in one.tools)
    total = Counter(tool for one in entries for tool in one.tools)

    def is_kept(at: int) -> bool:
        is_needed = any(2 * left[tool] <= total[tool] for tool in entries[at].tools)
        return at not in indexes or entries[at].example or is_needed

    kept = tuple(one for at, one in enumerate(entries) if is_kept(at))
    profiles = dict(recording.profiles)
    for tool in {tool for at in indexes for tool in entries[at].tools}:
        own, profile = [one for one in kept if tool in one.tools], profiles[tool]
        profiles[tool] = replace(profile, weak=weakness(tool, own, profile.replays, profile.mismatches))
    return replace(recording, entries=kept, profiles=profiles)
