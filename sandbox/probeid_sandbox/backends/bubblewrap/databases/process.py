"""A database's server and client, in namespaces of their own."""

import hashlib
import os
import re
import secrets
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from probeid_sandbox import clock, environment
from probeid_sandbox.atomic import replacing, write_new
from probeid_sandbox.backends.bubblewrap.databases.engines.base import PEM, SEED, Engine
from probeid_sandbox.backends.bubblewrap.databases.pipes import Pipes
from probeid_sandbox.backends.bubblewrap.databases.programs import Program
from probeid_sandbox.backends.bubblewrap.namespaces import unprivileged_user
from probeid_sandbox.backends.bubblewrap.runner import Runner
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.disk.disk import Disk
from probeid_sandbox.interface import DATA, DatabaseError, Spec
from probeid_sandbox.layout import plan
from probeid_sandbox.limits import DATABASE_DISK_BYTES, DATABASE_MEMORY_BYTES, DATABASE_PROCESSES
from probeid_sandbox.own_folders import cache_folder

_INITIALISING = threading.Lock()


class DatabaseProcess:
    """Runs a database with no network, and with no host files but the system's and its program's."""

    def __init__(
        self, engine: Engine, program: Program, seed: str, pem: bytes, spec: Spec, cleanup: ExitStack
    ) -> None:
        self._engine, self._program = engine, program
        self._running = cleanup.enter_context(ExitStack())
        user = unprivileged_user()
        own = Spec(("/bin/sh",), spec.limits, mounts=tuple(program.folders), stores=spec.stores)
        layout = plan(CommandFiles.of(own), own, {}, dropping=user is not None)
        layout.add_files({**environment.identity_files(), **engine.files, SEED: seed.encode(), PEM: pem})
        has_clock = clock.add_clock(layout, spec.movable_clock)
        links = layout.take_links_in_areas()
        limits = replace(
            spec.limits,
            disk_bytes=DATABASE_DISK_BYTES,
            memory_bytes=DATABASE_MEMORY_BYTES,
            processes=DATABASE_PROCESSES,
        )
        self._runner = Runner(layout, limits, cleanup, network=False, allowed_calls=engine.system_calls)
        self._runner.mount()
        ignored = {str(path) for path in layout.mount_points()}
        Disk(self._runner.disk, links, limits, owner=user, ignored=ignored, notified=False).close()
        self.make_socket = self._runner.namespaces.make_socket
        self.clock = None
        if has_clock:
            self.clock = clock.Clock(os.open(self._runner.made_file(clock.OFFSET_FILE), os.O_WRONLY))
            cleanup.callback(self.clock.close)

    def start(self) -> None:
        """Starts it empty, after ending any earlier one."""
        self._running.close()
        self._runner.namespaces.ask("end_children")
        archive = self._initialised()
        unpack = f"rm -rf db /tmp/socket* /tmp/.s.*; head -c {len(archive)} | tar -xz"
        with self._shell(f"{unpack} && {self._engine.server()}") as server:
            server.exchange(archive, until=self._engine.ready)
        self._client = self._running.enter_context(self._shell(self._engine.client()))

    def ask(self, script: str) -> list[str]:
        end = secrets.token_hex(16)  # No stored value can pass for it.
        request = f"{script}\n{self._engine.echo.format(end)}\n".encode(errors="surrogateescape")
        output = self._client.exchange(request, until=f"{end}\n".encode())
        lines = [line for line in output.decode(errors="surrogateescape").split("\n") if line]
        if error := next(filter(re.compile(self._engine.error).match, lines), None):
            raise DatabaseError(error)
        return lines

    def _shell(self, script: str) -> Pipes:
        env = environment.FIXED_VARIABLES | {"PATH": self._program.search_path}
        return Pipes(partial(self._runner.spawn, ["/bin/sh", "-c", script], env, DATA))

    def _initialised(self) -> bytes:
        """An archive of a new data folder, which takes seconds to make."""
        command, status = self._engine.initialise(), self._program.path.stat()
        build = hashlib.sha256(repr((command, self._program.path, status.st_size, status.st_mtime)).encode())
        cached = cache_folder() / f"{self._program.path.name}-{build.hexdigest()[:16]}.tar.gz"
        with _INITIALISING:
            with suppress(OSError):
                return cached.read_bytes()
            end = secrets.token_hex(16)
            pack = f"tar -c db | gzip -1 && echo {end}"
            with self._shell(
                f"rm -rf db; if {command} >/tmp/log 2>&1; then {pack}; else cat /tmp/log; fi"
            ) as shell:
                archive = shell.exchange(b"", until=end.encode())
            with suppress(OSError):  # Without a cache it is merely made again.
                cached.parent.mkdir(parents=True, exist_ok=True)
                with replacing(cached) as pending:
                    write_new(pending, archive)
            return archive
