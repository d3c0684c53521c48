"""Gets the proxy its verdicts: from the cache, or by verifying a sandboxed copy of the server."""

import hashlib
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from probeid import limits
from probeid.errors import CouldNotRunError, error_for
from probeid.model.values import JsonObject
from probeid_orchestrator.engine.check import CheckOptions, Subject, target_for
from probeid_orchestrator.events import Event, Listener, ignore
from probeid_orchestrator.proxy.decisions.policy import Verdicts
from probeid_orchestrator.proxy.fingerprint import code_fingerprint
from probeid_orchestrator.store import Store, StoredBank
from probeid_orchestrator.store.files import read_file, transaction


class _Place(NamedTuple):
    """Where a verdict is cached. The bytecode is noted inside, so that writing more clears no turn."""

    file: Path
    bytecode: str


class _Cached(msgspec.Struct, array_like=True):
    made: float
    verdicts: Verdicts
    bytecode: str | None = None


@dataclass(repr=False)
class Verifier:
    """Verifies a server for the proxy, and caches the verdicts.

    The cache is in the user's home, beside the keys: whoever can write a store must not get to vouch.
    """

    stored: StoredBank
    subject: Subject
    store: Store
    options: CheckOptions
    note: Callable[[JsonObject], None]
    cache_seconds: float
    own_files: Collection[Path]
    _place: _Place | None = None
    _stopped: bool = False

    def verdicts(self, broker: str | None = None, listener: Listener = ignore) -> Verdicts:
        """May take long. Raises a `ProbeIDError` if the server could not be verified."""
        self._place = place = self._cache_place()
        if place and (cached := self._recall(place)):
            self.note({"event": "verification", "cached": True, "bank": self.stored.digest})
            return cached
        verdicts = self._verify(broker, listener)
        if place and place == self._cache_place():  # Else it is not known which code was verified.
            self._remember(place, verdicts)
        return verdicts

    def remember_turn(self) -> None:
        """Or a restart of the client would give the server a clean slate."""
        if self._place:
            self._remember(self._place, Verdicts({}, turned=True))

    def stop(self) -> None:
        self._stopped = True

    def _verify(self, broker: str | None, listener: Listener) -> Verdicts:
        from probeid_orchestrator.engine.executors import open_executor
        from probeid_orchestrator.operations.verify import verify

        def until_stopped(event: Event) -> None:
            if self._stopped:
                raise CouldNotRunError("The verification was stopped.")
            listener(event)

        with open_executor(broker) as executor:
            report = verify(self.stored, self.subject, self.store, self.options, executor, until_stopped)
        (server,) = report.servers
        if server.verdict == "error":
            raise error_for(server.cause or "")(server.reason, server.detail)
        self.note(
            {
                "event": "verification",
                "cached": False,
                "bank": self.stored.digest,
                "verdict": server.verdict,
                "reason": server.reason,
                "calls": {tool.name: tool.calls for tool in server.tools},
                "warnings": (*server.code_remarks, *server.warnings),
            }
        )
        if server.verdict != "accepted":
            with suppress(CouldNotRunError):  # It is only for `probeid diff`, and the store may be read-only.
                self.store.save_report(report)
        return Verdicts.of(server, strict=self.options.strict)

    def _cache_place(self) -> _Place | None:
        from importlib.metadata import version

        subject, ours = self.subject, (self.store.folder, self.store.home.folder, *self.own_files)
        files = code_fingerprint(target_for(subject, self.stored, self.options), ours)
        if files is None:
            return None
        facts = version("probeid"), self.stored.digest, files.code, subject.launch, dict(subject.secrets)
        key = hashlib.sha256(msgspec.json.encode((facts, asdict(self.options)), order="sorted")).hexdigest()
        return _Place(self.store.home.folder / "verdicts" / f"{key}.json", files.bytecode)

    def _recall(self, place: _Place) -> Verdicts | None:
        with suppress(OSError, msgspec.DecodeError):
            cached = msgspec.json.decode(read_file(place.file, limits.HOME_FILE_BYTES), type=_Cached)
            applies = cached.verdicts.turned or cached.bytecode == place.bytecode
            if applies and 0 <= time.time() - cached.made < self.cache_seconds:
                return cached.verdicts
        return None

    def _remember(self, place: _Place, verdicts: Verdicts) -> None:
        with suppress(CouldNotRunError), transaction(place.file.parent, 0o700) as change:
            if (earlier := self._recall(place)) and earlier.turned:
                return  # Another proxy has caught it meanwhile.
            change.commit(
                place.file, msgspec.json.encode(_Cached(time.time(), verdicts, place.bytecode)), 0o600
            )
            for old in place.file.parent.glob("*.json"):
                if time.time() - old.stat().st_mtime > 30 * max(self.cache_seconds, limits.VERDICT_SECONDS):
                    old.unlink()
