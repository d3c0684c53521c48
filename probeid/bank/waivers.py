"""A waiver is for a tool, or under the name `install:PACKAGE` for the install code of a package."""

from collections.abc import Sequence

from probeid.bank.model import Recording
from probeid.code.install_code import package_of
from probeid.model.report import Evidence, Waiver

INSTALL = "install:"


def for_tools(waivers: Sequence[Waiver], recording: Recording) -> list[Waiver]:
    """A server must not get a new tool waived by giving it the name of another waiver."""
    return [one for one in waivers if one.tool in recording.listing.tools or not one.tool.startswith(INSTALL)]


def waiver_name(evidence: Evidence) -> str | None:
    package = package_of(evidence)
    return None if package is None else INSTALL + package


def apply_waivers(
    evidence: Sequence[Evidence], waivers: Sequence[Waiver]
) -> tuple[list[Evidence], list[str]]:
    """The evidence that still counts against a server, and a warning for each piece that does not."""
    by_name: dict[str | None, Waiver] = {waiver.tool: waiver for waiver in waivers}
    counted, warnings = [], []
    for one in evidence:
        if waiver := by_name.get(waiver_name(one)):
            warnings.append(f"Waived until {waiver.expires} ({waiver.reason}): {one.summary}.")
        else:
            counted.append(one)
    return counted, warnings
