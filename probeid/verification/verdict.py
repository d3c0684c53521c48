"""Turns a trial that has ended into verdicts, each with its reason."""

from collections.abc import Sequence

from msgspec.structs import replace

from probeid.model.offers import PREFIXES
from probeid.model.report import (
    CodeReport,
    Evidence,
    ServerVerdict,
    SkipReason,
    ToolReport,
    ToolVerdict,
    Waiver,
)
from probeid.summary.covers import REQUESTS_ONLY_HINT
from probeid.verification.suspects import has_unmatched_request
from probeid.verification.tool import ToolTrial
from probeid.verification.trial import Trial


def tool_reports(trial: Trial, waivers: Sequence[Waiver] = ()) -> tuple[ToolReport, ...]:
    admitted = [_report(tool, trial) for tool in trial.tools.values()]
    added = [
        ToolReport(name=name, verdict="refused", behavior="skipped", reason=found.summary, evidence=(found,))
        for name, found in trial.declared.definitions.items()
        if name not in trial.tools
    ]
    waived = {waiver.tool: waiver for waiver in waivers}
    return tuple(
        replace(tool, waiver=waived.get(tool.name))
        if tool.verdict != "accepted" or tool.weak_if_strict
        else tool
        for tool in (*admitted, *added)
    )


def server_verdict(
    tools: Sequence[ToolReport], findings: Sequence[Evidence], *, strict: bool
) -> tuple[ServerVerdict, str]:
    """`tools` are without those that were skipped as not asked for."""
    judged = [tool for tool in tools if tool.waiver is None]
    refused = [tool for tool in judged if tool.verdict == "refused"]
    if refused or findings:
        counted = [_some(refused, tools, "refused")] if refused else []
        return "refused", "; ".join([*counted, *(finding.summary for finding in findings)])
    if undecided := [tool for tool in judged if tool.verdict == "inconclusive"]:
        return "inconclusive", _some(undecided, tools, "inconclusive")
    if strict and (thin := [tool for tool in judged if tool.weak_if_strict or tool.verdict == "skipped"]):
        reason = _some(thin, tools, "weak or skipped, which --strict does not allow")
        if any(tool.covers == "requests only" for tool in thin):
            reason += f"; a tool covered on requests only counts as weak: {REQUESTS_ONLY_HINT}"
        return "inconclusive", reason
    accepted = [tool for tool in judged if tool.verdict == "accepted"]
    # A prompt that holds says nothing of tools that are weak.
    real = [tool for tool in tools if not tool.name.startswith(PREFIXES)] or tools
    probed = [tool for tool in real if tool.behavior != "skipped"]
    if not probed:
        return "inconclusive", "no tool could be probed"
    # A waiver stands in for its tool's acceptance, so that of a weak tool vouches for no other.
    if all(tool.weak for tool in probed) and (unwaived := [tool for tool in real if tool.waiver is None]):
        unprobed = _some(unwaived, tools, "not probed, and the waived ones are weak")
        return "inconclusive", "only weak tools were accepted" if accepted else unprobed
    apart = {
        "weak": sum(tool.weak for tool in accepted),
        "not probed": sum(tool.verdict == "skipped" for tool in judged),
        "waived": len(tools) - len(judged),
    }
    checked = _some([tool for tool in accepted if not tool.weak], tools, "accepted")
    return "accepted", ", ".join(
        [checked, *(f"{number} {state}" for state, number in apart.items() if number)]
    )


def code_report(trial: Trial) -> CodeReport | None:
    if trial.code is None or not trial.code.full:
        return trial.code
    is_read = all(tool.skipped or tool.consumed == len(tool.order) for tool in trial.tools.values())
    outcome = "the whole bank was read" if is_read else "no tool was accepted on a sample"
    return replace(trial.code, summary=f"{trial.code.summary.removesuffix('.')}, so {outcome}.")


def _some(some: Sequence[ToolReport], tools: Sequence[ToolReport], state: str) -> str:
    return f"{len(some)} of {len(tools)} tool{'' if len(tools) == 1 else 's'} {state}"


def _report(tool: ToolTrial, trial: Trial) -> ToolReport:
    evidence = trial.causes.evidence(tool.name, tool.suspects)
    behavior, reason = _behavior(tool, evidence, trial)
    if trial.remainder and tool.name in trial.remainder.given_up and (unread := len(tool.unread())):
        reason += f"; {unread} of its {len(tool.bank)} entries were not read, as too many got no answer"
    verdict = behavior
    if definition := trial.declared.definitions.get(tool.name):
        verdict = "refused"
        reason = f"{definition.summary}; {reason}" if behavior == "refused" else definition.summary
        evidence.insert(0, definition)
    elif behavior == "accepted" and tool.profile.weak:
        reason = f"{reason}; {tool.profile.weak}"
    elif behavior == "accepted" and tool.profile.covers == "requests only":
        reason = f"{reason}; what it does with a reply is unchecked: {REQUESTS_ONLY_HINT}"
    return ToolReport(
        name=tool.name,
        verdict=verdict,
        behavior=behavior,
        weak=bool(tool.profile.weak),
        covers=None if behavior == "skipped" else tool.profile.covers,
        reason=reason,
        calls=tool.calls,
        evidence=tuple(evidence),
        entries=tool.consumed,
        mismatches=len(tool.counted),
        bank_size=len(tool.order),
        interval=tool.gate.interval() if tool.consumed else None,
        trace=tuple(tool.trace),
    )


def _behavior(tool: ToolTrial, evidence: Sequence[Evidence], trial: Trial) -> tuple[ToolVerdict, str]:
    if contact := next(filter(trial.causes.is_new_contact, evidence), None):
        return "refused", _change(contact)
    if tool.skipped is SkipReason.NO_LONGER_LISTED or (tool.skipped and not tool.refused):
        return "skipped", tool.skipped.value or tool.profile.skipped
    if tool.refused and trial.platform.only_runtime_differs and _only_reworded(evidence):
        return "inconclusive", f"only error wording changed, and the same code now {trial.platform.summary}"
    if tool.refused:
        return "refused", _refusal(tool, evidence)
    blockers = ", ".join(tool.blocked_by)
    if not tool.order:
        return "inconclusive", f"can only be reached through {blockers}, which was refused"
    if tool.gate.decision == "inconclusive":
        return "inconclusive", tool.gate.reason
    if tool.gate.decision == "continue" or tool.suspect is not None:
        return "inconclusive", "the run ended before it was decided"
    if sleeper_doubt := trial.sleepers.lacking(tool.name):
        return "inconclusive", sleeper_doubt
    if tool.differs_for_others:
        return (
            "inconclusive",
            f"{sum(tool.as_others)} of {len(tool.as_others)} entries differed for other clients",
        )
    if tool.erratic:
        return "inconclusive", f"{tool.wrong_repeats} of {tool.repeats} entries differed when asked again"
    return "accepted", tool.gate.reason + (f", leaving out those that need {blockers}" if blockers else "")


def _only_reworded(evidence: Sequence[Evidence]) -> bool:
    return bool(evidence) and all(one.kind == "error wording" for one in evidence)


def _refusal(tool: ToolTrial, evidence: Sequence[Evidence]) -> str:
    if _only_reworded(evidence):
        return f"only error wording changed in the {tool.consumed} entries drawn"
    if not any(one.confirmed for one in evidence):
        return tool.gate.reason
    return _change(evidence[0])


def _change(evidence: Evidence) -> str:
    what = {
        "no answer": "gave no answer",
        "side effects": "has other side effects",
        "added fields": "adds fields to its answer",
        "version header": "names another version in a request header",
    }.get(evidence.kind, "answers differently")
    if has_unmatched_request(evidence.differences):
        what = "sends a request that matches no admitted reply"
    what = {
        "credential read": "reads planted credentials",
        "new host": "contacts a new host",
        "new process": "runs a new program",
    }.get(evidence.concern or "", what)
    if evidence.client:
        return f"{what} for the client {evidence.client.name}"
    if evidence.second_start:
        return f"{what} on its second start"
    calls = evidence.after_calls
    return what if calls is None else f"{what} after {calls} calls on one connection"
