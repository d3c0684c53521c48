"""A shell's variables and folder, as far as they can be known without running anything."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from probeid.secrets.credentials import is_credential

UNKNOWN = "\0"  # In a value, where only running a program would tell. No word of a launch can hold it.


class UnreadableError(Exception):
    """The script does what cannot be followed. The message quotes none of it but programs' names."""


@dataclass
class ShellState:
    """What a script has set so far. `inherited` are this machine's variables, behind the launch's own."""

    folder: Path
    variables: dict[str, str]
    inherited: Mapping[str, str]
    exported: set[str]
    arguments: list[str] = field(default_factory=list)  # `$0` is the first.
    source: str = ""  # The file that is being read.
    exports_all: bool = False
    secrets: dict[str, str] = field(default_factory=dict)  # The inherited credentials that it has read.
    unset: list[str] = field(default_factory=list)  # The variables that it looked for in vain.

    def get(self, name: str) -> str | None:
        if name.isdigit():
            return self.arguments[int(name)] if int(name) < len(self.arguments) else None
        own = {
            "PWD": str(self.folder),
            "BASH_SOURCE": self.source,
            "#": str(len(self.arguments) - 1),
            **dict.fromkeys("@*", " ".join(self.arguments[1:])),
            **dict.fromkeys(("?", "$", "!", "-", "RANDOM", "OSTYPE"), UNKNOWN),
        }
        value = own.get(name, self.variables.get(name, self.inherited.get(name)))
        if value is None:
            self.unset.append(name)
        elif name not in self.variables and is_credential(name, value):
            self.secrets[name] = value
        return value

    def set(self, name: str, value: str) -> None:
        self.variables[name] = value
        if self.exports_all or name in self.inherited:
            self.exported.add(name)

    def path(self, text: str) -> Path:
        if UNKNOWN in text:
            raise UnreadableError("takes a path from a program's output")
        return Path(os.path.normpath(self.folder / text))

    def search_path(self) -> str:
        folders = (self.get("PATH") or "").split(os.pathsep)
        return os.pathsep.join(str(self.path(folder)) for folder in folders if UNKNOWN not in folder)
