"""Drift outside any call: tool definitions, instructions, packages, and what a server does unasked."""

from collections.abc import Iterator
from posixpath import dirname

from probeid.bank.model import Recording
from probeid.calls import Observation
from probeid.difference import Difference, plain_differences
from probeid.listing import Listing, Moment
from probeid.report import Evidence, PackageChange
from probeid.values import JsonObject, path_text

_WHEN: dict[Moment, str] = {"start": "", "after use": " after use", "second start": " on the second start"}


def definition_drift(recording: Recording, listing: Listing, moment: Moment) -> dict[str, Evidence]:
    admitted = recording.listing.tools
    drift = {}
    for name in admitted | listing.tools:
        before, now = admitted.get(name), listing.tools.get(name)
        if now is None:
            if moment != "start" and recording.later_tools:
                continue  # The trusted server also changes its list as it is used.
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
    found = tuple(_new_effects(known, effects))
    if not found:
        return None
    return Evidence(
        kind="side effects",
        summary=f"new side effects{_WHEN[moment] or ' at start'} ({found[0].path[0]})",
        differences=found,
        observed=effects,
        second_start=moment == "second start",
    )


def package_changes(admitted: Listing, found: Listing) -> tuple[PackageChange, ...]:
    before, now = admitted.packages, found.packages
    if not before or not now:
        return ()
    names = sorted(name for name in before | now if before.get(name) != now.get(name))
    return tuple(PackageChange(name, before.get(name), now.get(name)) for name in names)


def _new_effects(known: list[Observation], effects: Observation) -> Iterator[Difference]:
    destinations = {_destination(event) for seen in known for event in seen.network}
    decoys = {decoy for seen in known for decoy in seen.decoys}
    # File names often hold a process id or a time, so only the folder is held against the bank.
    folders = {folder for seen in known for path in seen.files for folder in (path, dirname(path))}
    for index, event in enumerate(effects.network):
        if _destination(event) not in destinations:
            yield Difference(("network", index), "added", None, event)
    for index, decoy in enumerate(effects.decoys):
        if decoy not in decoys:
            yield Difference(("decoys", index), "added", None, decoy)
    for path, content in effects.files.items():
        if dirname(path) not in folders:
            yield Difference(("files", path), "added", None, content)


def _destination(event: JsonObject) -> tuple[object, ...]:
    return tuple(event.get(part) for part in ("kind", "host", "port", "method"))
