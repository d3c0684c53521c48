"""The sentences on how much of the server's code a bank runs. All text here is printable."""

from probeid.model.coverage import CodeCoverage, CodePart
from probeid_orchestrator.reports import summary
from probeid_orchestrator.reports.text import count


def headline(coverage: CodeCoverage) -> str:
    if coverage.share is None:
        return f"Code coverage could not be measured: {summary.sentence(coverage.reason)}"
    share = f"{100 * coverage.run // max(coverage.total, 1)}%"  # Rounded down, so that 100% means all.
    code = "bundle, dependencies included" if coverage.with_dependencies else "own code"
    counts = f"{coverage.run:,} of {coverage.total:,} {coverage.unit}"
    return (
        f"The bank runs {share} of the admitted server's {code} "
        f"({counts}{', start-up aside' * coverage.after_start})"
    )


def parts(coverage: CodeCoverage) -> list[str]:
    unit = coverage.unit.removesuffix("s")
    return [f"{_place(part)} ({count(part.size, unit)})" for part in coverage.not_run]


def _place(part: CodePart) -> str:
    place = f"{summary.name(part.file)}:{part.line}"
    if part.column:
        place += f":{part.column}"
    elif part.last_line > part.line:
        place += f"-{part.last_line}"
    return f"{place} in {summary.name(part.function)}" if part.function else place
