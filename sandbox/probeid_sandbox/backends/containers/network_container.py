"""A container with no way out, whose network a sandbox's containers join. The recorder's agent runs in it."""

import os
import sys
import tempfile
from contextlib import ExitStack

from probeid_sandbox import environment
from probeid_sandbox.backends.containers.container import Container
from probeid_sandbox.backends.containers.engine import Engine, engine_named
from probeid_sandbox.backends.containers.images import image_of, is_in_virtual_machine
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.disk.disk import Disk
from probeid_sandbox.interface import Limits, SandboxError, Spec
from probeid_sandbox.layout import Layout, plan
from probeid_sandbox.limits import OPEN_CONNECTIONS
from probeid_sandbox.network.relay.recorder import RelayedRecorder, agent_archive

_AGENT = "/opt/agent.zip"
_CAPABILITIES = ("NET_ADMIN", "NET_RAW", "NET_BIND_SERVICE")  # To claim addresses, to sniff, and to listen.
_LIMITS = Limits(
    memory_bytes=4 << 30,  # Mostly the untouched stacks of its threads, two to a connection.
    disk_bytes=1 << 20,
    processes=4 * OPEN_CONNECTIONS,
    cpu_seconds=24 * 3600,  # It outlasts every restart of the command.
    file_bytes=0,
    changed_files=64,
    request_bytes=0,
)


class NetworkContainer:
    """Holds one sandbox's network namespace, and records what happens in it.

    `certificate` is that of the authority which the command must trust.
    """

    def __init__(self, engine: Engine, spec: Spec, cleanup: ExitStack) -> None:
        from probeid_sandbox.network.authority import CertificateAuthority  # Slow to import.

        authority = CertificateAuthority()
        image, layout, python = _plan_python()
        layout.add_files({_AGENT: agent_archive()})
        links = layout.take_links_in_areas()
        with ExitStack() as parts, tempfile.TemporaryFile() as errors:
            container = Container(
                engine, image, layout, _LIMITS, parts, network=False, capabilities=_CAPABILITIES
            )
            Disk(container.disk, links, _LIMITS, owner=engine.owner, notified=False).close()

            def start_agent(argument: str, stream: int) -> None:
                command, streams = ("-I", "-S", _AGENT, argument), (stream, stream, errors.fileno())
                container.spawn(command, environment.variables({}), "/", streams, entrypoint=python)

            try:
                self.recorder = RelayedRecorder(start_agent, authority, spec, parts)
            except SandboxError as error:
                errors.seek(0)
                said = errors.read().decode(errors="replace").strip().splitlines()
                raise SandboxError(said[-1]) if said else error from None
            self.name, self.certificate = container.name, authority.certificate
            cleanup.enter_context(parts.pop_all())


def obstacle_to_recording(backend: str) -> str | None:
    """Why an engine that runs commands cannot record their network. None if it can."""
    try:
        with ExitStack() as cleanup:
            NetworkContainer(engine_named(backend), Spec((), _LIMITS), cleanup)
    except SandboxError as error:
        return str(error)
    return None


def _plan_python() -> tuple[str | None, Layout, str]:
    """The image, layout and program for a Python of the agent's own: the command's image may have none."""
    if is_in_virtual_machine():
        return image_of("python"), Layout(), "python3"
    required = CommandFiles((os.path.realpath(sys.executable),), {}, {})
    return None, plan(required, Spec(required.command, _LIMITS), {}, dropping=False), required.command[0]
