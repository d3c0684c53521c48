"""What every sandbox back end offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

DATA = "/data"


class SandboxError(Exception):
    """The sandbox, or the command itself, could not be set up. One line that says what to do."""


class LaunchError(SandboxError):
    """The fault lies with the command or its files. Any other failure says nothing of them."""


class DatabaseError(SandboxError):
    """A database beside the command is missing, or failed."""


@dataclass(frozen=True)
class File:
    """One file system object. `data` is a file's content or a link's target."""

    kind: Literal["file", "folder", "link", "other"]
    data: bytes = b""
    executable: bool = False
    oversize: int = 0  # The size of a file too large to read whole; `data` is then its beginning.


@dataclass(frozen=True)
class Limits:
    """The resources that a command may use, and how much of its effects is reported."""

    memory_bytes: int
    disk_bytes: int
    processes: int
    cpu_seconds: int
    file_bytes: int  # The most that is read of one changed file.
    changed_files: int  # The most changes reported at once.
    request_bytes: int  # The most that is kept of one network request.
    network_events: int = 0  # The most that are reported at once.


@dataclass(frozen=True)
class HttpReply:
    """What the recorder answers a request with."""

    body: bytes = b"{}"
    status: int = 200  # A success, since clients retry failures.
    content_type: str = "application/json"
    marks: Mapping[str, Any] = field(default_factory=dict)  # Recorded with the request.


Respond = Callable[[Mapping[str, Any]], HttpReply]  # Is given a request as `Effects.network` holds it.


@dataclass(frozen=True)
class Login:
    """Where the command looks for a database, and as whom."""

    host: str
    port: int
    user: str
    password: str = field(repr=False)
    database: str
    tls: bool = False  # Only Redis must know beforehand.


@dataclass(frozen=True)
class DatabaseSpec:
    """A real database that runs beside the command."""

    kind: Literal["postgres", "mysql", "redis"]
    logins: tuple[Login, ...]
    seed: str  # A script for its own client.


@dataclass(frozen=True)
class Variation:
    """How a sandbox differs from the usual one. Only bubblewrap can be varied."""

    env: Mapping[str, str] = field(
        default_factory=dict
    )  # Unlike a command's own, these ask for no host files.
    host_name: str | None = None
    user_name: str | None = None
    files: tuple[
        str, ...
    ] = ()  # Empty ones, by absolute path. Those outside the writable folders are left out.
    timers_follow_clock: bool = False  # Moving the clock ahead then ends sleeps and runs timers.


@dataclass(frozen=True)
class Layer:
    """The folders around a server's own code, of which it gets a writable copy. Paths are those inside."""

    start: str  # The folder of the code that starts.
    root: str  # That folder, or the package or project that holds it.
    name: str  # A top-level path that stands for `root` in `Effects.files`, wherever that lies.
    absent: frozenset[str] = frozenset()  # Files left out of the copy. Named as in `Effects.files`.
    written: frozenset[str] = frozenset()  # Folders that are copied before others. Named likewise.


@dataclass(frozen=True)
class Spec:
    """A command, and all that its sandbox is made from."""

    command: tuple[str, ...]
    limits: Limits
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, File] = field(default_factory=dict)  # The fixture, by path relative to /data.
    mounts: tuple[str, ...] = ()  # Read-only, beside those that the command plainly needs.
    binds: Mapping[str, str] = field(default_factory=dict)  # Where a host folder appears, read-only.
    aliases: Mapping[str, str] = field(default_factory=dict)  # Where else a path under /data appears.
    layer: Layer | None = None  # Not for the back end `none`.
    network: bool = False
    image: str | None = None  # For a container back end: run in this image, not on the host's programs.
    runtime_image: str | None = None  # Has the interpreter, in place of the host's. The rest is as without.
    entrypoint: str | None = None  # In place of the image's own.
    workdir: str | None = None  # In place of the image's own.
    movable_clock: bool = False
    watches_programs: bool = False  # Only bubblewrap can.
    variation: Variation = Variation()
    # With this, names resolve to addresses that pass for public. Without it, all requests get one reply.
    respond: Respond | None = None
    hides_extra_ca: bool = False  # Leaves NODE_EXTRA_CA_CERTS unset. Node itself does without it.
    databases: tuple[DatabaseSpec, ...] = ()  # Only for bubblewrap, and without `network`.
    untrusted: bool = False  # A stranger wrote the command, so its words may not ask for host files.
    opens_parts: bool = False  # Opens the closed entries of a folder shown in parts, as old banks expect.
    stores: tuple[str, ...] = ()  # Folders whose banks and runs stay hidden, wherever they lie.


@dataclass(frozen=True)
class Effects:
    """What the command did besides answering."""

    files: Mapping[str, File | None] = field(default_factory=dict)  # By absolute path; None if deleted.
    network: tuple[Mapping[str, Any], ...] = ()
    decoys: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()  # The paths that were asked for, whether or not they exist.


class Process(Protocol):
    """The running command. Its three streams are file descriptors that the sandbox closes."""

    @property
    def stdin(self) -> int: ...
    @property
    def stdout(self) -> int: ...
    @property
    def stderr(self) -> int: ...

    def exit_code(self, wait_seconds: float = 0.0) -> int | None: ...


class Sandbox(Protocol):
    """A private disk on which one command is started, any number of times, one at a time."""

    @property
    def unwatched(self) -> tuple[str, ...]:
        """The fields of `Effects` that stay empty here, whatever the command does."""

    def start(self) -> Process:
        """Starts the command on the disk as it stands, after ending every earlier process."""

    def effects(self) -> Effects:
        """What happened since this was last asked."""

    def remove(self, path: str) -> None:
        """Deletes a file, if it is there. That is then among the effects."""

    def checkpoint(self) -> None:
        """Makes the disk as it stands the one that `restore` returns to."""

    def restore(self) -> None:
        """Undoes file changes under the running command. Costs next to nothing if there are none."""

    def wipe(self) -> None:
        """Ends every process and returns the disk to the fixture."""

    def move_clock(self, seconds: float, step: float = 0.0) -> bool:
        """Sets how far ahead the command's wall clock runs, at once. False if that cannot be done.

        From then on, each reading of the clock moves it on by `step` seconds more.
        """

    def close(self) -> None:
        """Ends every process and frees the disk. Safe from any thread, and more than once."""
