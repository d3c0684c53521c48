"""Spares what is just as it was: a server that passed gets a short draw, and one that failed is not run."""

import hashlib
import random
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from probeid import limits
from probeid.code.inventory import Inventory
from probeid.errors import OutOfTimeError, ProbeIDError, StartError
from probeid.model.launch import Launch
from probeid.model.values import stable_json
from probeid.stats.gates.gate import percent
from probeid.verification.short import can_be_short
from probeid_orchestrator.census.entries import CensusEntry
from probeid_orchestrator.census.settings import Settings
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.history.model import LastCheck, ServerRecord
from probeid_orchestrator.store import StoredBank

SHORT_DRAW = (
    f"short draw of unchanged code, at a tolerance of {percent(limits.SHORT_DRAW_TOLERANCE)},"
    " with no sleeper check and no other client"
)
NOT_TRIED = " (from an earlier sweep; --full-every 1 tries again)"


def digest(stored: StoredBank, launch: Launch, options: CheckOptions, code: Inventory | None) -> str | None:
    """Of all that a verdict rests on. None where the same code may well behave otherwise tomorrow."""
    if code is None or launch.url or launch.network or options.sandbox == "none" or options.seed is not None:
        return None
    # The workers of one fleet seldom all have the same kernel.
    code = replace(code, platform={name: found for name, found in code.platform.items() if name != "kernel"})
    return _hash(stored.digest, launch, code, options.gate, options.depth)


def failure_digest(entry: CensusEntry, settings: Settings, error: ProbeIDError | None = None) -> str | None:
    """For a registry's package that could not be recorded. A failed install is cheap, and may soon work."""
    is_lasting = error is None or isinstance(error, StartError | OutOfTimeError)
    if not (is_lasting and entry.version and entry.launch.untrusted) or entry.launch.url:
        return None
    return _hash(
        entry.version, entry.launch, settings.admission, settings.check.sandbox, settings.fixture_digest
    )


def known_failure(
    earlier: Sequence[ServerRecord], digest: str | None, full_every: int
) -> ServerRecord | None:
    """The failure that stands for this sweep too, unless an attempt is due. `earlier` is oldest first."""
    alike = list(takewhile(lambda one: digest and one.conditions_digest == digest, reversed(earlier)))
    skipped = len(list(takewhile(lambda one: one.reason.endswith(NOT_TRIED), alike)))
    if not alike or is_full_check_due(skipped, full_every, random.SystemRandom()):
        return None
    reason = alike[0].reason.removesuffix(NOT_TRIED) + NOT_TRIED
    return replace(alike[0], time=datetime.now(UTC), reason=reason)


def _hash(*parts: object) -> str:
    return hashlib.sha256(stable_json(msgspec.to_builtins(parts)).encode(errors="surrogatepass")).hexdigest()


def is_full_check_due(short_draws: int, full_every: int, chance: random.Random) -> bool:
    """Makes each gap from 1 to `full_every` sweeps equally likely, with no schedule that could be read."""
    return chance.randrange(max(1, full_every - short_draws)) == 0


def candidate(
    subject: Subject, stored: StoredBank, options: CheckOptions, last: LastCheck, full_every: int
) -> Candidate:
    is_due = is_full_check_due(last.short_draws, full_every, random.SystemRandom())
    has_passed = last.conditions_digest is not None and last.bank_digest == stored.digest
    # Without an inventory in the bank, the code is not read, so nothing would end a short draw.
    if is_due or not has_passed or stored.bank.recording.inventory is None or not can_be_short(options.gate):
        return Candidate.with_own_draw(subject, stored, options)
    return Candidate.with_own_draw(
        subject,
        stored,
        options,
        lambda code: digest(stored, subject.launch, options, code) == last.conditions_digest,
    )


def noted(record: ServerRecord, checked: Candidate, last: LastCheck) -> ServerRecord:
    """Says how the server was checked, and whether a short draw will do next time.

    It does for a server that is inconclusive only for its weak tools, as no longer draw would change that.
    """
    if record.verdict == "error":
        return record
    if record.verdict != "refused" and all(tool.verdict in ("accepted", "skipped") for tool in record.tools):
        passed = digest(checked.stored, checked.subject.launch, checked.options, checked.trial.inventory)
        record = replace(record, conditions_digest=passed)
    return replace(record, short_draws=last.short_draws + 1) if checked.is_short else record
