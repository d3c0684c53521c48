"""What a comparison of two versions adds to a report."""

from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.model.calls import Call
from probeid.model.launch import Launch
from probeid.model.values import JsonObject

Version: TypeAlias = Literal["old", "new"]
Capability: TypeAlias = Literal[
    "process", "network", "eval", "credential path", "native code", "hash", "install script"
]
# The most alarming first.
Concern: TypeAlias = Literal[
    "install code",
    "launch",
    "credential read",
    "new host",
    "new process",
    "side effects",
    "added text",
    "definition",
    "changed value",
    "no answer",
    "added fields",
    "error wording",
    "version header",
]


class ChangedCode(Struct, frozen=True):
    """A piece of a server's own code that differs between the versions."""

    file: str  # Relative to the package.
    line: int = 0  # 0 for a whole file.
    last_line: int = 0
    text: str = ""
    function: str = ""
    version: Version = "new"  # The old one, for code that was removed.
    capabilities: tuple[Capability, ...] = ()  # Those that the code it replaces did not have.


class ChangedPackage(Struct, frozen=True):
    """A dependency that differs between the versions."""

    name: str
    files: int  # That were changed or added.
    capabilities: tuple[Capability, ...] = ()  # Those that its old version did not have.


class Surroundings(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How the sandbox differs from the usual one. Both versions get the same."""

    variables: dict[str, str] = {}
    date: datetime | None = None
    host: str | None = None
    user: str | None = None
    files: tuple[str, ...] = ()  # Empty files that exist.
    earlier_starts: int = 0  # On the same disk.
    waited_seconds: float = 0.0  # Between the earlier calls and the last ones. Timers that are due then run.
    reply_fields: JsonObject = {}  # Set in the replies of the server's web API.
    reply_status: int | None = None


USUAL = Surroundings()


class Case(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An input to both versions, from the start of a new process."""

    calls: tuple[Call, ...] = ()
    repeats: int = 0  # How often the calls are made beforehand.
    earlier: tuple[
        tuple[Call, ...], ...
    ] = ()  # Other calls before those. Files are restored after each group.
    surroundings: Surroundings = USUAL


class Witness(Struct, frozen=True):
    """How to see a difference between the versions again, and the changed code that ran for it."""

    concern: Concern
    case: Case
    code: tuple[ChangedCode, ...] = ()
    alike: int = 0  # Other inputs that differed in the same way.
    replay: str = ""  # A command.


class Comparison(Struct, frozen=True, kw_only=True):
    """How much of an update was run on both versions. The differences are the report's evidence."""

    old: Launch
    inputs: int = 0  # Run on both.
    surroundings: int = 0  # Tried beside the usual ones.
    changes: int = 0  # Statements and arms of expressions that differ, or whose condition does.
    changes_run: int = 0
    unreached: tuple[ChangedCode, ...] = ()  # The largest and the most capable, of those that no input ran.
    unfollowed: tuple[ChangedCode, ...] = ()  # These ran, but have a new capability that hides what they do.
    packages: tuple[ChangedPackage, ...] = ()
    unmeasured: str = ""  # Why it is not known which code ran.
    unsettled: str = ""  # Why a difference outside any tool has no witness.
