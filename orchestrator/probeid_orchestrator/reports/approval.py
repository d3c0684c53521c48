"""The readable record that an approval leaves beside its bank, for whoever reviews the commit.

It may be read more widely than the bank, so it quotes no call and no answer, and no value of a variable or
header. Definitions and instructions are quoted, since the server gives them to anyone.
"""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from probeid.bank.model import Bank
from probeid.code.inventory import compare_code
from probeid.compare.concerns import urgency
from probeid.model.report import Evidence, PackageChange, ServerReport
from probeid.model.values import leaves
from probeid_orchestrator.reports import comparison, severity, summary
from probeid_orchestrator.reports.findings import FULL, findings
from probeid_orchestrator.reports.markup import as_diff, code, prose, table
from probeid_orchestrator.reports.replay_command import permissions
from probeid_orchestrator.reports.text import count

_SHOWN_AS_DIFFS = ("install code", "launch", "definition", "instructions")
_ITEMS_LISTED = 100
_TELLING_CHARACTERS = 4  # A shorter argument is a part of many a host's name by chance.


class Version(NamedTuple):
    """A bank, with what identifies its file and its signer."""

    bank: Bank
    digest: str
    key_id: str


def render(before: Version | None, after: Version, review: ServerReport | None, reason: str) -> str:
    """`before` is None if the earlier bank was not trusted, and `review` if no check was run."""
    bank = after.bank
    blocks = [
        f"# Approval of {code(summary.name(bank.name))}",
        f"On {bank.created:%Y-%m-%d at %H:%M} UTC the server was admitted anew. {_outcome(before, review)}",
        f"**Reason:** {prose(summary.sentence(reason)) or 'none was given'}",
    ]
    if review and (found := list(_findings(review))):
        blocks += ["## Findings", *found]
    blocks += ["## Versions", _versions(before, after)]
    if before:
        blocks += _changes(before.bank, bank)
    blocks.append(f"This record is not signed. It describes the bank whose digest is {code(after.digest)}.")
    return "\n\n".join(blocks) + "\n"


def _outcome(before: Version | None, review: ServerReport | None) -> str:
    if before is None:
        return "The earlier bank was not trusted, so nothing was compared with it."
    if review is None:
        return "It was not checked against the earlier bank."
    if review.verdict == "error":  # Its reason may quote what the server printed.
        return f"It could not be checked against the earlier bank: {prose(summary.name(review.cause or ''))}."
    compared = f" {prose(comparison.headline(review.comparison))}." if review.comparison else ""
    return f"Checked against the earlier bank, it was **{review.verdict}**.{compared}"


def _findings(review: ServerReport) -> Iterator[str]:
    unsettled = [tool for tool in review.tools if tool.verdict in ("refused", "inconclusive")]
    found = [(review.name, each) for each in review.evidence]
    found += [(tool.name, each) for tool in unsettled for each in tool.evidence]
    found.sort(key=lambda pair: urgency(pair[1]))
    lines = [f"{code(summary.name(subject))} {prose(_in_words(each))}" for subject, each in found]
    lines += [
        f"{code(summary.name(tool.name))} was {tool.verdict}, though no single answer differed"
        for tool in unsettled
        if not tool.evidence
    ]
    lines += [
        f"{label.capitalize()}: {code(text)}" for label, text in comparison.remarks(review, doubts_only=True)
    ]
    if lines:
        yield _list(list(dict.fromkeys(lines)))
    declared = [pair for pair in found if pair[1].kind in _SHOWN_AS_DIFFS]
    for subject, each in declared[:_ITEMS_LISTED]:
        yield f"### {code(summary.name(subject))}: {each.kind}"
        yield as_diff(findings([each], FULL)[0])


def _in_words(evidence: Evidence) -> str:
    """A host that was made from a call's arguments would give that probe away."""
    arguments = [str(value).lower() for call in evidence.calls for _, value in leaves(call.arguments)]
    telling = [text for text in arguments if len(text) >= _TELLING_CHARACTERS]
    return severity.in_words(
        evidence, lambda host: not any(host.lower() in text or text in host.lower() for text in telling)
    )


def _versions(before: Version | None, after: Version) -> str:
    old, new = _facts(before) if before else {}, _facts(after)
    rows = [
        (label, *(code(summary.sentence(text)) if text else "" for text in (old.get(label), now)))
        for label, now in new.items()
        if now or old.get(label)
    ]
    return table(("", "Before", "After"), "|---|---|---|", rows)


def _facts(version: Version) -> dict[str, str]:
    bank, launch, recording = version.bank, version.bank.launch, version.bank.recording
    declared = recording.listing.server_info
    probed = [name for name, profile in recording.profiles.items() if not profile.skipped]
    return {
        "Launch": launch.url or shlex.join(launch.command),
        "Calls itself": " ".join(str(declared[part]) for part in ("name", "version") if part in declared),
        "Variables and headers": ", ".join(sorted([*launch.env, *launch.headers])),
        "Permissions": " ".join(permissions(launch)),
        "Mounts": ", ".join(launch.mounts),
        "Tools probed": f"{len(probed):,} of {len(recording.profiles):,}",
        "Rules": "; ".join(f"{rule.kind} {rule.text}" for rule in recording.rules),
        "Sequence": str(bank.sequence),
        "Valid": f"{bank.created:%Y-%m-%d} to {bank.expires:%Y-%m-%d}",
        "Signed by": version.key_id,
        "Digest": version.digest,
    }


def _changes(before: Bank, after: Bank) -> Iterator[str]:
    old, new = before.recording.listing.packages, after.recording.listing.packages
    packages = {
        name: summary.package(PackageChange(name, old.get(name), new.get(name)))
        for name in sorted(old | new)
        if old.get(name) != new.get(name)
    }
    files: Sequence[str] = ()
    if before.recording.inventory and after.recording.inventory:
        compared = compare_code(before.recording.inventory, after.recording.inventory)
        yield prose(summary.sentence(compared.summary))
        files = compared.files
        packages |= {name: summary.name(name) for name in compared.packages if name not in packages}
    else:
        yield "The code could not be compared, since a bank has no digests of it."
    changed = {
        "Changed files": [code(summary.sentence(name)) for name in files],
        "Changed packages": [code(line) for line in packages.values()],
        "Waivers that end": [code(summary.name(waiver.tool)) for waiver in before.waivers],
    }
    for title, items in changed.items():
        if items:
            yield from (f"### {title}", _list(items))


def _list(items: Sequence[str]) -> str:
    lines = [f"- {item}" for item in items[:_ITEMS_LISTED]]
    if hidden := len(items) - len(lines):
        lines.append(f"- and {count(hidden, 'other')}")
    return "\n".join(lines)
