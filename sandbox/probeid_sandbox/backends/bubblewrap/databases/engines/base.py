"""What every kind of database must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

from probeid_sandbox.backends.bubblewrap.databases.programs import Program
from probeid_sandbox.interface import DatabaseSpec, Login

SEED = "/opt/database/seed"
PEM = "/opt/database/tls.pem"  # Its certificate and key.
PORT = 5000  # Its network namespace holds nothing else.

Ask = Callable[[str], list[str]]  # Runs a script in the client. Returns its lines, or raises its first error.


class Engine(ABC):
    """The shell commands that run one kind of database in its working folder, and scripts for its client."""

    ready: ClassVar[bytes]  # In its log, once it takes connections.
    error: ClassVar[str]  # Matches a line in which the client reports one.
    echo: ClassVar[str]  # Has the client print the word in the braces.
    end_session: ClassVar[str]  # Is given one of `busy_sessions`.
    files: ClassVar[Mapping[str, bytes]] = {}
    system_calls: ClassVar[tuple[str, ...]] = ()  # Those that it needs, of the ones that a sandbox refuses.

    def __init__(self, program: Program, spec: DatabaseSpec) -> None:
        self._program, self._spec = program, spec
        self._databases = list(dict.fromkeys(login.database for login in spec.logins))

    def port_for(self, login: Login) -> int:
        return PORT

    @abstractmethod
    def initialise(self) -> str:
        """The command that fills an empty folder. Its result is cached, so it uses nothing of the spec."""

    @abstractmethod
    def server(self) -> str: ...

    @abstractmethod
    def client(self) -> str: ...

    @abstractmethod
    def accounts(self) -> str:
        """Creates the launch's users and databases. No user may reach files or change settings."""

    @abstractmethod
    def seed(self) -> str:
        """Replaces all content with the seed."""

    @abstractmethod
    def save(self, ask: Ask) -> str:
        """Returns a script that replaces all content with what is there now."""

    @abstractmethod
    def busy_sessions(self, ask: Ask) -> list[str]:
        """Those whose queries or locks would be in the way of a reset."""

    @abstractmethod
    def version(self, ask: Ask) -> list[str]:
        """Cheap, and different after any write, whether or not it was committed."""

    @abstractmethod
    def content(self, ask: Ask) -> list[str]:
        """A JSON line `[name, item]` for each row or definition, where the name is that of its table."""

    def _prefix(self, database: str) -> str:
        """Tells apart the tables of several databases by number, as a name may be part of a secret."""
        place = self._databases.index(database)
        return f"{place + 1}/" if place else ""
