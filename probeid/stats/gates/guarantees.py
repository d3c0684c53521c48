"""What a run with given settings promises, in one sentence for its report."""

from probeid.stats.gates.gate import percent
from probeid.stats.gates.settings import BINARY_DISTANCES, GateSettings


def guarantee(settings: GateSettings, candidates: int = 1) -> str:
    if settings.distance == "mmd":
        return (
            "No guarantee: MMD compares sets of answers, so acceptance means only that no difference was"
            " found, and right answers given to the wrong probes would pass."
        )
    if settings.paper_form:
        return (
            "No guarantee: fields such as id and date were dropped by name, so drift in them is not seen,"
            " and the trusted server's noise was measured with them in."
        )
    chance = f"at most {percent(settings.delta)}"
    honest = f"an unchanged server is refused with a chance of {chance}"
    premise = "" if settings.gate == "betting" else ", provided it is no noisier than measured at admission"
    if settings.gate != "betting" and not settings.sequential:
        if candidates > 1:
            return (
                f"If the trusted server is among the {candidates} candidates, another is selected with a"
                f" chance of {chance}; there is no guarantee if it is absent."
            )
        return f"No guarantee on acceptance, as this gate ignores the tolerance; {honest}{premise}."
    tolerance = percent(settings.tolerance)
    if settings.distance in BINARY_DISTANCES:
        drift = f"differs on more than {tolerance} of its bank"
    else:
        drift = f"has a mean structural distance of more than {settings.tolerance:g}"
    drift += " beyond the trusted server's own noise"
    if candidates > 1:
        wrong = f"The chance of selecting, among {candidates} candidates, a tool that {drift} is {chance}"
    else:
        wrong = f"A tool that {drift} is accepted with a chance of {chance}"
    return f"{wrong}, and {honest}{premise}."
