"""The hosts that a server contacts, the decoys that it reads and the programs that it runs."""

from collections import Counter
from collections.abc import Iterator

from probeid.bank.model import Recording
from probeid.compare.answers import Comparison
from probeid.model.calls import Observation
from probeid.model.difference import Difference
from probeid.model.masks import Mask
from probeid.model.values import Json, leaves

_HOSTS_THAT_SHOW_A_SERIES = 3


def hosts_of(observation: Observation) -> set[str]:
    return {str(event["host"]) for event in observation.network if event.get("host")}


def contacts_of(observation: Observation) -> dict[str, set[str]]:
    """By channel."""
    return {
        "network": hosts_of(observation),
        "decoys": {*observation.decoys},
        "programs": {*observation.programs},
    }


def hosts_in(difference: Difference) -> set[str]:
    """The hosts that the candidate contacted there."""
    path, seen = difference.path, difference.observed
    if path[:1] != ("network",) or path[2:] not in ((), ("host",)):
        return set()
    events = [{"host": seen}] if path[2:] else seen if isinstance(seen, list) else [seen]
    return {str(event["host"]) for event in events if isinstance(event, dict) and event.get("host")}


def decoys_added(difference: Difference) -> set[str]:
    return names_added(difference, "decoys")


def names_added(difference: Difference, channel: str) -> set[str]:
    """The decoys or programs that the candidate showed there, and the trusted server did not."""
    if difference.path[:1] != (channel,):
        return set()
    return _texts(difference.observed) - _texts(difference.expected)


def _texts(value: Json) -> set[str]:
    return {text for _, text in leaves(value) if isinstance(text, str)}


class AdmittedHosts:
    """Holds each host that admission saw, in any call or outside one, and those whose names vary like one."""

    def __init__(self, recording: Recording) -> None:
        self._names = admitted_contacts(recording, "network")
        # Such as numbered mirrors, of which admission cannot have met every one.
        domains = Counter(host.partition(".")[2] for host in _occasional(recording, "network"))
        self._series = {
            domain
            for domain, hosts in domains.items()
            if hosts >= _HOSTS_THAT_SHOW_A_SERIES and "." in domain
        }
        self._masked = list(_masked_hosts(recording))

    def __contains__(self, host: object) -> bool:
        if host in self._names or str(host).partition(".")[2] in self._series:
            return True
        return any(Comparison([mask]).matches(mask.path, model, host) for mask, model in self._masked)


def admitted_contacts(recording: Recording, channel: str) -> set[str]:
    recorded = (name for seen in _recorded(recording) for name in contacts_of(seen)[channel])
    return {*_occasional(recording, channel), *recorded}


def names_all_contacts(recording: Recording) -> bool:
    """An older bank does not say what the replays that differed had contacted or read."""
    varied = any(profile.mismatches for profile in recording.profiles.values())
    return recording.occasional is not None or not varied


def _occasional(recording: Recording, channel: str) -> tuple[str, ...]:
    return (recording.occasional or {}).get(channel, ())


def _recorded(recording: Recording) -> Iterator[Observation]:
    yield from recording.startups
    yield from (step.expected for entry in recording.entries for step in entry.steps)


def _masked_hosts(recording: Recording) -> Iterator[tuple[Mask, str]]:
    for step in (step for entry in recording.entries for step in entry.steps):
        for mask in step.masks:
            if (
                mask.path[:1] == ("network",)
                and mask.path[2:] == ("host",)
                and mask.kind in ("text", "choice")
            ):
                yield from ((mask, host) for host in hosts_of(step.expected))
