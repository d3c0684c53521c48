"""A shell's variables and folder, as far as they can be known without running anything."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from probeid.secrets.credentials import is_credential
from probeid.secrets.dummies import holds_dummy
from probeid.secrets.placeholders import PLACEHOLDER, placeholder

# A shell acts on these, or keeps their values itself. Those in lower case are zsh's.
SPECIAL_VARIABLE = re.compile(
    r"IFS|CDPATH|PS4|BASH.*|ZDOTDIR|SHELLOPTS|(GLOB|EXEC)IGNORE|S?RANDOM|OPTIND|HISTCMD|SECONDS|(cd|f)?path|_"
)


class UnreadableError(Exception):
    """The script does what is not followed. The message quotes names and programs, and no value."""


@dataclass
class ShellState:
    """What a script has set so far. `inherited` are this machine's variables, behind the launch's own."""

    folder: Path
    variables: dict[str, str]
    inherited: dict[str, str]
    exported: set[str]
    arguments: list[str] = field(default_factory=list)  # `$0` is the first.
    source: str = ""  # The file that is being read.
    secrets: dict[str, str] = field(default_factory=dict)  # The credentials that it has expanded.
    exports_all: bool = False
    unset: list[str] = field(default_factory=list)  # The variables that it looked for in vain.

    def get(self, name: str) -> str | None:
        if name.isdecimal():
            return self.arguments[int(name)] if int(name) < len(self.arguments) else None
        own = {"PWD": str(self.folder), "BASH_SOURCE": self.source}
        if name not in own and SPECIAL_VARIABLE.fullmatch(name):
            raise UnreadableError(f"reads the shell's own variable {name}")
        value = own.get(name, self.variables.get(name, self.inherited.get(name)))
        self.unset += [name] * (value is None)
        return value

    def set(self, name: str, value: str) -> None:
        if SPECIAL_VARIABLE.fullmatch(name) or (name in ("HOME", "PWD") and value != self.get(name)):
            raise UnreadableError(f"sets the shell's own variable {name}")
        self.variables[name] = value
        if self.exports_all or name in self.inherited:
            self.exported.add(name)

    def remove(self, name: str) -> None:
        self.variables.pop(name, None)
        self.inherited.pop(name, None)
        self.exported.discard(name)

    def hidden(self, name: str, value: str) -> str:
        """A credential goes on as its placeholder, so it stays secret wherever the script puts it."""
        if not is_credential(name, value) or PLACEHOLDER.search(value) or holds_dummy(value):
            return value
        if self.secrets.setdefault(name, value) != value:
            raise UnreadableError(f"gives {name} two values")
        return placeholder(name)

    def path(self, text: str) -> Path:
        if PLACEHOLDER.search(text):
            raise UnreadableError("takes a path from a credential")
        return Path(os.path.normpath(self.folder / text))
