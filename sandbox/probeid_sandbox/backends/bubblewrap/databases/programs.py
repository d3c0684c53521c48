"""Finds the installed database programs."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from probeid_sandbox.discovery.host_files import is_system
from probeid_sandbox.interface import DatabaseError

# Each server, with the programs that must come with it, its client first.
_SERVERS: dict[str, dict[str, tuple[str, ...]]] = {
    "postgres": {"postgres": ("psql", "initdb", "pg_dump")},
    "mysql": {
        "mariadbd": ("mariadb", "mariadb-dump", "mariadb-install-db"),
        "mysqld": ("mysql", "mysqldump"),
    },
    "redis": {"redis-server": ("redis-cli",), "valkey-server": ("valkey-cli",)},
}
_PACKAGES = {"postgres": "postgresql", "mysql": "mariadb-server", "redis": "redis-server"}
KINDS = tuple(_SERVERS)


@dataclass(frozen=True)
class Program:
    """An installed database server."""

    path: Path
    client: str

    @property
    def search_path(self) -> str:
        return f"{self.path.parent}:{self.path.parent.parent / 'bin'}:/usr/bin:/bin"

    @property
    def folders(self) -> list[str]:
        """What it needs beside the system's folders."""
        folders = (self.path.parent.parent / name for name in ("bin", "sbin", "lib", "share"))
        return [str(folder) for folder in folders if folder.is_dir() and not is_system(folder)]


def find_program(kind: str) -> Program:
    """Raises `DatabaseError` with what to install."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), key=lambda path: (len(path), path))
    for folder in (*os.get_exec_path(), "/usr/sbin", *reversed(debian)):
        for name, others in _SERVERS[kind].items():
            if found := shutil.which(name, path=folder):
                program = Program(Path(found).resolve().with_name(name), client=others[0])
                if all(shutil.which(other, path=program.search_path) for other in (name, *others)):
                    return program
    raise DatabaseError(
        f"{' or '.join(_SERVERS[kind])} is not installed: run `sudo apt install {_PACKAGES[kind]}`, "
        "or put conda-forge's build on PATH."
    )
