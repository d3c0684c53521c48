"""The sentences on a comparison of two versions. All text here is printable."""

from collections.abc import Iterator

from probeid import limits
from probeid.model.comparison import ChangedCode, ChangedPackage, Comparison, Witness
from probeid.model.report import ServerReport
from probeid.model.values import stable_json
from probeid_orchestrator.reports import summary
from probeid_orchestrator.reports.text import count, printable


def headline(compared: Comparison) -> str:
    told = f"Both versions ran {count(compared.inputs, 'input')}"
    if compared.surroundings:
        told += f", with {count(compared.surroundings, 'variation')} of their surroundings"
    if compared.unmeasured:
        return f"{told}; only behaviour was compared, as {summary.sentence(compared.unmeasured)}"
    if compared.changes:
        told += f"; {compared.changes_run:,} of {count(compared.changes, 'changed piece')} of code ran"
    if compared.packages:
        told += (
            f"; {count(len(compared.packages), 'dependency', 'dependencies')} changed, and may not have run"
        )
    return told


def remarks(
    server: ServerReport, most: int = limits.CHANGES_SHOWN, *, doubts_only: bool = False
) -> list[tuple[str, str]]:
    """What a comparison leaves to the reader, each with a label. `most` are given of each kind."""
    if not (compared := server.comparison):
        return []
    packages = [one for one in compared.packages if one.capabilities or not doubts_only]
    lines = {
        "not reached": list(map(code_line, compared.unreached)),
        "not followed": list(map(code_line, compared.unfollowed)),
        "dependency": list(map(_package, packages)),
    }
    rows = []
    for label, texts in lines.items():
        rows += [(label, text) for text in texts[:most]]
        rows += [(label, f"{len(texts) - most:,} more in the JSON report")] * (len(texts) > most)
    return rows


def code_line(code: ChangedCode) -> str:
    place = summary.name(code.file)
    if code.line:
        place += f":{code.line}" + f"-{code.last_line}" * (code.last_line > code.line)
    marks = ", ".join(
        [*["old version"] * (code.version == "old"), *(f"new: {one}" for one in code.capabilities)]
    )
    return f"{place}{f' ({marks})' if marks else ''}  {summary.sentence(code.text)}"


def notes(witness: Witness) -> Iterator[str]:
    if conditions := list(_conditions(witness)):
        yield summary.sentence(f"shows {', '.join(conditions)}")
    if witness.alike:
        yield f"{count(witness.alike, 'other input')} differed in the same way"


def replay(witness: Witness) -> str:
    """A command that was cut short would run something else."""
    is_short = len(witness.replay) <= limits.SHOWN_COMMAND_CHARACTERS
    return printable(witness.replay) if is_short else "# The command is in the JSON report."


def _conditions(witness: Witness) -> Iterator[str]:
    case, varied = witness.case, witness.case.surroundings
    if before := case.repeats * len(case.calls) + sum(map(len, case.earlier)):
        yield f"after {count(before, 'call')} on one connection"
    yield from (f"with {name}={value}" for name, value in varied.variables.items())
    yield from (f"when a reply has {key}={stable_json(value)}" for key, value in varied.reply_fields.items())
    others = (
        varied.date and f"on {varied.date:%Y-%m-%d at %H:%M} UTC",
        varied.host and f"on the host {varied.host}",
        varied.user and f"as the user {varied.user}",
        varied.files and f"when there is a file {' or '.join(varied.files)}",
        varied.earlier_starts and f"after {count(varied.earlier_starts, 'earlier start')}",
        varied.waited_seconds and "once its timers have run",
        varied.reply_status and f"when a reply has the status {varied.reply_status}",
    )
    yield from filter(None, others)


def _package(package: ChangedPackage) -> str:
    new = f", new: {', '.join(package.capabilities)}" if package.capabilities else ""
    return f"{summary.name(package.name)} ({count(package.files, 'file')} changed{new})"
