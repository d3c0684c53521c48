"""Runs one command to its end, isolated but with the network: for installing packages."""

import os
import select
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from probeid_sandbox import environment
from probeid_sandbox.backends.bubblewrap.namespaces import unprivileged_user
from probeid_sandbox.backends.bubblewrap.runner import Runner
from probeid_sandbox.backends.containers.container import Container
from probeid_sandbox.backends.containers.engine import engine_named
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.disk.disk import Disk
from probeid_sandbox.interface import Limits, SandboxError, Spec
from probeid_sandbox.layout import add_host_network, plan, plan_for_image

TIMED_OUT = 124  # As timeout(1) has it.
_TAIL_BYTES = 8192
_TRIAL_LIMITS = Limits(1 << 30, 1 << 20, 64, 60, 1 << 10, 64, 1 << 10)


def run_isolated(
    command: Sequence[str],
    *,
    env: Mapping[str, str],
    writable: Path,
    mounts: Sequence[str | Path] = (),
    seconds: float,
    limits: Limits,
    backend: str,
    stores: tuple[str, ...] = (),
    image: str | None = None,
    binds: Mapping[str, str] | None = None,
) -> tuple[int, str]:
    """Returns the exit code and the end of the output. `writable` is also the working directory.

    With an `image`, the command is one of its programs.
    """
    engine = None if backend == "bwrap" else engine_named(backend)
    user, real = engine.owner if engine else unprivileged_user(), writable.resolve()
    spec = Spec(tuple(command), limits, env, mounts=tuple(map(str, mounts)), binds=binds or {}, stores=stores)
    if image:  # The engine supplies the name service, since the host's may not work in its virtual machine.
        layout = plan_for_image(spec, dropping=user is not None)
    else:
        required = CommandFiles.of(spec)
        required.follow(writable)
        layout = plan(required, spec, {}, dropping=user is not None)
        add_host_network(layout)
        command, env = required.command, required.env
    layout.shown = {path for path in layout.shown if not path.is_relative_to(real)}
    layout.links = {path: to for path, to in layout.links.items() if not path.is_relative_to(real)}
    layout.writable = real
    layout.add_files(environment.identity_files(*engine.user if engine else ()))
    links = layout.take_links_in_areas()
    with ExitStack() as cleanup:
        if user is not None:
            status = real.stat()
            cleanup.callback(_chown_tree, real, status.st_uid, status.st_gid)
            _chown_tree(real, user, user)
        place: Container | Runner
        if engine:
            place = Container(engine, image, layout, limits, cleanup, network=True)
        else:
            place = Runner(layout, limits, cleanup, network=True)
            place.mount()
        Disk(place.disk, links, limits, owner=user, notified=False).close()
        output, theirs = os.pipe()
        cleanup.callback(os.close, output)
        with open(os.devnull, "rb") as nothing, open(theirs, "wb"):  # noqa: PTH123
            streams = (nothing.fileno(), theirs, theirs)
            surroundings = environment.variables(env), str(real), streams
            if isinstance(place, Container):
                wait = place.spawn(command[1:], *surroundings, entrypoint=command[0])
            else:
                wait = place.spawn(command, *surroundings)
        deadline = time.monotonic() + seconds
        tail = _read_tail(output, deadline)
        code = wait(max(0.0, deadline - time.monotonic()))
    return (TIMED_OUT, f"{tail}\nStopped after {seconds:g} seconds.") if code is None else (code, tail)


def trial_run(backend: str) -> str | None:
    """Why a back end cannot run even an empty command here, or None if it can."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            code, output = run_isolated(
                ["/bin/sh", "-c", ":"],
                env={},
                writable=Path(folder),
                seconds=60,
                limits=_TRIAL_LIMITS,
                backend=backend,
            )
        except SandboxError as error:
            return str(error)
    return f"{backend} cannot run a command: {' '.join(output.split()).rstrip('.')}." if code else None


def _read_tail(fd: int, deadline: float) -> str:
    tail = b""
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    while (left := deadline - time.monotonic()) > 0 and poller.poll(left * 1000):
        if not (chunk := os.read(fd, 1 << 16)):
            break
        tail = (tail + chunk)[-_TAIL_BYTES:]
    return tail.decode(errors="replace")


def _chown_tree(folder: Path, user: int, group: int) -> None:
    """Changes the owner of a tree in which nothing is running."""
    os.chown(folder, user, group)
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            os.lchown(Path(parent, name), user, group)
