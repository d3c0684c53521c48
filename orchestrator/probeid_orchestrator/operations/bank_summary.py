"""What `admit` and `show` tell of a bank. It gives away no probe and no answer."""

from datetime import datetime

from msgspec import Struct

from probeid.model.launch import Generation, Launch
from probeid.model.report import Waiver
from probeid.summary.tools import ToolCoverage, coverage
from probeid_orchestrator.store import StoredBank


class BankSummary(Struct, frozen=True, kw_only=True):
    """What `probeid show` prints of a bank."""

    schema: str = "probeid.bank/1"
    name: str
    path: str
    digest: str
    key: str
    sequence: int
    created: datetime
    expires: datetime
    launch: Launch
    generation: Generation
    packages: dict[str, str]
    entries: int
    tools: tuple[ToolCoverage, ...]
    rules: tuple[str, ...]
    waivers: tuple[Waiver, ...]
    notes: tuple[str, ...]


def summarize_bank(stored: StoredBank) -> BankSummary:
    bank, recording = stored.bank, stored.bank.recording
    return BankSummary(
        name=bank.name,
        path=str(stored.path),
        digest=stored.digest,
        key=stored.key_id,
        sequence=bank.sequence,
        created=bank.created,
        expires=bank.expires,
        launch=bank.launch,
        generation=recording.listing.generation,
        packages=recording.listing.packages,
        entries=len(recording.entries),
        tools=coverage(recording),
        rules=tuple(f"{rule.kind} {rule.text}" for rule in recording.rules),
        waivers=bank.waivers,
        notes=recording.notes,
    )
