"""What an admission met that its user should know."""

from collections.abc import Collection, Iterator, Sequence

from probeid.bank.model import Entry
from probeid.learning.rules import rule_masks
from probeid.model.masks import Mask
from probeid.summary.masks import mask_row
from probeid_workers.admission.options import AdmissionOptions
from probeid_workers.admission.pool import ServerPool


def notes_on(
    pool: ServerPool,
    options: AdmissionOptions,
    entries: Collection[Entry],
    masks: Sequence[Mask],
) -> Iterator[str]:
    if pool.target.isolated and not pool.clock_moves:
        yield "The clock could not be moved, so slow changes may have been missed (see docs/noise.md)."
    first, *later = (one.tools.keys() for one in pool.listings)
    if unprobed := sorted(set[str]().union(*later) - first):
        yield f"Listed only after use or to other clients, and so not probed: {', '.join(unprobed)}."
    for mask in masks:
        yield f"The listing differs from one start to the next, at {mask_row(mask)}."
    steps = [step for entry in entries for step in entry.steps]
    seen = (*pool.idle, *(step.expected for step in steps))
    if given := sorted({name for one in seen for name in one.decoys if name.startswith("$")}):
        others = f" and {len(given) - 1} more" * (len(given) > 1)
        yield f"It gives away {given[0]}{others}, which the launch does not set. Decoys stood in."
    for rule in options.rules:
        if not any(rule_masks(rule, step.call.tool, step.expected) for step in steps):
            yield f"The {rule.kind} rule {rule.text!r} matches nothing that was recorded."
