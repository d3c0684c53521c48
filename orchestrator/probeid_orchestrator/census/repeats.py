"""Decides which servers get a short draw: those that are just as they were when they last passed."""

import hashlib
import random

import msgspec
from msgspec.structs import replace

from probeid import limits
from probeid.code.inventory import Inventory
from probeid.model.launch import Launch
from probeid.model.values import stable_json
from probeid.stats.gates.gate import percent
from probeid.verification.short import can_be_short
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.history.model import LastCheck, ServerRecord
from probeid_orchestrator.store import StoredBank

SHORT_DRAW = (
    f"short draw of unchanged code, at a tolerance of {percent(limits.SHORT_DRAW_TOLERANCE)},"
    " with no sleeper check and no other client"
)


def digest(stored: StoredBank, launch: Launch, options: CheckOptions, code: Inventory | None) -> str | None:
    """Of all that a verdict rests on. None where the same code may well behave otherwise tomorrow."""
    if code is None or launch.url or launch.network or options.sandbox == "none" or options.seed is not None:
        return None
    # The workers of one fleet seldom all have the same kernel.
    code = replace(code, platform={name: found for name, found in code.platform.items() if name != "kernel"})
    parts = msgspec.to_builtins((stored.digest, launch, code, options.gate, options.depth))
    return hashlib.sha256(stable_json(parts).encode(errors="surrogatepass")).hexdigest()


def is_full_check_due(short_draws: int, full_every: int, chance: random.Random) -> bool:
    """Makes each gap from 1 to `full_every` sweeps equally likely, with no schedule that could be read."""
    return chance.randrange(max(1, full_every - short_draws)) == 0


def candidate(
    subject: Subject, stored: StoredBank, options: CheckOptions, last: LastCheck, full_every: int
) -> Candidate:
    is_due = is_full_check_due(last.short_draws, full_every, random.SystemRandom())
    has_passed = last.passed_digest is not None and last.bank_digest == stored.digest
    # Without an inventory in the bank, the code is not read, so nothing would end a short draw.
    if is_due or not has_passed or stored.bank.recording.inventory is None or not can_be_short(options.gate):
        return Candidate.with_own_draw(subject, stored, options)
    return Candidate.with_own_draw(
        subject,
        stored,
        options,
        lambda code: digest(stored, subject.launch, options, code) == last.passed_digest,
    )


def noted(record: ServerRecord, checked: Candidate, last: LastCheck) -> ServerRecord:
    """Says how the server was checked, and whether a short draw will do next time.

    It does for a server that is inconclusive only for its weak tools, as no longer draw would change that.
    """
    if record.verdict == "error":
        return record
    if record.verdict != "refused" and all(tool.verdict in ("accepted", "skipped") for tool in record.tools):
        passed = digest(checked.stored, checked.subject.launch, checked.options, checked.trial.inventory)
        record = replace(record, passed_digest=passed)
    return replace(record, short_draws=last.short_draws + 1) if checked.is_short else record
