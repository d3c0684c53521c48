"""A gatekeeper with its verifier and its files, as both the relay and the guard need it."""

from datetime import UTC, datetime
from pathlib import Path

from probeid.errors import CouldNotRunError
from probeid.model.values import Json
from probeid.secrets.placeholders import Redactor
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.proxy.decisions.gatekeeper import Gatekeeper
from probeid_orchestrator.proxy.decisions.journal import DecisionLog, Examples
from probeid_orchestrator.proxy.decisions.policy import Policy
from probeid_orchestrator.proxy.verifier import Verifier
from probeid_orchestrator.store import Store, StoredBank


class Checkpoint:
    def __init__(
        self,
        stored: StoredBank,
        subject: Subject,
        store: Store,
        options: CheckOptions,
        policy: Policy,
        log: Path | None = None,
        learn: Path | None = None,
    ) -> None:
        bank, today = stored.bank, datetime.now(UTC).date()
        redact = Redactor(subject.secrets).text if subject.secrets else None
        self.log = DecisionLog(log or store.home.folder / "logs" / f"{bank.name}.jsonl", bank.name, redact)
        self._examples = Examples(learn, redact) if learn else None
        self.gate = Gatekeeper(
            bank.recording,
            subject.launch,
            policy,
            self.log.note,
            delta=options.gate.delta,
            waived={waiver.tool for waiver in bank.waivers if waiver.expires >= today},
            redact=redact,
        )
        files = [path for path in (self.log.path, learn) if path]
        self.verifier = Verifier(
            stored,
            subject,
            store,
            options,
            self.log.note,
            cache_seconds=policy.cache_seconds,
            own_files=files,
        )
        self._calls: list[tuple[str, Json]] = []
        self._turn_is_news = not policy.observe
        self.log.note({"event": "start", "observe": policy.observe})
        self.log.flush()

    def called(self, tool: str, arguments: Json) -> None:
        if self._examples and self.gate.standing(tool).ground != "unknown":
            self._calls.append((tool, arguments))

    def write_down(self) -> None:
        """Does the writing, which can wait until a message is on its way. If it fails, the gate closes."""
        if self._turn_is_news and self.gate.turned:
            self._turn_is_news = False
            self.verifier.remember_turn()
        try:
            self.log.flush()
            while self._calls and self._examples:
                self._examples.save(*self._calls.pop(0))
        except CouldNotRunError:
            self.gate.halt()
            raise

    def close(self) -> None:
        self.verifier.stop()
        self.log.close()
        if self._examples:
            self._examples.close()
