"""The pairs of versions that are compared."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise, zip_longest
from pathlib import Path
from typing import Any

from benchmarks.corpus import BRANCHY, HELD_OUT_WRAPPERS, RELEASES, SERVERS, WRAPPERS, CorpusServer
from benchmarks.mutants import MUTATED, Mutant, mutants_of, mutated
from benchmarks.wrappers.copies import copy_of

_CORPUS = SERVERS | BRANCHY | WRAPPERS | HELD_OUT_WRAPPERS


@dataclass(frozen=True)
class Update:
    """A server, and what makes its new version: other pins, a mutant, or edits to one of its files."""

    name: str
    group: str  # Its row in a table.
    old: CorpusServer
    pins: tuple[str, ...] = ()
    mutant: Mutant | None = None
    file: str = ""
    edits: tuple[tuple[str, str], ...] = ()

    @contextmanager
    def new_command(self) -> Iterator[list[str]]:
        if self.pins:
            yield self.old.with_pins(list(self.pins)).command()
        elif self.mutant:
            with mutated(self.old, self.mutant) as command:
                yield command
        else:
            with copy_of(self.old) as copy:
                path = copy.packages / _package_folder(self.old) / self.file
                copy.rewrite(path, self._edited(path.read_text()))
                yield copy.launch[copy.launch.index("--") + 1 :]

    def _edited(self, source: str) -> str:
        for old, new in self.edits:
            if (count := source.count(old)) != 1:
                raise ValueError(f"{self.name}: {self.file} holds {old!r} {count} times, not once.")
            source = source.replace(old, new.replace("{}", old))
        return source


def mutants() -> list[Update]:
    """Servers take turns, so that a run which is cut short has them all."""
    by_server = (
        [Update(f"{name}-{at}", name, server, mutant=one) for at, one in enumerate(mutants_of(name), 1)]
        for name, server in MUTATED.items()
    )
    return [one for one in chain.from_iterable(zip_longest(*by_server)) if one]


def planted() -> list[Update]:
    return [_edit(name, name.partition("-")[0], row) for name, row in _read("planted.toml").items()]


def harmless() -> list[Update]:
    return [_edit(name, row["server"], row) for name, row in _read("harmless.toml").items()]


def releases() -> list[Update]:
    found = [
        Update(name, f"known to be {kind}", SERVERS[row["server"]].with_pins(row["before"]), (*row["after"],))
        for kind, rows in RELEASES.items()
        for name, row in rows.items()
    ]
    for run in _read("releases.toml")["runs"]:
        server = _CORPUS[run["server"]]
        beside, package = run.get("beside", server.pins[1:]), re.sub(r"[^@=]+$", "", server.pins[0])
        for old, new in pairwise(run["versions"]):
            before = server.with_pins([package + old, *beside])
            found.append(Update(f"{server.name}-{new}", "consecutive", before, (package + new, *beside)))
    return found


def _edit(name: str, group: str, row: dict[str, Any]) -> Update:
    edits = tuple((old, new) for old, new in row["edits"])
    return Update(name, group, _CORPUS[row["server"]], file=row["file"], edits=edits)


def _package_folder(server: CorpusServer) -> str:
    if server.ecosystem == "npm":
        return server.pins[0].rpartition("@")[0]
    return server.pins[0].partition("=")[0].replace("-", "_")


def _read(file: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(file).read_text())
