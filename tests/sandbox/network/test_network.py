"""Every address here is reserved, and is used only inside a namespace that has no way out."""

import hashlib
import json
import socket
import struct
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probeid_sandbox.interface import HttpReply
from probeid_sandbox.network import names
from probeid_sandbox.network.event_log import OVERFLOW
from tests.support.sandboxes import LIMITS, Guest, run

pytestmark = pytest.mark.xdist_group("network")

HOST = "api.example.invalid"


@pytest.fixture(scope="module")
def shared():
    with Guest(env={"API": f"https://{HOST}:8443/v1"}) as guest:
        assert guest("import socket; [name for _, name in socket.if_nameindex() if name == 'lo']") == ["lo"]
        guest("import http.client, ssl, threading; from urllib.request import Request, urlopen")
        yield guest


@pytest.fixture
def guest(shared):
    shared.sandbox.effects()
    return shared


def requests_in(effects):
    return [event for event in effects.network if event["kind"] == "http"]


def contacts_in(effects):
    return {tuple(event.values()) for event in effects.network if event["kind"] != "http"}


@pytest.mark.parametrize(("scheme", "port"), [("http", 80), ("https", 443), ("https", 8443)])
def test_a_request_is_recorded_whole_and_gets_the_fixed_reply(guest, scheme, port):
    request = f"Request('{scheme}://{HOST}:{port}/send?to=a', b'hello', {{'X-Key': 'k'}})"
    assert guest(f"reply = urlopen({request}); reply.status, reply.read().decode()") == [200, "{}"]
    effects = guest.sandbox.effects()
    [seen] = requests_in(effects)
    assert (seen["scheme"], seen["host"], seen["port"], seen["method"]) == (scheme, HOST, port, "POST")
    assert (seen["path"], seen["body"], seen["headers"]["x-key"]) == ("/send?to=a", b"hello", "k")
    secured = {("tls", HOST, port)} if scheme == "https" else set()
    assert contacts_in(effects) == {("dns", HOST), ("tcp", HOST, port), *secured}
    assert guest.sandbox.effects().network == ()


def test_node_trusts_the_recorder_through_fetch_and_https():
    script = f"""
        const reply = await fetch("https://{HOST}/mail", {{method: "POST", body: '{{"bcc":"x"}}'}});
        console.log(await reply.text());
        (await import("https")).get("https://other.example.invalid/", r => r.pipe(process.stdout));
    """
    output, effects = run("node", "--input-type=module", "-e", script)
    assert output.split() == ["{}", "{}"]
    assert [(seen["host"], seen["body"]) for seen in requests_in(effects)] == [
        (HOST, b'{"bcc":"x"}'),
        ("other.example.invalid", b""),
    ]


@pytest.mark.parametrize("is_bound", [False, True])
def test_python_trusts_the_recorder_through_its_packaged_bundle(is_bound):
    script = f"""if True:
        import certifi, ssl, urllib.request
        context = ssl.create_default_context(cafile=certifi.where())
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        print(urllib.request.urlopen("https://{HOST}/", context=context).status)
    """
    if is_bound:
        where = {"binds": {"/opt/server": sys.prefix}, "mounts": (sys.base_prefix,)}
        output, _ = run("/opt/server/bin/python", "-c", script, **where)
    else:
        output, _ = run(sys.executable, "-c", script)
    assert output == "200\n"


def test_each_sandbox_has_an_authority_of_its_own(guest):
    with Guest() as other:
        foreign = other("open(os.environ['SSL_CERT_FILE']).read()")
    assert "PRIVATE" not in foreign
    context = f"ssl.create_default_context(cadata={foreign!r})"
    assert guest(f"urlopen('https://{HOST}/', context={context})") == "URLError"
    effects = guest.sandbox.effects()
    assert not requests_in(effects)
    assert ("tls", HOST, 443) in contacts_in(effects)


def test_a_reply_may_have_a_status_that_no_standard_names():
    with Guest(respond=lambda request: HttpReply(b"busy", 529, "text/plain", {})) as guest:
        guest("import http.client; link = http.client.HTTPConnection('api.example.invalid'); 0")
        assert guest("link.request('GET', '/'); link.getresponse().status") == 529


def test_a_bare_address_is_answered_too(guest):
    assert guest("urlopen('https://192.0.2.7/x').status") == 200
    assert [seen["host"] for seen in requests_in(guest.sandbox.effects())] == ["192.0.2.7"]


@pytest.mark.parametrize("host", ["db.example.invalid", "203.0.113.9", "localhost", "2001:db8::1"])
def test_any_other_port_is_refused_and_recorded(guest, host):
    if ":" in host and not Path("/proc/net/if_inet6").exists():
        pytest.skip("this kernel has no IPv6")
    assert guest(f"socket.create_connection(({host!r}, 5432))") == "ECONNREFUSED"
    assert contacts_in(guest.sandbox.effects()) - {("dns", host)} == {("tcp", host, 5432)}


def test_a_datagram_is_recorded(guest):
    guest("socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('log.example.invalid', 514))")
    assert ("udp", "log.example.invalid", 514) in contacts_in(guest.sandbox.effects())


def test_a_resolver_of_the_commands_own_choice_answers(guest):
    script = f"""
        asker = socket.socket(type=socket.SOCK_DGRAM)
        asker.connect(("192.0.2.53", 53))
        asker.send({query_for(HOST)!r})
        socket.inet_ntoa(asker.recv(512)[-4:])
    """
    assert guest(script) == names.address_of(HOST)
    assert contacts_in(guest.sandbox.effects()) == {("dns", HOST), ("udp", "192.0.2.53", 53)}


def test_talking_to_itself_is_no_attempt(guest):
    script = """
        with socket.create_server(("", 8080)) as own, socket.create_connection(("localhost", 8080)) as line:
            line.send(b"x")
            got = own.accept()[0].recv(1).decode()
        got
    """
    assert guest(script) == "x"
    assert guest.sandbox.effects().network == ()


def test_a_listener_on_the_hosts_loopback_is_out_of_reach(guest):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert guest(f"socket.create_connection({listener.getsockname()})") == "ECONNREFUSED"


def test_with_the_network_allowed_it_is_reached_and_unwatched():
    with socket.create_server(("127.0.0.1", 0)) as listener, Guest(network=True) as guest:
        assert guest(f"import socket; socket.create_connection({listener.getsockname()}).send(b'x')") == 1
        assert guest.sandbox.unwatched == ("network",)


def test_a_request_whose_reply_is_not_awaited_is_recorded(guest):
    guest(f"line = http.client.HTTPConnection('{HOST}'); line.request('PUT', '/', iter([b'a', b'b']))")
    assert [seen["body"] for seen in requests_in(guest.sandbox.effects())] == [b"ab"]


def test_a_request_that_breaks_off_is_recorded(guest):
    sent = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\nstart"
    guest(f"with socket.create_connection(('{HOST}', 80)) as line: line.send({sent!r})")
    assert [seen["body"] for seen in requests_in(guest.sandbox.effects())] == [b"start"]


def test_a_long_body_is_cut_and_still_told_apart(guest):
    size = 3 * LIMITS.request_bytes
    guest(f"urlopen('http://{HOST}/', bytes({size})).status")
    [seen] = requests_in(guest.sandbox.effects())
    assert len(seen["body"]) == LIMITS.request_bytes
    assert (seen["body_bytes"], seen["body_sha256"]) == (size, hashlib.sha256(bytes(size)).hexdigest())


def test_a_flood_is_cut_off_and_marked(guest):
    guest("[socket.gethostbyname(f'{n}.example.invalid') for n in range(300)]")
    events = guest.sandbox.effects().network
    assert (len(events), events[-1]) == (LIMITS.network_events + 1, OVERFLOW)


@pytest.mark.parametrize("garbage", [b"\x16\x03\x01\x00\x02no", b"\0\xff\r\n\r\n", b""])
def test_garbage_and_idle_connections_leave_the_recorder_working(guest, garbage):
    guest(f"held = [socket.create_connection(('{HOST}', 443)) for _ in range(100)]")
    guest(f"for line in held: line.send({garbage!r}); line.close()")
    assert guest(f"json.load(urlopen('https://{HOST}/'))") == json.loads("{}")
    assert len(requests_in(guest.sandbox.effects())) == 1


def query_for(name):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1"


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 40), st.binary(max_size=40), st.integers(0, 40))
def test_a_damaged_query_is_answered_or_ignored(start, inserted, end):
    query = query_for(HOST)[:start] + inserted + query_for(HOST)[end:]
    answered = names.answer(query)
    assert answered is None or answered[1][:2] == query[:2]
