"""A server that keeps its data in Redis, from admission to verification."""

import pytest
from msgspec.structs import replace

from probeid.bank import fixture
from probeid.errors import CouldNotRunError
from probeid.model.launch import Launch, Target
from probeid.model.upstream import Upstream
from probeid_orchestrator import api
from probeid_sandbox.backends.bubblewrap.databases import programs
from probeid_workers.hosts.databases import choose_databases
from probeid_workers.server import ObservedServer
from tests.support.admitted import Admitted, refused

pytestmark = pytest.mark.xdist_group("database servers")

URL = "redis://:made-up-password@cache.example.invalid:7000"
SOURCE = r"""
import random, socket
link = None

def ask(*words):
    global link
    if link is None or random.random() < 0.2:  # As a pool would.
        link = socket.create_connection(("cache.example.invalid", 7000))
        link.sendall(b"AUTH made-up-password\r\n")
        link.recv(99)
    parts = [word.encode(errors="replace") for word in words]
    link.sendall(b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(one), one) for one in parts))
    return link.recv(1 << 20).decode(errors="replace")

@tool
def get(key: str):
    return ask("GET", key)

@tool
def append(key: str, text: str):
    ask("APPEND", key, text + "!" * (CHANGE == "write"))
    return "Done"
"""
TARGET = Target("toy", Launch(command=("true", "${secret:URL}")), fixture.digest(fixture.pack({})))


class AdmittedWithRedis(Admitted):
    def _server(self, change):
        return api.Server([*super()._server(change).command, URL])


@pytest.fixture(scope="module")
def admitted(tmp_path_factory):
    return AdmittedWithRedis(tmp_path_factory.mktemp("redis"), SOURCE, probes=16)


def test_it_is_accepted_though_its_connections_come_and_go(admitted):
    assert admitted.recording.upstream.databases == ("redis",)
    steps = [step for entry in admitted.recording.entries for step in entry.steps]
    assert not any(step.masks or step.expected.network for step in steps)
    assert "made-up-password" not in repr(admitted.recording)
    assert admitted.verify().verdict == "accepted"


def test_a_change_to_what_it_writes_is_refused(admitted):
    assert "append" in refused(admitted.verify("write"))


def test_a_missing_program_is_named_at_admission_and_at_verification(monkeypatch):
    monkeypatch.setitem(programs._SERVERS, "redis", {"absent-server": ("absent-cli",)})
    kinds, (hint,) = choose_databases(TARGET, {"URL": URL})
    assert (kinds, "apt install redis-server" in hint) == ((), True)
    target = replace(TARGET, upstream=Upstream(databases=("redis",)))
    with pytest.raises(CouldNotRunError, match="apt install redis-server") as raised:
        ObservedServer(target, fixture.pack({}), {"URL": URL}).start()
    assert type(raised.value) is CouldNotRunError


def test_the_hint_says_that_other_sandboxes_have_none():
    kinds, (hint,) = choose_databases(replace(TARGET, sandbox="none"), {"URL": URL})
    assert (kinds, "only under bubblewrap" in hint) == ((), True)
