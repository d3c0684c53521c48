"""Sets the conditions of an admission, and begins again whenever the server turns out to need others."""

import threading
from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from probeid.bank.folders import with_folders_if_quoted
from probeid.bank.model import Recording
from probeid.errors import StartError
from probeid.model.launch import Target
from probeid.model.upstream import Upstream
from probeid.summary.covers import with_covers
from probeid.upstream.learning.table import GrowingTable
from probeid.upstream.serving import Responder, RouteTable, StoredResponder
from probeid_workers.admission import schedule
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.admission.replies import RequestSeenError, RequestWatch, learn_replies
from probeid_workers.admission.stages import run_stages
from probeid_workers.admission.throttles import ThrottleFinder, ThrottleFoundError
from probeid_workers.hosts.code_layer import with_state_files
from probeid_workers.hosts.databases import choose_databases
from probeid_workers.install.digests.take import take_inventory
from probeid_workers.watch import watch_for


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
    target = replace(
        target, fixed_folders=fixed_folders, watch=watch, of_first_release=watch.is_of_first_release
    )
    databases, hints = choose_databases(target, secrets)
    budget = schedule.TimeBudget(options.budget)
    learns_replies = target.isolated and (kept is None or kept.upstream is not None)
    if learns_replies:
        target = replace(target, upstream=kept.upstream if kept else Upstream(databases=databases))
    finder = ThrottleFinder(fixture, secrets)
    run = partial(
        run_stages,
        options=options,
        budget=budget,
        fixture=fixture,
        secrets=secrets,
        on_progress=on_progress,
        stop=stop,
        finder=finder,
    )
    recording = None
    while recording is None:
        learn = partial(learn_replies, target, fixture, secrets, options, on_progress, stop, finder)
        try:
            recording = (
                _with_replies(run, learn, target, budget) if learns_replies else run(target, lambda _: None)
            )
        except ThrottleFoundError as found:
            target = replace(target, watch=replace(target.watch, throttle=found.throttle))
    recording = with_state_files(with_folders_if_quoted(recording), target)
    inventory = take_inventory(replace(target, packages=recording.listing.packages))
    notes = (*hints, *recording.notes)
    return with_covers(replace(recording, inventory=inventory, notes=notes))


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
    recording = run(table.added_to(target), lambda explores: StoredResponder(table if explores else fixed))
    return replace(recording, upstream=table.added_to(target).upstream)
