"""Sorts all that differed in a trial by cause, so that a change on every call hides no rarer one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from probeid.bank.model import Recording
from probeid.compare.concerns import Cause, cause_of, concern_of, rank, urgency
from probeid.compare.contacts import AdmittedHosts, admitted_contacts, names_added, names_all_contacts
from probeid.compare.mismatch import Mismatch, first_mismatch, mismatches
from probeid.model.calls import SIDE_EFFECTS, Observation
from probeid.model.comparison import Concern
from probeid.model.difference import Difference
from probeid.model.report import Evidence
from probeid.verification.suspects import Suspect, evidence_of

CAUSES_KEPT = 25  # Of one concern in one tool. Keys that follow the input make a cause of each entry.
_CHANNELS: dict[Concern, str] = {"credential read": "decoys", "new process": "programs"}


@dataclass(eq=False)
class _Sighting:
    """One call that differed, in one run of its entry."""

    mismatch: Mismatch
    is_first: bool  # No earlier call of its episode differed.
    is_traced: bool  # It was not in flight with others.


@dataclass
class _Group:
    """The differences that have one cause, wherever they were seen."""

    concern: Concern
    found: dict[_Sighting, list[Difference]] = field(default_factory=lambda: defaultdict(list))


class Causes:
    """Keeps every run that differed, and gives one piece of evidence for each cause in a tool."""

    def __init__(self, recording: Recording, *, whole_episodes: bool) -> None:
        """`whole_episodes` also shows what differs after an episode's first difference."""
        self._recording = recording
        self._whole_episodes = whole_episodes
        self._sightings: dict[str, list[_Sighting]] = defaultdict(list)

    def add(self, first: Mismatch, observed: Sequence[Observation], *, is_traced: bool) -> None:
        later = list(mismatches(first.index, first.entry, observed))[1:] if len(observed) > 1 else []
        for mismatch in (first, *later):
            self._sightings[mismatch.tool].append(_Sighting(mismatch, mismatch is first, is_traced))

    def evidence(self, tool: str, suspects: Sequence[Suspect]) -> list[Evidence]:
        """The most alarming first, and among equals the one that more entries show."""
        by_mismatch = {(one.mismatch.index, one.mismatch.position): one for one in suspects}
        found = [_evidence(group, by_mismatch) for group in _joined(self._groups(tool))]
        kept: dict[Concern | None, list[Evidence]] = defaultdict(list)
        for evidence in sorted(found, key=lambda one: (urgency(one), -one.entries)):
            kept[evidence.concern].append(evidence)
        return sorted((one for alike in kept.values() for one in alike[:CAUSES_KEPT]), key=urgency)

    def is_new_contact(self, evidence: Evidence) -> bool:
        """Whether it shows a host, decoy or program that admission never saw. Once is enough to refuse."""
        return self._is_new_contact(concern_of(evidence), evidence.differences)

    def _is_new_contact(self, concern: Concern, differences: Sequence[Difference]) -> bool:
        if channel := _CHANNELS.get(concern):
            is_new = any(names_added(one, channel) - self._admitted[channel] for one in differences)
        else:
            is_new = concern == "new host"
        return is_new and names_all_contacts(self._recording)

    @cached_property
    def _hosts(self) -> AdmittedHosts:
        return AdmittedHosts(self._recording)

    @cached_property
    def _admitted(self) -> dict[str, set[str]]:
        return {channel: admitted_contacts(self._recording, channel) for channel in _CHANNELS.values()}

    def _groups(self, tool: str) -> list[_Group]:
        groups: dict[Cause, _Group] = {}
        for sighting in self._sightings.get(tool, ()):
            is_shown = sighting.is_traced and (sighting.is_first or self._whole_episodes)
            for concern, difference in self._concerns(sighting.mismatch):
                if is_shown or self._is_new_contact(concern, [difference]):
                    cause = cause_of(concern, tool, [difference])
                    if sighting.is_traced or not self._was_traced(cause):
                        groups.setdefault(cause, _Group(concern)).found[sighting].append(difference)
        return list(groups.values())

    def _was_traced(self, cause: Cause) -> bool:
        """In flight, an effect is charged to the first call, whichever made it. So a lone call says more."""
        traced = (one.mismatch for alike in self._sightings.values() for one in alike if one.is_traced)
        return any(
            cause_of(concern, mismatch.tool, [difference]) == cause
            for mismatch in traced
            for concern, difference in self._concerns(mismatch)
        )

    def _concerns(self, mismatch: Mismatch) -> Iterator[tuple[Concern, Difference]]:
        whole = Evidence(
            kind=mismatch.kind,
            summary="",
            differences=(),
            calls=mismatch.calls,
            expected=mismatch.step.expected,
            observed=mismatch.observed,
        )
        for difference in mismatch.telling_differences:
            alone = replace(whole, kind=mismatch.kind_of(difference), differences=(difference,))
            yield concern_of(alone, self._hosts), difference


def causes_in(recording: Recording, index: int, observed: Sequence[Observation]) -> list[Evidence]:
    """All that differs in one more run of an entry, the most alarming first."""
    causes, entry = Causes(recording, whole_episodes=True), recording.entries[index]
    if first := first_mismatch(index, entry, observed):
        causes.add(first, observed, is_traced=True)
    tools = dict.fromkeys(step.call.tool for step in entry.steps)
    found = (one for tool in tools for one in causes.evidence(tool, ()))
    return sorted((replace(one, confirmed=True, entries=0) for one in found), key=urgency)


def _joined(groups: Sequence[_Group]) -> list[_Group]:
    """Places that differ in just the same calls make one cause, as the fields of a reshaped answer do."""
    joined: dict[tuple[Concern | None, frozenset[_Sighting]], _Group] = {}
    for group in sorted(groups, key=lambda one: rank(one.concern)):
        is_effect = any(one.path[0] in SIDE_EFFECTS for found in group.found.values() for one in found)
        apart = is_effect and group.concern != "no answer"
        key = group.concern if apart else None, frozenset(group.found)
        whole = joined.setdefault(key, _Group(group.concern))
        for sighting, found in group.found.items():
            whole.found[sighting] += found
    return list(joined.values())


def _evidence(group: _Group, suspects: dict[tuple[int, int], Suspect]) -> Evidence:
    """Its example is a case that was confirmed, if there is one."""
    runs = defaultdict(list)
    for sighting in group.found:
        runs[sighting.mismatch.index, sighting.mismatch.position].append(sighting)

    def confirmed(call: tuple[int, int]) -> bool | None:
        suspect = suspects.get(call)
        # An entry may have differed again for another cause than this one.
        return None if suspect is None or suspect.open else suspect.confirmed and len(runs[call]) > 1

    call = min(runs, key=lambda one: ((True, None, False).index(confirmed(one)), not runs[one][0].is_first))
    example = runs[call][0]
    evidence = replace(
        evidence_of(example.mismatch, group.found[example], confirmed=confirmed(call)),
        concern=group.concern,
        entries=len({index for index, _ in runs}),
        after_difference=not example.is_first,
    )
    return suspects[call].with_lead_up(evidence) if evidence.confirmed else evidence
