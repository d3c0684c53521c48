"""What an admission met that its user should know."""

from collections.abc import Iterator

from probeid.bank.model import Recording
from probeid.learning.listings import schema_order_masks
from probeid.learning.rules import rule_masks
from probeid.summary.masks import mask_row
from probeid_workers.admission.pool import ServerPool


def notes_on(pool: ServerPool, recording: Recording) -> Iterator[str]:
    if pool.target.isolated and not pool.clock_moves:
        yield "The clock could not be moved, so slow changes may have been missed (see docs/noise.md)."
    if pause := recording.watch.throttle.pause_seconds:
        yield f"It limits its own rate, so its clock is moved on by {pause:g} seconds before each call."
    if calls := recording.watch.throttle.calls:
        yield f"It fails or changes with use, so it is started anew every {calls} calls. Later sleepers pass."
    first, *later = (one.tools.keys() for one in pool.listings)
    if unprobed := sorted(set[str]().union(*later) - first):
        yield f"Listed only after use or to other clients, and so not probed: {', '.join(unprobed)}."
    usual = schema_order_masks(recording.listing) if pool.target.launch.url else ()
    for mask in (one for one in recording.listing_masks if one not in usual):
        yield f"The listing differs from one start to the next, at {mask_row(mask)}."
    steps = [step for entry in recording.entries for step in entry.steps]
    seen = (*pool.idle, *(step.expected for step in steps))
    if given := sorted({name for one in seen for name in one.decoys if name.startswith("$")}):
        others = f" and {len(given) - 1} more" * (len(given) > 1)
        yield f"It gives away {given[0]}{others}, which the launch does not set. Decoys stood in."
    for rule in recording.rules:
        if not any(rule_masks(rule, step.call.tool, step.expected) for step in steps):
            yield f"The {rule.kind} rule {rule.text!r} matches nothing that was recorded."
