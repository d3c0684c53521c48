"""What `admit` and `show` tell of a bank. It gives away no probe and no answer."""

from datetime import datetime

from msgspec import Struct

from probeid.bank.model import Bank
from probeid.model.coverage import CodeCoverage
from probeid.model.launch import Generation, Launch
from probeid.model.report import Waiver
from probeid.summary.tools import ToolCoverage, coverage
from probeid_orchestrator.reports.text import count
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
    coverage: CodeCoverage | None = None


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
        notes=(
            *recording.notes,
            *_missing_inventory(bank),
            *_missing_checks(bank),
            *_gains_from_renewal(bank),
        ),
        coverage=recording.coverage,
    )


def _gains_from_renewal(bank: Bank) -> list[str]:
    """For a bank of the first release, whose profiles do not say what they cover."""
    reaching = {
        step.call.tool
        for entry in bank.recording.entries
        for step in entry.steps
        if step.call.tool in entry.tools
        and bank.recording.profiles[step.call.tool].covers is None
        and any(event.get("kind") != "dns" for event in step.expected.network)
    }
    if not reaching:
        return []
    return [
        f"This bank has no replies or databases for {count(len(reaching), 'tool')} that used the network. "
        f"`probeid admit {bank.name} --replace` would try to add them, and so check what is done with them."
    ]


def _missing_checks(bank: Bank) -> list[str]:
    inventory, is_earlier = bank.recording.inventory, not bank.recording.binds_launch
    is_unsigned = inventory is not None and inventory.install_code is None and not inventory.image
    lacks = {
        "new code that runs at install": not bank.launch.url and (is_earlier or is_unsigned),
        "a launch with a new setting that loads code or weakens TLS": is_earlier,
        "a new program or a stolen variable": not bank.launch.url and not bank.recording.watch.programs,
        "a new file beside its code": not bank.launch.url and is_earlier,
        "a change in prompts, in resources or for other clients": bank.recording.watch.client is None,
    }
    missing = ", nor ".join(what for what, is_lacking in lacks.items() if is_lacking)
    if not missing:
        return []
    return [f"This bank does not refuse {missing}. After `probeid admit {bank.name} --replace` it would."]


def _missing_inventory(bank: Bank) -> list[str]:
    if bank.recording.inventory or bank.launch.url:
        return []
    return [
        "This bank has no digests of the server's code, so changed code gets only a sample unless you give "
        f"--full. `probeid admit {bank.name} --replace` adds them, if the code can be found and read."
    ]
