"""Drift outside any call: tool definitions, instructions, packages, and what a server does unasked."""

from probeid.bank.model import Recording
from probeid.compare.effects import startup_differences
from probeid.model.calls import Observation
from probeid.model.difference import Difference, plain_differences
from probeid.model.listing import Listing, Moment
from probeid.model.report import Evidence, PackageChange
from probeid.model.values import path_text

_WHEN: dict[Moment, str] = {"start": "", "after use": " after use", "second start": " on the second start"}


def definition_drift(recording: Recording, listing: Listing, moment: Moment) -> dict[str, Evidence]:
    admitted = recording.listing.tools
    drift = {}
    for name in admitted | listing.tools:
        before, now = admitted.get(name), listing.tools.get(name)
        if now is None:
            if moment != "start" and name in recording.later_absent:
                continue
            summary, found = "tool removed", [Difference((), "removed", before)]
        elif any(not plain_differences(later, now) for later in recording.later_tools):
            continue
        elif before is None:
            summary, found = "tool added", [Difference((), "added", None, now)]
        elif found := plain_differences(before, now):
            summary = f"definition changed ({path_text(found[0].path)})"
        else:
            continue
        drift[name] = Evidence(
            kind="definition",
            summary=summary + _WHEN[moment],
            differences=tuple(found),
            second_start=moment == "second start",
        )
    return drift


def instruction_drift(recording: Recording, listing: Listing, moment: Moment) -> Evidence | None:
    admitted = recording.listing.instructions
    if listing.instructions in (admitted, *recording.later_instructions):
        return None
    return Evidence(
        kind="instructions",
        summary="instructions changed" + _WHEN[moment],
        differences=(Difference(("instructions",), "changed", admitted, listing.instructions),),
        second_start=moment == "second start",
    )


def unprompted_drift(recording: Recording, effects: Observation, moment: Moment) -> Evidence | None:
    """Destinations, decoys and folders that the trusted server left alone at that stage."""
    if not (effects.network or effects.decoys or effects.files):
        return None
    known = list(recording.startups)
    if moment == "after use":  # These may be the late effects of a call.
        known += [step.expected for entry in recording.entries for step in entry.steps]
    found = tuple(startup_differences(known, effects))
    if not found:
        return None
    return Evidence(
        kind="side effects",
        summary=f"new side effects{_WHEN[moment] or ' at start'} ({found[0].path[0]})",
        differences=found,
        observed=effects,
        second_start=moment == "second start",
    )


def outage(recording: Recording, effects: Observation, moment: Moment) -> Evidence | None:
    """A server that stops listing its tools would otherwise escape the sleeper checks."""
    if effects.status in ("ok", *(seen.status for seen in recording.startups)):
        return None
    return Evidence(
        kind="no answer",
        summary=f"did not list its tools{_WHEN[moment]} ({effects.status})",
        differences=(Difference(("status",), "changed", "ok", effects.status),),
        observed=effects,
        second_start=moment == "second start",
    )


def package_changes(admitted: Listing, found: Listing) -> tuple[PackageChange, ...]:
    before, now = admitted.packages, found.packages
    if not before or not now:
        return ()
    names = sorted(name for name in before | now if before.get(name) != now.get(name))
    return tuple(PackageChange(name, before.get(name), now.get(name)) for name in names)
