"""Puts one case from a bank to a server again."""

import re
from collections.abc import Iterator, Mapping, Sequence
from uuid import uuid4

from msgspec.structs import replace

from probeid.bank.model import Bank, Entry, Recording
from probeid.compare.mismatch import comparable
from probeid.errors import CouldNotRunError, UsageError
from probeid.model.launch import Target
from probeid.model.report import CaseStep, Evidence
from probeid.verification.causes import causes_in
from probeid_orchestrator.engine.candidate import probe_for
from probeid_orchestrator.engine.executors.interface import Executor
from probeid_workers.messages import Answered, Batch, Finished, Listed, Probe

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
    probes = tuple(probes_for(bank.recording, entries, second_start))
    target = target.as_client(entries[-1].client)
    executor.submit(Batch(uuid4().hex, target, probes, second_start), bank.fixture, secrets)

    blind = set(bank.recording.listing.unwatched)
    last = None
    while not isinstance(message := executor.receive(), Finished):
        if isinstance(message, Listed):
            blind.update(message.listing.unwatched)
        elif isinstance(message, Answered) and message.probe == len(probes) - 1:
            last = message.observations
    if last is None:
        raise message.error() or CouldNotRunError("The server did not get as far as the case.")
    return causes_in(bank.recording, indexes[-1], comparable(entries[-1], last, blind))


def probes_for(recording: Recording, entries: Sequence[Entry], second_start: int | None) -> Iterator[Probe]:
    """As in a verification, a tool's first call on a process may pay for any tool's lazy loading."""
    longest = max(profile.timeout for profile in recording.profiles.values())
    served: set[str] = set()
    for at, entry in enumerate(entries):
        probe = probe_for(entry, recording, at == second_start)
        if at == second_start or probe.reset == "restart":
            served.clear()
        called = {call.tool for call in probe.calls}
        yield probe if called <= served else replace(probe, timeout=max(probe.timeout, longest))
        if probe.reset != "restart":
            served |= called


def _check_harmless(bank: Bank, entries: Sequence[Entry], target: Target) -> None:
    harmless = bank.recording.listing.harmless(target)
    called = {step.call.tool for entry in entries for step in entry.steps}
    if harmless is not None and (risky := sorted(called - harmless)):
        raise UsageError(f"{risky[0]} is not read-only, and the server is not isolated: give --allow-tool.")
