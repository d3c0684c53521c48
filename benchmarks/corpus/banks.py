"""Banks of the corpus servers, admitted once at default settings and shared by the benchmarks."""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpus import BRANCHY, SERVERS, CorpusServer
from benchmarks.corpus.fixtures import write_fixture
from benchmarks.processor_time import processor_time
from probeid.bank.model import Bank
from probeid_orchestrator.store import Home, Store

RESULTS = Path(__file__).parents[2] / ".cache" / "results"
FOLDER = RESULTS / "corpus-banks"
STORE = FOLDER / "store"
HOME = FOLDER / "home"
ENV = {"PROBEID_STORE": str(STORE), "PROBEID_HOME": str(HOME)}


@dataclass(frozen=True)
class Admitted:
    name: str  # Of the bank in `STORE`.
    server: CorpusServer
    seconds: float
    cpu_seconds: float
    load: float  # The machine's load average as the admission ended.

    def bank(self) -> Bank:
        return Store(STORE, Home(HOME)).load(self.name).bank


def probeid(*words: str, env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Runs the command on the shared store."""
    command = [sys.executable, "-m", "probeid_orchestrator", *words]
    env = os.environ | ENV | (env or {})
    return subprocess.run(
        command, cwd=FOLDER, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def launch(server: CorpusServer, wrapper: Sequence[str] = ()) -> list[str]:
    """The last words of an `admit` or `verify` command."""
    return [*(f"--env={key}={value}" for key, value in server.env.items()), "--", *wrapper, *server.command()]


def admitted(
    name: str, server: CorpusServer | None = None, *, again: bool = False, options: Sequence[str] = ()
) -> Admitted:
    """Admits the server only if its bank is absent, or `again` is set. `server` defaults to the corpus's."""
    server = server or (SERVERS | BRANCHY)[name]
    timing = FOLDER / "timings" / f"{name}.json"
    timing.parent.mkdir(parents=True, exist_ok=True)
    with timing.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if again or not timing.exists():
            timing.write_text(json.dumps(_admit(name, server, options)))
        return Admitted(name, server, *json.loads(timing.read_text()))


def _admit(name: str, server: CorpusServer, options: Sequence[str]) -> tuple[float, float, float]:
    fixture = FOLDER / "fixtures" / name
    write_fixture(server.name, fixture)
    data = [f"--fixture={fixture}"] if any(fixture.iterdir()) else []
    Store(STORE, Home(HOME)).path(name).unlink(missing_ok=True)  # `--replace` would time a verification too.
    words = ["admit", name, *data, *options, *launch(server)]
    began = time.monotonic()
    with processor_time() as used:
        done = probeid(*words)
    if done.returncode:
        raise RuntimeError(f"{name} was not admitted:\n{done.stdout}{done.stderr}")
    return round(time.monotonic() - began, 1), round(sum(used.values()), 1), os.getloadavg()[0]
