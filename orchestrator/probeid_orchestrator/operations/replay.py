"""Puts one case from a bank to a server again."""

import re
from collections.abc import Mapping, Sequence
from uuid import uuid4

from probeid.bank.model import Bank, Entry
from probeid.compare.mismatch import comparable
from probeid.compare.platforms import PlatformChange
from probeid.errors import CouldNotRunError, UsageError
from probeid.model.launch import Target
from probeid.model.report import CaseStep, Evidence
from probeid.verification.causes import causes_in
from probeid_orchestrator.engine.executors.interface import Executor
from probeid_workers.messages import Answered, Batch, Finished, Listed
from probeid_workers.trial_driver import probes_for

_CASE = re.compile(r"(?:(?:[0-9]{1,9}|restart),)*[0-9]{1,9}")


def parse_case(text: str, bank: Bank) -> tuple[CaseStep, ...]:
    if not _CASE.fullmatch(text) or text.count("restart") > 1:
        raise UsageError("CASE is entry numbers with commas between, as `probeid diff` prints it.")
    case: list[CaseStep] = ["restart" if step == "restart" else int(step) for step in text.split(",")]
    size = len(bank.recording.entries)
    if any(step != "restart" and step >= size for step in case):
        raise UsageError(f"The bank {bank.name} has only the entries 0 to {size - 1}.")
    return tuple(case)


def replay(
    bank: Bank, case: Sequence[CaseStep], target: Target, secrets: Mapping[str, str], executor: Executor
) -> list[Evidence]:
    """How the answers to the case's last entry differ from the bank's, the most alarming cause first."""
    indexes = [step for step in case if step != "restart"]
    entries = [bank.recording.entries[index] for index in indexes]
    _check_harmless(bank, entries, target)
    second_start = case.index("restart") if "restart" in case else None
    probes = tuple(probe for probe, _ in probes_for(bank.recording, entries, second_start))
    target = target.as_client(entries[-1].client)
    executor.submit(
        Batch(uuid4().hex, target, probes, second_start, wants_inventory=True), bank.fixture, secrets
    )

    blind = set(bank.recording.listing.unwatched)
    last = found = None
    while not isinstance(message := executor.receive(), Finished):
        if isinstance(message, Listed):
            blind.update(message.listing.unwatched)
            found = found or message.inventory
        elif isinstance(message, Answered) and message.probe == len(probes) - 1:
            last = message.observations
    if last is None:
        raise message.error() or CouldNotRunError("The server did not get as far as the case.")
    platform = PlatformChange(bank.recording, found)
    observed = platform.as_admitted(entries[-1], comparable(entries[-1], last, blind))
    return causes_in(bank.recording, indexes[-1], observed)


def _check_harmless(bank: Bank, entries: Sequence[Entry], target: Target) -> None:
    harmless = bank.recording.listing.harmless(target)
    called = {step.call.tool for entry in entries for step in entry.steps}
    if harmless is not None and (risky := sorted(called - harmless)):
        raise UsageError(f"{risky[0]} is not read-only, and the server is not isolated: give --allow-tool.")
