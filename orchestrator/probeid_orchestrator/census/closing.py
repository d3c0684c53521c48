"""What can be settled only once every server has been seen: discoveries, new drift and alerts."""

import math

from msgspec.structs import replace

from probeid import limits
from probeid.bank import codec
from probeid_orchestrator.census.discoveries import threshold
from probeid_orchestrator.history.changes import is_new_drift
from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import Sighting
from probeid_orchestrator.reports.text import count

WEBHOOK_SCHEMA = "probeid.drift/1"


def servers_tested(history: History, run: int) -> int:
    verdicts = history.tally(run, "verdict")
    return verdicts["accepted"] + verdicts["refused"] + verdicts["inconclusive"]


def close(history: History, run: int, rate: float, *, alert: bool) -> None:
    """All at once or not at all, so that a resumed sweep finds the refusals as they were made."""
    with history.transaction():
        tested = servers_tested(history, run)
        e_values = {
            sighting.name: math.inf if sighting.e_value is None else sighting.e_value
            for sighting in history.of_run(run, "refused")
        }
        least = threshold(e_values.values(), tested, rate)
        for name, e_value in e_values.items():
            sighting = history.find(run, name)
            if e_value < least:
                history.add(_undecided(sighting, tested))
            elif is_new_drift(sighting, history.last_decided(name, run)):
                history.add(replace(sighting, new_drift=True), alert_due=alert)
        history.finish(run)


def send_alerts(history: History, url: str) -> None:
    """An alert stays due until it is delivered, so a later sweep sends what this one could not."""
    from probeid_orchestrator.census import web

    with web.open_client() as client:
        while due := history.alerts_due(limits.WEBHOOK_SERVERS):
            # Chat services show `text` as markup, so it holds nothing that a server wrote.
            text = f"ProbeID found new drift in {count(len(due), 'server')}."
            web.request(
                client, url, post=codec.encode({"schema": WEBHOOK_SCHEMA, "text": text, "servers": due})
            )
            history.alerted(due)


def _undecided(sighting: Sighting, tested: int) -> Sighting:
    reason = f"refused once, which among {count(tested, 'server')} could be chance: {sighting.reason}"
    tools = (
        replace(tool, verdict="inconclusive") if tool.verdict == "refused" else tool
        for tool in sighting.tools
    )
    return replace(sighting, verdict="inconclusive", reason=reason, tools=tuple(tools))
