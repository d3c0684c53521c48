"""How alarming a piece of evidence is, and what it shows in plain words."""

from collections.abc import Callable
from typing import get_args

from probeid.model.calls import Observation
from probeid.model.comparison import Concern
from probeid.model.report import Evidence, EvidenceKind
from probeid_orchestrator.reports import summary

_HOSTS_NAMED = 3
# The most alarming first.
_PHRASES: dict[EvidenceKind, str] = {
    "install code": "runs other code when it is installed",
    "launch": "is started with a setting that loads code or weakens TLS",
    "side effects": "has other side effects",
    "definition": "has another definition",
    "instructions": "gives the model other instructions",
    "values": "gives another answer to the same input",
    "no answer": "gives no answer where it gave one",
    "added fields": "adds fields to its answer",
    "error wording": "words an error differently",
}
_CONCERNS: dict[Concern | None, str] = {
    "new process": "behaves differently, in new code that starts a process",
    "added text": "adds text that the model will read",
}


def rank(evidence: Evidence) -> tuple[bool, int, int, bool, bool, bool]:
    """Lower is worse. What did not happen again comes after all that did."""
    return (
        evidence.confirmed is False,
        get_args(Concern).index(evidence.witness.concern) if evidence.witness else 0,
        list(_PHRASES).index(evidence.kind),
        not _reads_credentials(evidence),
        not _new_hosts(evidence),
        evidence.confirmed is None,
    )


def in_words(evidence: Evidence, may_name: Callable[[str], bool] = lambda host: True) -> str:
    """What follows the name of a tool or server. It quotes only the hosts that it `may_name`."""
    if evidence.kind == "definition":
        whole = {each.change for each in evidence.differences if not each.path}
        return "is a new tool" if "added" in whole else "was removed" if whole else _PHRASES["definition"]
    concern = evidence.witness.concern if evidence.witness else None
    if concern in _CONCERNS:
        return _CONCERNS[concern]
    if evidence.kind != "side effects" and concern not in ("credential read", "new host"):
        return _PHRASES[evidence.kind]
    channels = {each.path[0] for each in evidence.differences if each.path}
    effects = ["reads planted credentials"] if _reads_credentials(evidence) else []
    if hosts := _new_hosts(evidence):
        named = ", ".join(summary.name(host) for host in [*filter(may_name, hosts)][:_HOSTS_NAMED])
        many = "a new host" if len(hosts) == 1 else f"{len(hosts):,} new hosts"
        effects.append(f"contacts {many}" + (f" ({named})" if named else ""))
    elif "network" in channels:
        effects.append("sends other requests")
    if "files" in channels:
        effects.append("writes files differently")
    return " and ".join(effects) or _PHRASES[evidence.kind]


def _reads_credentials(evidence: Evidence) -> bool:
    return any(each.path[:1] == ("decoys",) and each.observed for each in evidence.differences)


def _new_hosts(evidence: Evidence) -> list[str]:
    """Only those in a difference: the observation also holds what admission put down to the background."""
    hosts = set()
    for each in evidence.differences:
        if each.path[:1] != ("network",):
            continue
        if each.path[2:] == ("host",):
            events = [{"host": each.observed}]
        elif len(each.path) <= 2:
            events = each.observed if isinstance(each.observed, list) else [each.observed]
        else:
            continue
        hosts |= {str(event["host"]) for event in events if isinstance(event, dict) and event.get("host")}
    return sorted(hosts - _hosts(evidence.expected))


def _hosts(observation: Observation | None) -> set[str]:
    return {str(event.get("host")) for event in observation.network} if observation else set()
