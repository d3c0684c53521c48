"""What the proxy and the guard both keep for a connection."""

from datetime import UTC, datetime
from pathlib import Path

from probeid.bank.waivers import for_tools
from probeid.errors import CouldNotRunError
from probeid.model.values import Json
from probeid.secrets.placeholders import Redactor
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.proxy.decisions.decider import CallDecider
from probeid_orchestrator.proxy.decisions.logs import DecisionLog, ExampleLog
from probeid_orchestrator.proxy.decisions.policy import Policy
from probeid_orchestrator.proxy.verifier import Verifier
from probeid_orchestrator.store import Store, StoredBank


class ProxyState:
    """A connection's decider, together with its verifier and the files that it writes."""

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
        self._examples = ExampleLog(learn, redact) if learn else None
        waivers = for_tools(bank.waivers, bank.recording)
        delta, waived = options.gate.delta, {one.tool for one in waivers if one.expires >= today}
        self.decider = CallDecider(
            bank.recording, subject.launch, policy, self.log.note, delta=delta, waived=waived, redact=redact
        )
        files = [path for path in (self.log.path, learn) if path]
        self.verifier = Verifier(stored, subject, store, options, self.log.note, policy.cache_seconds, files)
        self._calls: list[tuple[str, Json]] = []
        self._must_save_turn = not policy.observe
        self.log.note({"event": "start", "observe": policy.observe})
        self.log.flush()

    def called(self, tool: str, arguments: Json) -> None:
        if self._examples and self.decider.decision_for(tool).ground != "unknown":
            self._calls.append((tool, arguments))

    def flush(self) -> None:
        """Does the writing, which can wait until a message is sent. If it fails, every call is blocked."""
        if self._must_save_turn and self.decider.turned:
            self._must_save_turn = False
            self.verifier.remember_turn()
        try:
            self.log.flush()
            while self._calls and self._examples:
                self._examples.save(*self._calls.pop(0))
        except CouldNotRunError:
            self.decider.halt()
            raise

    def close(self) -> None:
        self.verifier.stop()
        self.log.close()
        if self._examples:
            self._examples.close()
