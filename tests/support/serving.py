"""Brings a server under observation, for tests of the client."""

import time
from pathlib import Path

from probeid.bank import fixture
from probeid.model.launch import Launch, Target
from probeid_workers.server import ObservedServer

NO_FILES = fixture.pack({})


def target_of(command=(), *, sandbox="none", generation=None, **launch):
    launch = Launch(command=tuple(command), **launch)
    return Target("subject", launch, fixture.digest(NO_FILES), None if launch.url else sandbox, generation)


def serving(command=(), *, secrets=None, **settings):
    return ObservedServer(target_of(command, **settings), NO_FILES, secrets or {})


def text_of(observation):
    """The first text block of an answer, parsed if it is JSON."""
    text = observation.output["content"][0]["text"]
    return text["$json"] if isinstance(text, dict) and "$json" in text else text


def has_ended(pid, seconds=10):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.02)
    return False
