"""The sandbox for Linux."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from probeid_sandbox import clock, environment
from probeid_sandbox.backends.base import BaseSandbox, Streams, Wait
from probeid_sandbox.backends.bubblewrap.namespaces import unprivileged_user
from probeid_sandbox.backends.bubblewrap.programs import ProgramRecorder
from probeid_sandbox.backends.bubblewrap.runner import Runner
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.disk.disk import Disk, empty_files, fixture_paths
from probeid_sandbox.interface import DATA, Effects, LaunchError, SandboxError
from probeid_sandbox.layout import add_host_network, add_layer, plan, with_room_for
from probeid_sandbox.network.recorder import NetworkRecorder
from probeid_sandbox.network.trust import add_trust, trusting

if TYPE_CHECKING:
    from probeid_sandbox.backends.bubblewrap.databases.database import Database


class BubblewrapSandbox(BaseSandbox):
    """A sandbox made of Linux namespaces."""

    _recorder: NetworkRecorder | None = None
    _programs: ProgramRecorder | None = None
    _databases: tuple["Database", ...] = ()

    def _open(self) -> None:
        spec, user = self._spec, unprivileged_user()
        if spec.image:
            raise LaunchError(
                f"bubblewrap cannot run the image {spec.image!r}: use --sandbox docker or podman."
            )
        files = fixture_paths(spec.files)
        required = CommandFiles.of(spec)
        self._layout = layout = plan(required, spec, files, dropping=user is not None)
        self._command, self._env = required.command, environment.variables(required.env)
        varied = spec.variation
        self._host_name, name = varied.host_name or environment.HOST_NAME, varied.user_name
        self._env |= {**varied.env, **({"USER": name, "LOGNAME": name} if name else {})}
        layout.add_files(environment.identity_files(user=name or environment.USER_NAME, host=self._host_name))
        has_clock = clock.add_clock(layout, spec.movable_clock)
        if spec.network:
            add_host_network(layout)
            self.unwatched = ("network",)
        else:
            add_trust(layout, b"", required.site_packages)  # The layer must know its places.
        layer = add_layer(layout, spec.layer, dropping=user is not None)
        limits = with_room_for(layer, spec.limits)
        files |= layout.take_links_in_areas()
        files |= empty_files(varied.files, files)

        self._runner = Runner(layout, limits, self._cleanup, network=spec.network)
        from probeid_sandbox.network.authority import (
            CertificateAuthority,  # Slow, so done while the init process starts.
        )

        if spec.databases:
            from probeid_sandbox.backends.bubblewrap.databases import database  # As slow, and seldom needed.

            self._databases = tuple(database.Database(one, spec, self._cleanup) for one in spec.databases)
        authority = None if spec.network else CertificateAuthority()
        if authority:
            trusted = b"".join((authority.certificate, *(one.certificate for one in self._databases)))
            add_trust(layout, trusted, required.site_packages)
            self._env = trusting(self._env, hides_extra_ca=spec.hides_extra_ca)
        self._runner.mount()
        if spec.watches_programs:
            self._programs = ProgramRecorder.open(self._runner.namespaces, self._cleanup)
        ignored = set(layout.mount_points().values())
        self._disk = Disk(self._runner.disk, files, limits, layer=layer, owner=user, ignored=ignored)
        self._cleanup.callback(self._disk.close)
        if not self._disk.sees_reads:
            raise SandboxError(
                "Out of inotify instances: run `sudo sysctl fs.inotify.max_user_instances=1024`."
            )
        if authority:
            self._recorder = NetworkRecorder(
                self._runner.namespaces.make_socket, authority, spec, self._cleanup
            )
        if has_clock:
            self._clock = clock.Clock(os.open(self._runner.made_file(clock.OFFSET_FILE), os.O_WRONLY))
            self._cleanup.callback(self._clock.close)
            if varied.timers_follow_clock:
                self._clock.include_timers()
        for one in self._databases:
            one.start(self._runner.namespaces.make_socket, self._cleanup)

    def effects(self) -> Effects:
        with self._in_use():
            effects = super().effects()
            for database in self._databases:
                network = tuple(event for event in effects.network if not database.is_contact(event))
                effects = replace(
                    effects, files={**effects.files, **database.take_changes()}, network=network
                )
            return effects

    def checkpoint(self) -> None:
        with self._in_use():
            super().checkpoint()
            for database in self._databases:
                database.checkpoint()

    def restore(self) -> None:
        with self._in_use():
            super().restore()
            for database in self._databases:
                database.restore()

    def wipe(self) -> None:
        with self._in_use():
            super().wipe()
            for database in self._databases:
                database.wipe()

    def move_clock(self, seconds: float, step: float = 0.0) -> bool:
        with self._in_use():
            for database in self._databases:
                database.move_clock(seconds)
            return super().move_clock(seconds, step)

    def _spawn(self, streams: Streams) -> Wait:
        if self._programs:
            self._programs.expect_launch(self._command)
        lost = self._layout.lost_aliases(self._disk.kind_of)
        return self._runner.spawn(
            self._command, self._env, DATA, streams, lost_aliases=lost, host_name=self._host_name
        )

    def _take_network_events(self) -> tuple[Mapping[str, Any], ...]:
        return self._recorder.take() if self._recorder else ()

    def _take_programs(self) -> tuple[str, ...] | None:
        return self._programs.take() if self._programs else None

    def _kill(self) -> None:
        with suppress(SandboxError):  # Without its init process the namespace is empty already.
            self._runner.namespaces.ask("end_children")
