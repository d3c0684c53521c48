"""Podman runs for real. Every address is used only inside a namespace that has no way out."""

import os
import shutil
import socket
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

import pytest

from probeid_sandbox.backends.containers import network_container
from probeid_sandbox.hooks import Hook, with_hooks
from probeid_sandbox.interface import HttpReply, SandboxError
from probeid_sandbox.network.names import PUBLIC_RANGE
from tests.support.images import ENGINE, local_image
from tests.support.processes import eventually
from tests.support.sandboxes import MIB, Guest, read, run, spec_of
from tests.support.updates import compared

pytestmark = [
    pytest.mark.xdist_group("containers"),
    pytest.mark.skipif(not shutil.which(ENGINE), reason="Podman is not installed"),
]

HOST = "api.example.invalid"
LARGE = bytes(range(256)) * (4 * MIB // 256)
IMPORTS = "import hashlib, http.client, socket; from urllib.request import urlopen"


def respond(request):
    body = LARGE if request["path"] == "/large" else f"reply to {request['path']}".encode()
    return HttpReply(body, 201, "text/plain", {"route": 7})


SETTINGS = {"respond": respond, "env": {"API": f"https://{HOST}:8443/v1"}}


def engine(*words):
    return subprocess.run([ENGINE, *words], capture_output=True, text=True, check=True).stdout.split()


def exists(container):
    return container in engine("ps", "--all", "--format={{.Names}}")


@pytest.fixture(scope="module")
def shared():
    with Guest(ENGINE, **SETTINGS) as guest:
        assert guest(f"{IMPORTS}; [name for _, name in socket.if_nameindex()]") == ["lo"]
        yield guest


@pytest.fixture
def guest(shared):
    shared.sandbox.effects()
    return shared


def test_answers_and_events_equal_bubblewraps(guest):
    steps = [
        f"socket.gethostbyname('{HOST}')",
        f"reply = urlopen('http://{HOST}/a', b'hello'); reply.status, reply.read().decode()",
        f"urlopen('https://{HOST}/b').read().decode()",
        f"urlopen('https://{HOST}:8443/c').read().decode()",
        f"hashlib.sha256(urlopen('https://{HOST}/large', bytes({3 * MIB})).read()).hexdigest()",
        f"line = http.client.HTTPConnection('{HOST}'); line.request('PUT', '/unawaited', b'a')",
        "socket.create_connection(('db.example.invalid', 5432))",
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('log.example.invalid', 514))",
        "socket.gethostname(), socket.gethostbyname('localhost')",
    ]
    with Guest("bwrap", **SETTINGS) as other:
        other(IMPORTS)
        expected, seen = ([(one(step), one.sandbox.effects()) for step in steps] for one in (other, guest))
    assert seen == expected
    assert ip_address(seen[0][0]) in PUBLIC_RANGE
    assert [answer for answer, _ in seen[1:4]] == [[201, "reply to /a"], "reply to /b", "reply to /c"]
    assert [effects.network[-1]["route"] for _, effects in seen[1:6]] == [7] * 5
    assert guest.sandbox.unwatched == ()


def test_the_command_gains_no_capability_and_no_way_out(guest):
    assert guest("'CapBnd:\\t0000000000000000' in open('/proc/self/status').read()")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert guest(f"socket.create_connection({listener.getsockname()})") == "ECONNREFUSED"


def test_clients_that_idle_or_never_read_stall_no_other(guest):
    guest(f"unread = http.client.HTTPConnection('{HOST}'); unread.request('GET', '/large')")
    guest(f"held = [socket.create_connection(('{HOST}', 443)) for _ in range(100)]")
    guest("for line in held: line.send(b'\\x16no'); line.close()")
    assert guest(f"urlopen('https://{HOST}/last').status") == 201
    paths = {event.get("path") for event in guest.sandbox.effects().network}
    assert paths == {None, "/large", "/last"}
    guest("unread.close()")


def test_restarts_share_one_recorder_and_its_loss_is_an_error():
    with Guest(ENGINE, **SETTINGS) as guest:
        namespace, name = guest("os.readlink('/proc/self/ns/net')"), guest.sandbox._network.name
        guest.sandbox.wipe()
        guest.restart()
        assert guest("os.readlink('/proc/self/ns/net')") == namespace
        assert guest(f"{IMPORTS}; urlopen('http://{HOST}/').status") == 201
        engine("kill", name)
        with pytest.raises(SandboxError, match="records the network has stopped"):
            guest.sandbox.effects()
    assert not exists(name)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_an_image_without_python_is_answered_and_keeps_its_node_options():
    script = f'echo "$NODE_OPTIONS"; curl -sS http://{HOST}/a https://{HOST}/b'
    with local_image(["sh", "curl"], changes=["ENV NODE_OPTIONS=--own"]) as image:
        output, effects = run("-c", script, backend=ENGINE, image=image, entrypoint="sh", respond=respond)
    assert output == "--use-openssl-ca --own\nreply to /areply to /b"
    assert effects == run("sh", "-c", script, respond=respond)[1]


def test_an_image_keeps_its_own_search_paths_behind_a_hook():
    hooked = with_hooks(spec_of("true"), [Hook("reads", print)])
    settings = {"env": hooked.env, "binds": hooked.binds, "entrypoint": "sh", "respond": respond}
    with local_image(["sh"], changes=["ENV NODE_OPTIONS=--own", "ENV PYTHONPATH=/app"]) as image:
        output, _ = run("-c", 'echo "$PYTHONPATH $NODE_OPTIONS"', backend=ENGINE, image=image, **settings)
    assert output == "/opt/hooks:/app --use-openssl-ca --require=/opt/hooks/reads.cjs --own\n"


def test_an_update_is_not_accepted_while_its_requests_are_unwatched(tmp_path, monkeypatch):
    monkeypatch.setattr(network_container, "_CAPABILITIES", ("NET_RAW",))
    old = "@tool\ndef double(number: int):\n    return number * 2\n"
    server = compared(
        tmp_path, old, old.replace("return", "assert True\n    return"), sandbox=ENGINE, budget=8
    )
    assert server.verdict == "inconclusive"
    assert "requests unseen" in server.reason


def test_an_agent_that_cannot_run_leaves_the_network_blocked_and_unwatched(monkeypatch):
    monkeypatch.setattr(network_container, "_CAPABILITIES", ("NET_RAW",))
    assert "cannot set up its network" in network_container.obstacle_to_recording(ENGINE)
    with Guest(ENGINE, **SETTINGS) as guest:
        assert guest.sandbox.unwatched == ("network",)
        assert guest("import socket; socket.create_connection(('192.0.2.7', 80))") == "ENETUNREACH"


def test_neither_container_outlives_a_killed_owner(tmp_path):
    script = """if True:
        from probeid_sandbox.interface import HttpReply
        from tests.support.sandboxes import Guest
        from tests.support.images import ENGINE
        guest = Guest(ENGINE, respond=lambda _: HttpReply())
        guest("0")
        print(guest.sandbox._network.name, guest.sandbox._container.name, flush=True)
        input()
    """
    settings = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[3]}
    with subprocess.Popen(
        [sys.executable, "-c", script], env={**os.environ, "TMPDIR": str(tmp_path)}, **settings
    ) as owner:
        names = read(owner.stdout.fileno(), until=b"\n").decode().split()
        assert list(map(exists, names)) == [True, True]
        owner.kill()
    eventually(lambda: not list(tmp_path.glob("probeid-*")))
    assert not any(map(exists, names))
