"""Drift outside any call: tool definitions, instructions, packages, and what a server does unasked."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from probeid.bank.model import Recording
from probeid.compare.answers import Comparison, same
from probeid.compare.concerns import merged
from probeid.compare.effects import startup_differences
from probeid.compare.listings import denoised, is_among
from probeid.model.calls import Observation
from probeid.model.difference import Difference, plain_differences
from probeid.model.listing import Listing, Moment
from probeid.model.report import Evidence, EvidenceKind, PackageChange
from probeid.model.values import JsonObject, path_text

_WHEN: dict[Moment, str] = {
    "start": "",
    "after use": " after use",
    "second start": " on the second start",
    "another client": " for another client",
}


class Declarations:
    """What a candidate has listed and done outside any call, and where that departs from the bank."""

    def __init__(self, recording: Recording, in_scope: Callable[[str], bool]) -> None:
        self.listing: Listing | None = None  # The first.
        self.definitions: dict[str, Evidence] = {}  # By tool.
        self.findings: dict[EvidenceKind, Evidence] = {}  # Drift that belongs to no one tool.
        self.outages: dict[Moment, Evidence] = {}  # Each becomes a finding if it happens again.
        self.blind = set(recording.listing.unwatched)  # Side-effect channels that cannot be compared.
        self._recording = recording
        self._in_scope = in_scope

    def add(self, moment: Moment, listing: Listing, effects: Observation) -> None:
        admitted, masks = self._recording.listing, self._recording.listing_masks
        listing = denoised(listing, admitted, masks)
        if moment != "another client":
            self.listing = self.listing or listing
        self.blind.update(listing.unwatched)  # Workers may differ in what they can watch.
        self._check_definitions(listing, moment)
        if listing.superseded:  # A client that lists only once keeps these.
            first = replace(listing, tools=listing.tools | listing.superseded)
            self._check_definitions(denoised(first, admitted, masks), moment)
        self._check_instructions(listing, moment)
        self._check_outage(effects, moment)
        self.add_side_effects(moment, effects)

    def add_side_effects(self, moment: Moment, effects: Observation) -> None:
        """Looks for destinations, decoys and folders that the trusted server left alone at that stage."""
        effects = effects.without(self.blind)
        if not effects.has_side_effects:
            return
        known = list(self._recording.startups)
        if moment == "after use":  # These may be the late effects of a call.
            known += [step.expected for entry in self._recording.entries for step in entry.steps]
        if found := startup_differences(known, effects):
            summary = f"new side effects{_WHEN[moment] or ' at start'} ({found[0].path[0]})"
            self._keep(_evidence("side effects", summary, found, moment, effects))

    def is_outage(self, effects: Observation) -> bool:
        """Whether the server failed to list its tools, in a way that the trusted server did not."""
        return effects.status not in ("ok", *(seen.status for seen in self._recording.startups))

    def package_changes(self) -> tuple[PackageChange, ...]:
        before, now = self._recording.listing.packages, self.listing.packages if self.listing else {}
        names = sorted(name for name in before | now if before and now and before.get(name) != now.get(name))
        return tuple(PackageChange(name, before.get(name), now.get(name)) for name in names)

    def _check_definitions(self, listing: Listing, moment: Moment) -> None:
        admitted = self._recording.listing.tools
        for name in filter(self._in_scope, admitted | listing.tools):
            before, now = admitted.get(name), listing.tools.get(name)
            if same(before, now):
                continue
            if now is None:
                if moment != "start" and name in self._recording.later_absent:
                    continue
                summary, found = "tool removed", [Difference((), "removed", before)]
            elif self._was_seen(now, moment):
                continue
            elif before is None:
                summary, found = "tool added", [Difference((), "added", None, now)]
            elif found := plain_differences(before, now):
                summary = f"definition changed ({path_text(found[0].path)})"
            else:
                continue
            evidence = _evidence("definition", summary + _WHEN[moment], found, moment)
            self.definitions[name] = merged(self.definitions.get(name), evidence)

    def _was_seen(self, now: JsonObject, moment: Moment) -> bool:
        if moment != "after use" and is_among(now, self._recording.superseded_tools):
            return True
        return any(self._is_like(later, now, moment) for later in self._recording.later_tools)

    def _is_like(self, later: JsonObject, now: JsonObject, moment: Moment) -> bool:
        """Another client's definition has the noise of the bank's own."""
        masks = self._recording.listing_masks if moment == "another client" else ()
        if masks and later["name"] == now["name"]:
            return Comparison(masks).matches(("tools", now["name"]), later, now)
        return not plain_differences(later, now)

    def _check_instructions(self, listing: Listing, moment: Moment) -> None:
        admitted = self._recording.listing.instructions
        if listing.instructions not in (admitted, *self._recording.later_instructions):
            found = [Difference(("instructions",), "changed", admitted, listing.instructions)]
            self._keep(_evidence("instructions", "instructions changed" + _WHEN[moment], found, moment))

    def _check_outage(self, effects: Observation, moment: Moment) -> None:
        """A server that stops listing its tools would otherwise escape the sleeper checks."""
        if self.is_outage(effects):
            summary = f"did not list its tools{_WHEN[moment]} ({effects.status})"
            found = [Difference(("status",), "changed", "ok", effects.status)]
            outage = _evidence("no answer", summary, found, moment, effects)
            if moment in self.outages:
                self._keep(outage)
            self.outages.setdefault(moment, outage)

    def _keep(self, finding: Evidence) -> None:
        self.findings[finding.kind] = merged(self.findings.get(finding.kind), finding)


def _evidence(
    kind: EvidenceKind, text: str, found: Sequence[Difference], when: Moment, seen: Observation | None = None
) -> Evidence:
    again = when == "second start"
    return Evidence(kind=kind, summary=text, differences=tuple(found), observed=seen, second_start=again)
