"""One database beside a command: what changed in it, and the way back."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from probeid_sandbox.backends.bubblewrap.databases.certificate import self_signed
from probeid_sandbox.backends.bubblewrap.databases.engines import ENGINES
from probeid_sandbox.backends.bubblewrap.databases.process import DatabaseProcess
from probeid_sandbox.backends.bubblewrap.databases.programs import find_program
from probeid_sandbox.backends.bubblewrap.databases.relay import MakeSocket, Relay
from probeid_sandbox.disk.disk import MORE_CHANGES
from probeid_sandbox.interface import DatabaseError, DatabaseSpec, File, Spec

Content = dict[str, Counter[str]]  # Each table's rows and definitions, as JSON.

_GRACE_SECONDS = 0.25  # Some servers end a transaction only after they have answered.
_RESET_TRIES = 2  # MySQL's list of transactions can be out of date. After these, the database is restarted.
_UNREADABLE = "(unreadable)"  # Stands for all tables once the command has locked or ended the database.


class Database:
    """Is reset as a `Disk` is, and reports each changed table as a file such as `/(postgres)/public.orders`.

    A reset rewrites the content under the running database, as a pool may not survive losing its connections.
    """

    def __init__(self, own: DatabaseSpec, spec: Spec, cleanup: ExitStack) -> None:
        program = find_program(own.kind)
        self._own, self._limits, self._engine = own, spec.limits, ENGINES[own.kind](program, own)
        self.certificate, key = self_signed(own.kind, sorted({login.host for login in own.logins}))
        self._process = DatabaseProcess(
            self._engine, program, own.seed, key + self.certificate, spec, cleanup
        )
        self._script = self._engine.seed()  # Returns to the checkpoint.
        self._is_seed = True  # Whether the checkpoint is the seed.
        self._version: list[str] | None = None  # None while our client gets no answer.
        self._is_written = False  # Since the last reset.
        self._content: Content = {}
        self._checkpoint = self._reported = self._content

    def start(self, make_socket: MakeSocket, cleanup: ExitStack) -> None:
        """`make_socket` makes sockets in the command's network namespace."""
        with self._failing_as("did not start"):
            ports = {login.port: self._engine.port_for(login) for login in self._own.logins}
            self._relay = Relay(ports, make_socket, self._process.make_socket, cleanup)
            self._start_empty()
        with self._failing_as("did not take the fixture's seed"):
            self._load()

    def is_contact(self, event: Mapping[str, Any]) -> bool:
        """Whether a network event is a step in connecting. Those come and go as a pool sees fit."""
        return any(
            event["host"] == login.host
            and (event["kind"], event.get("port")) in (("dns", None), ("tcp", login.port))
            for login in self._own.logins
        )

    def take_changes(self) -> dict[str, File | None]:
        """The tables that changed since this was last asked, each with how it differs from the checkpoint."""
        self._refresh()
        before, self._reported = self._reported, self._content
        if before is self._content:
            return {}
        names = sorted(
            name for name in {*before, *self._content} if before.get(name) != self._content.get(name)
        )
        folder, most = f"/({self._own.kind})", self._limits.changed_files
        changes = {f"{folder}/{name}": self._file(name) for name in names[:most]}
        if len(names) > most:
            changes[folder + MORE_CHANGES] = File("other", str(len(names) - most).encode())
        return changes

    def checkpoint(self) -> None:
        self._refresh()
        if self._content != self._checkpoint and _UNREADABLE not in self._content:
            with self._failing_as("could not be saved"):
                self._script = self._engine.save(self._process.ask)
            self._checkpoint, self._is_seed = self._content, False

    def restore(self) -> None:
        self._refresh()
        if self._is_written:
            self._reset()
        self._reported = self._content

    def wipe(self) -> None:
        """The command has ended, but its last query may not have."""
        self._end_busy_sessions(grace_seconds=0)
        self._relay.used = True
        if self._is_seed:
            self.restore()
        else:
            self._script, self._is_seed = self._engine.seed(), True
            self._reset()

    def move_clock(self, seconds: float) -> None:
        if self._process.clock:
            self._process.clock.move(seconds)
            self._relay.used = True  # Keys may have expired.

    def _start_empty(self) -> None:
        self._process.start()
        self._process.ask(self._engine.accounts())

    def _reset(self) -> None:
        for _ in range(0 if self._version is None else _RESET_TRIES):
            self._end_busy_sessions(_GRACE_SECONDS)
            with suppress(DatabaseError):
                self._load()
                return
        with self._failing_as("could not be reset"):
            self._start_empty()
            self._load()

    def _end_busy_sessions(self, grace_seconds: float) -> None:
        ask = self._process.ask
        with suppress(DatabaseError):
            if self._engine.busy_sessions(ask):
                time.sleep(grace_seconds)
                ask("".join(map(self._engine.end_session.format, self._engine.busy_sessions(ask))))

    def _load(self) -> None:
        self._process.ask(self._script)
        self._content = self._checkpoint = self._reported = self._read()
        self._version, self._is_written = self._engine.version(self._process.ask), False

    def _refresh(self) -> None:
        if not self._relay.used or self._version is None:
            return
        self._relay.used = False
        version = None
        try:
            version = self._engine.version(self._process.ask)
            if version != self._version or self._is_written:  # An earlier write may be committed only now.
                # Even a write that changed no value may have changed the order of rows.
                self._content, self._is_written = self._read(), True
        except DatabaseError:
            self._content, self._is_written = {**self._content, _UNREADABLE: Counter()}, True
        self._version = version

    def _read(self) -> Content:
        content: Content = defaultdict(Counter)
        try:
            for line in self._engine.content(self._process.ask):
                name, item = json.loads(line, strict=False)
                content[name][json.dumps(item, sort_keys=True)] += 1
        except (ValueError, RecursionError) as error:
            raise DatabaseError("its content cannot be read") from error
        return dict(content)

    def _file(self, name: str) -> File | None:
        if name not in self._content:
            return None
        now, then = self._content[name], self._checkpoint.get(name, Counter())
        added, removed = (", ".join(items.elements()) for items in (now - then, then - now))
        data = f'{{"added": [{added}], "removed": [{removed}]}}'.encode()
        most = self._limits.file_bytes
        return File("file", data[:most], oversize=len(data) if len(data) > most else 0)

    @contextmanager
    def _failing_as(self, what: str) -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            raise DatabaseError(f"The sandbox's {self._own.kind} {what}: {str(error).rstrip('.')}.") from None
