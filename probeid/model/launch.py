"""How a server is started or reached. A launch names its secrets and never holds their values."""

from collections.abc import Collection
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from probeid.model.upstream import Upstream

SandboxName: TypeAlias = Literal["bwrap", "docker", "podman", "none"]

# `handshake` is MCP up to 2025-11-25 (`initialize`); `stateless` is 2026-07-28 and later.
Generation: TypeAlias = Literal["handshake", "stateless"]


class OAuthClient(Struct, frozen=True, omit_defaults=True):
    """Whom ProbeID signs in as, and what it asks for. Without an `id` it registers dynamically."""

    id: str | None = None  # Of a pre-registered client, or the https URL of a client ID metadata document.
    secret: str | None = None
    scopes: tuple[str, ...] = ()  # In place of those that the server suggests.
    redirect_uri: str | None = None  # As registered for `id`.
    token_url: str | None = None  # The one address that may get its secret and its codes.


class Launch(Struct, frozen=True, omit_defaults=True):
    """How to start or reach a server.

    In `command`, `url`, `env`, `headers` and the OAuth secret, `${secret:NAME}` stands for a value read
    at run time.
    """

    command: tuple[str, ...] = ()
    url: str | None = None
    env: dict[str, str] = {}
    headers: dict[str, str] = {}
    mounts: tuple[str, ...] = ()  # Host paths, visible read-only at the same place.
    data_paths: dict[str, Literal["folder", "file"]] = {}  # The user's data: the fixture stands in for it.
    network: bool = False
    allowed_tools: tuple[str, ...] = ()  # May be probed outside full isolation though not read-only.
    allow_scripts: bool = False  # Whether an `npx` or `uvx` install may run the package's own code.
    oauth: bool = False
    # A stranger wrote it: its words name nothing of the host, its URL no private address.
    untrusted: bool = False
    made_up: tuple[str, ...] = ()  # The variables whose values a census chose.
    added_arguments: tuple[str, ...] = ()  # The end of `command`, if a census added it to get a start.
    oauth_client: OAuthClient | None = None


class Client(Struct, frozen=True, omit_defaults=True):
    """Whom a server takes us for. Each asks for prompts and resources, as well as tools."""

    name: str = "mcp"  # What every client built on the Python SDK says by default.
    offers_input: bool = False  # It has roots, sampling and elicitation, and runs tasks.
    discovers: bool = False  # It tries the stateless generation first.
    late_tools: tuple[str, ...] = ()  # It waits for these, which the first listing may lack.

    def also_awaiting(self, tools: Collection[str]) -> "Client":
        return replace(self, late_tools=tuple(sorted({*self.late_tools, *tools})))

    def awaiting_only(self, listed: Collection[str]) -> "Client":
        """It waits for no late tool beyond these."""
        return replace(self, late_tools=tuple(tool for tool in self.late_tools if tool in listed))


class Throttle(Struct, frozen=True, omit_defaults=True):
    """How a server that limits its own rate of calls or requests is kept within that limit."""

    pause_seconds: float = 0.0  # Before each call, on its clock alone.
    calls: int = 0  # Where no pause helps: the most for one process.
    notices: tuple[str, ...] = ()  # Digests of the wordings in which it asks a client to wait.
    step_seconds: float = 0.0  # At each reading of its clock, if one call alone would pass the limit.
    moves_timers: bool = False  # A pause also ends its waits, and moves its monotonic clock.

    @property
    def counts_calls(self) -> bool:
        """Whether the limit was met on calls. One that was met on requests spares a call that sends none."""
        return bool(self.moves_timers or self.calls or self.notices)


class Watch(Struct, frozen=True, omit_defaults=True):
    """What is looked for beyond the side effects that every bank holds."""

    programs: bool = False
    decoy_variables: tuple[str, ...] = ()  # Planted where the launch does not set them.
    client: Client | None = None  # None asks for tools alone, as the first release did.
    writable_code: bool = False  # It gets a copy of the folders around its own code, which it may write.
    state_files: tuple[str, ...] = ()  # Data that its calls created there. The copy begins without it.
    written_folders: tuple[str, ...] = ()  # It wrote in these, so they are copied first.
    throttle: Throttle = Throttle()

    @property
    def is_of_first_release(self) -> bool:
        """Every later admission names a client. Renewing some tools keeps the bank's own."""
        return self.client is None


class Target(Struct, frozen=True, omit_defaults=True):
    """All that a worker needs in order to bring a server up."""

    name: str
    launch: Launch
    fixture: str  # The digest of the fixture archive.
    sandbox: SandboxName | None = None  # None picks the best available, which is never `none`.
    generation: Generation | None = None  # None finds out.
    packages: dict[str, str] = {}  # Install exactly these versions; empty resolves afresh.
    upstream: Upstream | None = None  # As in its bank.
    stores: tuple[str, ...] = ()  # Folders of banks, which neither the server nor its install may see.
    fixed_folders: bool = False  # As in its bank.
    watch: Watch = Watch()  # As in its bank.
    moved_data: dict[str, str] = {}  # For a data path of the launch, the one that its bank has in that place.
    of_first_release: bool = False  # Its bank is, so it gets the Python and the files that it had then.
    install_digests: tuple[str, ...] | None = None  # Of its bank's install code. Other scripts are tried out.

    def as_client(self, client: Client | None) -> "Target":
        """None stands for its bank's own."""
        return replace(self, watch=replace(self.watch, client=client), generation=None) if client else self

    @property
    def isolated(self) -> bool:
        """Whether a probe can do no harm, so that every tool may be called."""
        return self.launch.url is None and not self.launch.network and self.sandbox != "none"
