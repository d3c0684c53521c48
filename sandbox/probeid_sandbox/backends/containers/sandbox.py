"""The sandbox for images, and for machines without bubblewrap."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from probeid_sandbox import clock, environment
from probeid_sandbox.backends.base import BaseSandbox, Streams, Wait
from probeid_sandbox.backends.containers.container import Container
from probeid_sandbox.backends.containers.engine import Engine
from probeid_sandbox.backends.containers.network_container import NetworkContainer
from probeid_sandbox.backends.containers.programs import on_image, runtime_image
from probeid_sandbox.discovery.command_files import CommandFiles, check_words
from probeid_sandbox.disk.disk import Disk, fixture_paths
from probeid_sandbox.hooks import after_hooks
from probeid_sandbox.interface import DATA, File, SandboxError, Spec
from probeid_sandbox.layout import (
    add_aliases,
    add_host_network,
    add_layer,
    plan,
    plan_for_image,
    with_room_for,
)
from probeid_sandbox.network.trust import add_trust, trusting


class ContainerSandbox(BaseSandbox):
    """A sandbox made with Docker or Podman."""

    _env: dict[str, str]
    _network: NetworkContainer | None = None

    def __init__(self, spec: Spec, engine: Engine) -> None:
        self._engine = engine
        super().__init__(spec)

    def _open(self) -> None:
        spec, engine = self._spec, self._engine
        files = fixture_paths(spec.files)
        image = self._plan_image(spec.image, files) if spec.image else self._plan_command(files)
        layout, has_clock = self._layout, False
        identity = environment.identity_files(*engine.user)
        if image:
            clock.refuse_offset("the clock of an image cannot be moved: use --sandbox bwrap")
            layout.mount_linked_aliases(files)
            if "PATH" not in spec.env:
                del self._env["PATH"]  # The image's own stands.
            if spec.runtime_image:
                layout.add_files({"/etc/passwd": identity["/etc/passwd"]})
        else:
            layout.add_files(identity)
            has_clock = clock.add_clock(layout, spec.movable_clock)
            if spec.network:
                add_host_network(layout)
        files |= layout.take_links_in_areas()
        # A bank without replies may have been admitted in a container, where its server had no network.
        if spec.respond and not spec.network:
            self._record_network(image)
        layer = add_layer(layout, spec.layer, dropping=engine.owner is not None)
        limits = with_room_for(layer, spec.limits)

        joins = self._network.name if self._network else None
        self._container = Container(
            engine, image, layout, limits, self._cleanup, network=spec.network, joins=joins
        )
        own_folder = self._container.settings.get("WorkingDir") if spec.image else None
        self._workdir = spec.workdir or (DATA if own_folder in (None, "", "/") else str(own_folder))
        ignored = set(layout.mount_points().values())
        self._disk = Disk(
            self._container.disk, files, limits, layer=layer, owner=engine.owner, ignored=ignored
        )
        self._cleanup.callback(self._disk.close)
        watched = {"network": self._network is not None, "decoys": self._disk.sees_reads}
        self.unwatched = tuple(channel for channel, is_watched in watched.items() if not is_watched)
        if has_clock:
            self._clock = clock.Clock(os.open(self._container.made_file(clock.OFFSET_FILE), os.O_WRONLY))
            self._cleanup.callback(self._clock.close)

    def _record_network(self, image: str | None) -> None:
        with suppress(SandboxError):  # The network is then blocked and unwatched. `probeid doctor` says why.
            self._network = NetworkContainer(self._engine, self._spec, self._cleanup)
        if self._network:
            add_trust(self._layout, self._network.certificate, self._site_packages)
            self._layout.add_files({"/etc/hosts": environment.identity_files()["/etc/hosts"]})
            own = (self._engine.settings_of(image).get("Env") or ()) if image else ()
            image_env = dict(entry.partition("=")[::2] for entry in own)
            options = {name: value for name, value in image_env.items() if name == "NODE_OPTIONS"}
            env = options | self._env | after_hooks(self._env, image_env)
            self._env = trusting(env, hides_extra_ca=self._spec.hides_extra_ca)

    def _plan_image(self, image: str, files: dict[str, File]) -> str:
        spec = self._spec
        check_words((image, spec.entrypoint or "", spec.workdir or "", *spec.command), spec.env)
        self._layout = plan_for_image(spec, dropping=self._engine.owner is not None)
        add_aliases(self._layout, spec.aliases, files, with_folders=False)
        self._entrypoint, self._arguments = spec.entrypoint, spec.command
        self._env = {**environment.FIXED_VARIABLES, **spec.env}
        self._site_packages: list[Path] = []
        return image

    def _plan_command(self, files: dict[str, File]) -> str | None:
        spec, required = self._spec, CommandFiles.of(self._spec)
        dropping = self._engine.owner is not None
        self._layout = plan(required, spec, files, dropping=dropping)
        image = spec.runtime_image or runtime_image(required)
        command = on_image(required, self._layout) if image else required.command
        self._entrypoint, self._arguments = command[0], command[1:]
        self._env = environment.variables(required.env)
        self._site_packages = list(required.site_packages)
        return image

    def _spawn(self, streams: Streams) -> Wait:
        return self._container.spawn(
            self._arguments,
            self._env,
            self._workdir,
            streams,
            lost_aliases=self._layout.lost_aliases(self._disk.kind_of),
            entrypoint=self._entrypoint,
        )

    def _take_network_events(self) -> tuple[Mapping[str, Any], ...]:
        return self._network.recorder.take() if self._network else ()

    def _kill(self) -> None:
        self._container.end()
