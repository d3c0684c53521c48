"""A corpus server in the sandbox, with the fixture that an admission would give it."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchmarks.corpus import CorpusServer
from benchmarks.corpus.fixtures import write_fixture
from probeid.bank import fixture
from probeid.model.launch import Target
from probeid_orchestrator.launch.build import build_launch
from probeid_orchestrator.operations.admit import fixture_archive
from probeid_workers.server import ObservedServer


def target_of(server: CorpusServer, command: Sequence[str]) -> Target:
    launch = build_launch(command, env=server.env).launch
    return Target(server.name, launch, fixture.digest(_archive(server.name)))


def observed(server: CorpusServer, command: Sequence[str]) -> ObservedServer:
    return ObservedServer(target_of(server, command), _archive(server.name), {})


@cache
def _archive(name: str) -> bytes:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_fixture(name, folder)
        return fixture_archive(folder if any(folder.iterdir()) else None, ())
