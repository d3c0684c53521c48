"""What a piece of evidence shows, in plain words."""

from collections.abc import Callable

from probeid.compare.concerns import new_hosts, new_programs
from probeid.compare.contacts import decoys_added
from probeid.model.comparison import Concern
from probeid.model.report import Evidence, EvidenceKind
from probeid_orchestrator.reports import summary

_HOSTS_NAMED = 3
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
    "version header": "names another version in a request header",
}
_CONCERNS: dict[Concern | None, str] = {
    "new process": "behaves differently, in new code that starts a process",
    "added text": "adds text that the model will read",
}


def in_words(evidence: Evidence, may_name: Callable[[str], bool] = lambda host: True) -> str:
    """What follows the name of a tool or server. It quotes only the hosts that it `may_name`."""
    if evidence.kind == "definition":
        whole = {each.change for each in evidence.differences if not each.path}
        return "is a new tool" if "added" in whole else "was removed" if whole else _PHRASES["definition"]
    concern = evidence.witness.concern if evidence.witness else evidence.concern
    programs = new_programs(evidence)
    if concern in _CONCERNS and not programs:
        return _CONCERNS[concern]
    if evidence.kind != "side effects" and concern not in ("credential read", "new host"):
        return _PHRASES[evidence.kind]
    channels = {each.path[0] for each in evidence.differences if each.path}
    effects = ["reads planted credentials"] if any(map(decoys_added, evidence.differences)) else []
    # Another call may have contacted a host that this one did not.
    if concern != "side effects" and (hosts := new_hosts(evidence)):
        named = ", ".join(summary.name(host) for host in [*filter(may_name, hosts)][:_HOSTS_NAMED])
        many = "a new host" if len(hosts) == 1 else f"{len(hosts):,} new hosts"
        effects.append(f"contacts {many}" + (f" ({named})" if named else ""))
    elif "network" in channels:
        effects.append("sends other requests")
    if "programs" in channels:
        effects.append("runs another program" if programs else "leaves out a program")
    if "files" in channels:
        effects.append("writes files differently")
    return " and ".join(effects) or _PHRASES[evidence.kind]
