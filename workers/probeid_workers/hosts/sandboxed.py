"""A command in a sandbox."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TypeVar

from probeid import limits
from probeid.bank.fixture import unpack
from probeid.canonical.form import Redact
from probeid.errors import CouldNotRunError, StartError
from probeid.model.calls import Observation, Status
from probeid.model.launch import Launch, Target
from probeid.model.values import Json
from probeid.secrets.decoys import decoy_values, decoys_in
from probeid.secrets.placeholders import reveal
from probeid_sandbox import open_sandbox
from probeid_sandbox.hooks import with_hooks
from probeid_sandbox.interface import DATA, Effects, File, LaunchError, Limits, SandboxError, Spec
from probeid_workers.hosts.code_folders import code_folders
from probeid_workers.hosts.code_layer import code_layer
from probeid_workers.hosts.databases import database_specs
from probeid_workers.hosts.file_changes import FileChanges
from probeid_workers.hosts.interface import Controls, Host
from probeid_workers.hosts.network_events import network_events
from probeid_workers.hosts.programs import program_names
from probeid_workers.hosts.replies import http_reply
from probeid_workers.install import prepare
from probeid_workers.install.pruning import in_use
from probeid_workers.protocol.stdio import StdioTransport

T = TypeVar("T")

_ADVICE = {  # By what a server says as it fails to start.
    r"No such file|ENOENT|No module named|Cannot find (module|package)|: not found": (
        f"A sandbox starts in {DATA} and shows only the code that the command names. "
        "Give other code to --mount, and files that the server opens to --fixture."
    ),
    r"Read-only file system|EROFS": (
        f"That place is read-only in a sandbox. Point what it writes at {DATA}, /tmp or its home folder."
    ),
}

LIMITS = Limits(
    memory_bytes=limits.SANDBOX_MEMORY_BYTES,
    disk_bytes=limits.SANDBOX_DISK_BYTES,
    processes=limits.SANDBOX_PROCESSES,
    cpu_seconds=limits.SANDBOX_CPU_SECONDS,
    file_bytes=limits.CHANGED_FILE_BYTES,
    changed_files=limits.CHANGED_FILES,
    request_bytes=limits.NETWORK_REQUEST_BYTES,
    network_events=limits.NETWORK_EVENTS,
)


class SandboxedHost(Host):
    """A `Host` that installs a server and runs it in a sandbox."""

    is_sandboxed = True

    def __init__(
        self,
        target: Target,
        fixture: bytes,
        secrets: Mapping[str, str],
        redact: Redact | None,
        controls: Controls,
    ) -> None:
        reveal(target.launch, secrets)  # A missing secret is named before time is spent on an install.
        prepared = prepare(target)
        launch = reveal(Launch(command=tuple(prepared.command), env=dict(prepared.env)), secrets)
        members = unpack(fixture)
        files = {path: File(one.kind, one.data, one.executable) for path, one in members.items()}
        spec = Spec(
            command=launch.command,
            limits=LIMITS,
            env=decoy_values(target.watch.decoy_variables) | launch.env,
            files=files,
            mounts=tuple(prepared.mounts),
            binds=prepared.binds,
            aliases=prepared.aliases,
            layer=code_layer(target, prepared),
            network=target.launch.network,
            image=prepared.image,
            runtime_image=prepared.runtime_image,
            entrypoint=prepared.entrypoint,
            workdir=prepared.workdir,
            untrusted=target.launch.untrusted or prepared.untrusted,
            movable_clock=controls.movable_clock,
            watches_programs=target.watch.programs,
            hides_extra_ca=bool(target.upstream and target.upstream.hides_extra_ca),
            variation=controls.variation,
            databases=database_specs(target, launch, members, in_image=bool(prepared.image)),
            opens_parts=target.of_first_release,
            stores=target.stores,
        )
        self._redact = self.neutral = redact
        if target.fixed_folders and not prepared.image:
            self.folders = self._ask(lambda: code_folders(spec, target.moved_data))
            fixed = self.folders.fixed
            self.neutral = (lambda text: fixed(redact(text))) if redact else fixed
        if controls.responder:
            spec = replace(spec, respond=partial(http_reply, controls.responder, self.neutral))
        if controls.hooks:
            spec = with_hooks(spec, controls.hooks)
        self.hidden_files = tuple(sorted(spec.layer.absent)) if spec.layer else ()
        self._hooks = controls.hooks
        self._planted = target.watch.decoy_variables
        self.packages = dict(prepared.packages)
        self.advice = "check that its command starts an MCP server on stdio"
        self._hint = prepared.hint
        self._is_isolated = target.sandbox != "none"
        self._files = FileChanges({f"{DATA}/{path}": file for path, file in files.items()}, self.neutral)
        self._gathered: list[Effects] = []
        self._transport: StdioTransport | None = None
        self._connecting = threading.Lock()
        self._sandbox = self._ask(lambda: open_sandbox(spec, prepared.backend or target.sandbox))
        self.unwatched = tuple(getattr(self._sandbox, "unwatched", ()))
        if target.upstream and target.upstream.routes and "network" in self.unwatched:
            self._sandbox.close()
            raise CouldNotRunError(
                f"{target.name} was admitted with replies to its requests, which this sandbox cannot serve: "
                "drop --network and --sandbox none, or see `probeid doctor`."
            )
        self._holding = ExitStack()
        self._holding.enter_context(in_use(prepared.install))

    def connect(self) -> StdioTransport:
        with self._connecting:
            self._disconnect()
            self._transport = self._ask(lambda: StdioTransport(self._sandbox.start()))
            return self._transport

    def failure_detail(self) -> str:
        said = self._transport.stderr_tail() if self._transport else ""
        advice = [text for symptom, text in _ADVICE.items() if self._is_isolated and re.search(symptom, said)]
        return "\n".join(filter(None, (said.strip(), self._hint or "\n".join(advice))))

    def gather(self) -> bool:
        effects = self._ask(self._sandbox.effects)
        for hook in self._hooks:
            files = dict(effects.files)
            for path in list(filter(hook.wrote, files)):
                if (file := files.pop(path)) is None:
                    continue
                if hook.writes_once:
                    self._ask(partial(self._sandbox.remove, path))
                report = file.data.decode(errors="replace")
                # What a server reads or compares goes into stored replies, and may be a secret.
                hook.on_report((self._redact(report) if self._redact else report).encode())
            effects = replace(effects, files=files)
        happened = bool(effects.files or effects.network or effects.decoys or effects.programs)
        if happened:
            self._gathered.append(effects)
        return happened

    def observe(self, status: Status, output: Json = None) -> Observation:
        self.gather()
        gathered, self._gathered = self._gathered, []
        decoys = set(self._given_away(output, gathered))
        if not gathered:
            return Observation(status, output, decoys=sorted(decoys))
        return Observation(
            status,
            output,
            files=self._files.describe({path: file for one in gathered for path, file in one.files.items()}),
            network=network_events((event for one in gathered for event in one.network), self.neutral),
            decoys=sorted(decoys.union(*(one.decoys for one in gathered))),
            programs=program_names((path for one in gathered for path in one.programs), self.neutral),
        )

    def checkpoint(self) -> None:
        self._ask(self._sandbox.checkpoint)
        self._files.checkpoint()

    def restore(self) -> None:
        self._ask(self._sandbox.restore)
        self._files.restore()

    def wipe(self) -> None:
        self._disconnect()
        self._ask(self._sandbox.wipe)
        self._ask(self._sandbox.effects)  # The last effects of one process are not the next one's.
        self._gathered.clear()
        self._files.wipe()

    def move_clock(self, seconds: float, step: float = 0.0) -> bool:
        return self._ask(lambda: self._sandbox.move_clock(seconds, step))

    def close(self) -> None:
        self._sandbox.close()
        with self._connecting:
            self._disconnect()
            self._holding.close()

    def _given_away(self, output: Json, gathered: Sequence[Effects]) -> list[str]:
        """Searched before anything is masked, cut short or put down to the background."""
        if not self._planted:
            return []
        return decoys_in(
            ascii((output, [(one.files, one.network) for one in gathered])).encode(), self._planted
        )

    def _disconnect(self) -> None:
        if self._transport:
            self._transport.close()

    def _ask(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except (SandboxError, OSError) as error:
            message = str(error) if isinstance(error, SandboxError) else f"The sandbox failed: {error}"
            failure = StartError if isinstance(error, LaunchError) else CouldNotRunError
            raise failure(self._redact(message) if self._redact else message) from None
