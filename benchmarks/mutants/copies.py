"""Copies of an installed server with one change made."""

import py_compile
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path

from benchmarks.corpus import CorpusServer
from benchmarks.mutants.sites import Change
from benchmarks.wrappers.copies import Copy, copy_of


@contextmanager
def mutated(server: CorpusServer, change: Change | None) -> Iterator[list[str]]:
    """The command of a changed copy, to be run with `server.env`. None gives a control at such a path."""
    with copy_of(server) as copy:
        if change:
            _make(copy, change)
        yield command_of(copy)


@contextmanager
def applied(copy: Copy, change: Change) -> Iterator[None]:
    """For trying many changes at one path."""
    source = _make(copy, change)
    try:
        yield
    finally:
        _replace(copy.packages / change.file, source)


def command_of(copy: Copy) -> list[str]:
    return copy.launch[copy.launch.index("--") + 1 :]


def _make(copy: Copy, change: Change) -> bytes:
    """Returns what the file held."""
    path = copy.packages / change.file
    source = path.read_bytes()
    _replace(path, change.applied(source))
    return source


def _replace(path: Path, source: bytes) -> None:
    new = path.with_name(f"{path.name}.new")  # Writing through the hard link would change the original.
    new.write_bytes(source)
    shutil.copymode(path, new)
    new.replace(path)
    if path.suffix == ".py":
        # Bytecode is tied to a hash, as two changes may share their second and their size.
        Path(cache_from_source(str(path))).unlink(missing_ok=True)
        by_hash = py_compile.PycInvalidationMode.CHECKED_HASH
        with suppress(py_compile.PyCompileError):  # The server then fails to start.
            py_compile.compile(str(path), doraise=True, invalidation_mode=by_hash)
