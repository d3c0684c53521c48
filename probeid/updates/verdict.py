"""From what a comparison found to its verdict."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from probeid import limits
from probeid.code.changes.capabilities import UNFOLLOWED
from probeid.code.changes.difference import Change
from probeid.compare.concerns import rank
from probeid.model.comparison import ChangedCode, ChangedPackage, Comparison
from probeid.model.launch import Launch
from probeid.model.report import Evidence, ServerReport, ServerVerdict, ToolReport, ToolVerdict


@dataclass
class Findings:
    """What a comparison has established so far."""

    changes: Sequence[Change]
    packages: Sequence[ChangedPackage]
    unmeasured: str = ""
    run: set[Change] = field(default_factory=set)  # By an input that the plain versions were compared on.
    witnesses: list[tuple[str | None, Evidence]] = field(default_factory=list)  # Each with its tool.
    # Why a tool that differed has no witness. None stands for the server as a whole.
    unsettled: dict[str | None, str] = field(default_factory=dict)
    calls: Counter[str] = field(default_factory=Counter)  # Made on both versions.
    inputs: int = 0
    depth: int = 0
    surroundings: int = 0
    is_replay: bool = False  # One case was run, which accepts nothing but that case.

    @property
    def unreached(self) -> list[Change]:
        return [change for change in self.changes if change not in self.run]


def server_report(
    name: str, old: Launch, found: Findings, tools: Collection[str], skipped: Mapping[str, str]
) -> ServerReport:
    """`tools` are those of either version, and `skipped` says why some were not called."""
    unfollowed = [
        change.shown
        for change in found.changes
        if change in found.run and change.shown.version == "new" and UNFOLLOWED & {*change.shown.capabilities}
    ]
    comparison = Comparison(
        old=old,
        inputs=found.inputs,
        surroundings=found.surroundings,
        changes=len(found.changes),
        changes_run=len(found.run),
        unreached=_listed(found.unreached),
        unfollowed=tuple(unfollowed[: limits.CHANGES_SHOWN]),
        packages=tuple(sorted(found.packages, key=lambda package: not package.capabilities)),
        unmeasured=found.unmeasured,
        unsettled=found.unsettled.get(None, "").replace("it", "the server", 1),
    )
    witnesses = sorted(
        found.witnesses, key=lambda pair: rank(pair[1].witness.concern) if pair[1].witness else 0
    )
    reports = tuple(
        _tool_report(tool, [one for owner, one in witnesses if owner == tool], found, skipped.get(tool, ""))
        for tool in dict.fromkeys((*tools, *filter(None, found.unsettled)))
    )
    verdict, reason = _verdict(comparison, witnesses, reports)
    if found.is_replay:
        comparison = Comparison(old=old, inputs=1)
        reports = tuple(tool for tool in reports if tool.evidence or tool.calls)
        if not witnesses:
            verdict, reason = "inconclusive", "the versions agree on this case, and no other was run"
    return ServerReport(
        name=name,
        verdict=verdict,
        reason=reason,
        tools=reports,
        evidence=tuple(evidence for tool, evidence in witnesses if tool not in {one.name for one in reports}),
        depth=found.depth,
        comparison=comparison,
    )


def _verdict(
    comparison: Comparison,
    witnesses: Sequence[tuple[str | None, Evidence]],
    tools: Sequence[ToolReport],
) -> tuple[ServerVerdict, str]:
    if witnesses:
        tool, worst = witnesses[0]
        return "refused", f"the versions differ: {_concern(worst)}{f' in {tool}' if tool else ''}"
    if doubt := doubt_of(comparison, tools):
        return "inconclusive", f"no difference was confirmed, but {doubt}"
    ran = (
        "all its changed code ran"
        if comparison.changes
        else "its own code is the same but for comments, layout and names"
    )
    return "accepted", f"no difference was found, and {ran}"


def doubt_of(comparison: Comparison, tools: Sequence[ToolReport]) -> str:
    """The first reason not to accept an update that showed no difference, if there is one."""
    capable = next((package for package in comparison.packages if package.capabilities), None)
    left = comparison.changes - comparison.changes_run
    doubts = (
        comparison.unmeasured and f"it is not known whether the changed code ran: {comparison.unmeasured}",
        left and f"no input reached {left:,} of {comparison.changes:,} changed pieces of code",
        comparison.unfollowed
        and f"changed code cannot be followed: {', '.join(comparison.unfollowed[0].capabilities)} is new",
        capable and f"the dependency {capable.name} has a new capability ({', '.join(capable.capabilities)})",
        not comparison.inputs and "no tool could be called",
        *(f"{tool.name} is unsettled: {tool.reason}" for tool in tools if tool.verdict == "inconclusive"),
        comparison.unsettled,
    )
    return str(next(filter(None, doubts), ""))


def _tool_report(name: str, evidence: Sequence[Evidence], found: Findings, skipped: str) -> ToolReport:
    verdict: ToolVerdict
    if evidence:
        verdict, reason = "refused", ", ".join(dict.fromkeys(map(_concern, evidence)))
    elif skipped:
        verdict, reason = "skipped", skipped
    elif name in found.unsettled:
        verdict, reason = "inconclusive", found.unsettled[name]
    elif not found.calls[name]:
        verdict, reason = "inconclusive", "no call was answered in time; raise --budget or --timeout"
    else:
        verdict, reason = "accepted", "no difference was confirmed"
    is_answered_alike = all(one.kind == "definition" for one in evidence) and found.calls[name]
    behavior: ToolVerdict = "accepted" if evidence and is_answered_alike else verdict
    return ToolReport(
        name=name,
        verdict=verdict,
        behavior=behavior,
        reason=reason,
        calls=found.calls[name],
        evidence=tuple(evidence),
    )


def _concern(evidence: Evidence) -> str:
    return evidence.witness.concern if evidence.witness else evidence.kind


def _listed(changes: Sequence[Change]) -> tuple[ChangedCode, ...]:
    """Neighbours are joined. What is new and capable comes first."""
    parts: list[ChangedCode] = []
    for code in (change.shown for change in sorted(changes, key=lambda change: change.is_governed)):
        last = parts[-1] if parts else None
        is_beside = last and (last.file, last.version, last.function) == (
            code.file,
            code.version,
            code.function,
        )
        if last and is_beside and 0 <= code.line - last.line <= last.last_line - last.line + 1:
            text = last.text if code.text in last.text else f"{last.text} {code.text}"
            parts[-1] = replace(
                last,
                last_line=max(last.last_line, code.last_line),
                text=text[: limits.CHANGE_CHARACTERS],
                capabilities=tuple(sorted({*last.capabilities, *code.capabilities})),
            )
        else:
            parts.append(code)
    parts.sort(key=lambda code: (code.version == "old", not code.capabilities))
    return tuple(parts[: limits.CHANGES_SHOWN])
