"""A command while it is being spelled out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from probeid.launchers.words import program_name
from probeid_orchestrator.launch.paths import PathSorter, absolute
from probeid_orchestrator.text_files import read_env_file


@dataclass
class LocalCommand:
    """A command that is being rewritten so as not to depend on its working folder."""

    words: tuple[str, ...]
    env: dict[str, str]
    paths: PathSorter
    derived: dict[str, str] = field(default_factory=dict)  # Variables that stand in for the working folder.
    wrappers: list[Path] = field(default_factory=list)  # The shell scripts that led to it.

    @property
    def program(self) -> str:
        return program_name(self.words[0])

    @property
    def folder(self) -> Path:
        return self.paths.cwd

    def path(self, text: str) -> Path:
        return absolute(text, self.folder)

    def note(self, text: str) -> None:
        self.paths.notes.append(text)

    def read_env_files(self, files: Iterable[Path]) -> None:
        """A sandbox shows no such file. As variables, its credentials are kept secret and redacted."""
        found: dict[str, str] = {}
        for file in files:
            found |= read_env_file(file)
            self.note(f"The variables in {file} are now the launch's: the bank keeps all but credentials.")
        self.env = found | self.env
