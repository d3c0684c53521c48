"""Each bad server ends in a clear result, within bounded memory, and leaves no process."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

from probeid import limits
from probeid.errors import StartError
from probeid.model.calls import Call
from probeid_workers.hosts import sandboxed
from probeid_workers.protocol.stdio import StdioTransport
from tests.support.processes import eventually, processes_naming
from tests.support.serving import serving, text_of
from tests.support.toy import toy

PRELUDE = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
def say(data, stream=1):
    os.write(stream, data)
def reply(result, number=3):
    say(b'{"jsonrpc":"2.0","id":%d,"result":%s}\\n' % (number, result))
@tool
def pid():
    return os.getpid()
@tool
def misbehave():
"""
MEBIBYTES = limits.EXCHANGE_BYTES // limits.MIB + 2
NOTIFICATION = (
    """b'{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"%s"}}\\n' % (b"x" * 2**20)"""
)

# What the tool does, the status that it earns, and the reason that is given.
FAILURES = {
    "hangs": ("time.sleep(60)", "timeout", None),
    "trickles": ("for _ in range(6000): say(b' '); time.sleep(0.01)", "timeout", None),
    "floods stderr": ("for _ in range(10**6): say(b'x' * 2**16, 2)", "timeout", None),
    "exits": ("os._exit(3)", "crash", None),
    "exits in mid-answer": ("""say(b'{"jsonrpc":"2.0","id":3,'); os._exit(0)""", "crash", None),
    "closes stdout": ("os.close(1); time.sleep(60)", "crash", None),
    "exits, leaving a child": ("os._exit(0) if os.fork() else time.sleep(60)", "crash", None),
    "floods stdout": (
        f"for _ in range({MEBIBYTES}): say((b'x' * 1023 + b'\\n') * 1024)",
        "garbage",
        "no answer",
    ),
    "floods notifications": (f"for _ in range({MEBIBYTES}): say({NOTIFICATION})", "garbage", "no answer"),
    "endless line": (f"for _ in range({MEBIBYTES}): say(b'x' * 2**20)", "garbage", "message of over"),
    "nests without end": ("reply(b'[' * 10**5)", "garbage", "nested too deeply"),
    "nests too deeply": (
        """reply(b'{"a":' * 200 + b'1' + b'}' * 200); time.sleep(60)""",
        "garbage",
        "nested too deeply",
    ),
    "millions of values": ("""reply(b'{"a":[%s1]}' % (b'[],' * 2**21))""", "garbage", "values"),
    "wrong id": ("reply(b'{}', 99); time.sleep(60)", "timeout", None),
    "broken JSON": ("reply(b'{oops}'); time.sleep(60)", "timeout", None),
    "no result": ("reply(b'7'); time.sleep(60)", "garbage", "neither a result nor an error"),
}


# Only a message that is still arriving is held. Of a flood, nothing is.
MOST_BYTES = {
    "millions of values": 24 * limits.MIB,
    "endless line": 1.5 * limits.MESSAGE_BYTES,
    "floods notifications": 8 * limits.MIB,
}


def bad_server(folder, body, sandbox="none"):
    return serving(toy(folder, f"{PRELUDE}    {body}\n"), sandbox=sandbox)


def processes_in(folder):
    return set(processes_naming(f"{folder}/server/server.py"))


@pytest.mark.parametrize(
    ("name", "sandbox"),
    [
        # Bubblewrap holds the stream open, so there a server that closes it is one that hangs.
        *((name, "bwrap") for name in FAILURES if name != "closes stdout"),
        *((name, "none") for name in ("hangs", "closes stdout", "exits, leaving a child")),
    ],
)
def test_a_failure_is_an_observation_and_the_next_call_gets_a_new_process(tmp_path, name, sandbox):
    body, status, reason = FAILURES[name]
    with bad_server(tmp_path, body, sandbox) as server:
        assert server.call("pid", {}, 30).status == "ok"
        assert processes_in(tmp_path)
        tracemalloc.start()
        try:
            observation = server.call("misbehave", {}, 0.3 if status == "timeout" else 50)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert observation.status == status
        assert reason is None or reason in observation.output
        assert peak < MOST_BYTES.get(name, 4 * limits.MIB)
        eventually(lambda: not processes_in(tmp_path), "the server to end", seconds=20)
        assert server.call("pid", {}, 30).status == "ok"
    eventually(lambda: not processes_in(tmp_path), "the server to end", seconds=20)


def test_a_server_that_forks_and_fills_its_disk_is_stopped_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(sandboxed, "LIMITS", replace(sandboxed.LIMITS, processes=32, disk_bytes=limits.MIB))
    source = """pass
@tool
def fork():
    for _ in range(100):
        if not os.fork():
            os.setsid(); time.sleep(60); os._exit(0)
@tool
def fill():
    with open("large", "wb") as file:
        file.write(bytes(2 << 20))
"""
    with bad_server(tmp_path, source, "bwrap") as server:
        assert "temporarily unavailable" in text_of(server.call("fork", {}, 30))
        assert 16 < len(processes_in(tmp_path)) <= 32
        for _ in range(2):  # The same change is seen again only if the disk was put back.
            (filled,) = server.run([Call("fill", {})], "files", 30)
            assert "No space left" in text_of(filled)
            assert list(filled.files) == ["/data/large"]
    assert not processes_in(tmp_path)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("b'NaN'", {"$number": "NaN"}),
        ("b'-Infinity'", {"$number": "-Infinity"}),
        ("b'1e999'", {"$number": "Infinity"}),
        ("b'1' + b'0' * 30", 10**30),
        ("b'9' * 5000", {"$number": "9" * 5000}),
        (r"""b'"\\ud800"'""", {"$escaped": r'"\ud800"'}),
    ],
    ids=["NaN", "infinity", "overflow", "past 64 bits", "huge", "lone surrogate"],
)
def test_odd_values_are_kept_in_a_form_that_can_be_stored(tmp_path, sent, kept):
    with bad_server(tmp_path, f"""reply(b'{{"value":%s}}' % ({sent}), 2); time.sleep(60)""") as server:
        assert server.call("misbehave", {}, 30).output == {"value": kept}


def test_a_large_answer_is_kept_small(tmp_path):
    with bad_server(tmp_path, "return 'line\\n' * 10**6") as server:
        answer = server.call("misbehave", {}, 50)
    assert answer.status == "ok"
    assert len(str(answer.output)) < 3 * limits.EXCERPT_CHARACTERS


def test_banners_and_log_lines_are_passed_over(tmp_path):
    with bad_server(tmp_path, """say(b'Ready!\\n[info] \\xff\\n{"level":30}\\n'); return 'fine'""") as server:
        assert text_of(server.call("misbehave", {}, 30)) == "fine"


def test_a_server_that_stops_reading_cannot_block_a_write(tmp_path):
    with bad_server(tmp_path, "reply(b'{}', 2); time.sleep(60)") as server:
        server.call("misbehave", {}, 30)
        assert server.call("pid", {"padding": "x" * limits.MIB}, 0.3).status == "timeout"


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ("{'tools': [], 'nextCursor': 'again'}", "pages"),
        ("{'tools': [{'name': 'a'}] * 100, 'nextCursor': 'again'}", "over 2000 tools"),
        ("{'tools': [{'name': 'a', 'description': 'x' * 2**20}], 'nextCursor': 'again'}", "MiB"),
        ("{'tools': [{'name': 7}]}", "malformed list"),
        ("{'tools': None}", "malformed list"),
    ],
)
def test_a_list_without_end_or_form_fails_the_start(tmp_path, page, reason):
    command = toy(tmp_path, f"METHODS['tools/list'] = lambda params: {page}")
    with serving(command) as server, pytest.raises(StartError, match=reason):
        server.start()


def test_a_server_that_exits_at_once_is_shown_with_the_end_of_its_stderr(tmp_path):
    command = toy(tmp_path, "print('noise\\n' * 10**5, file=sys.stderr); sys.exit('No such database')")
    with serving(command) as server, pytest.raises(StartError, match="exited with code 1") as caught:
        server.start()
    assert caught.value.detail.endswith("No such database")
    assert len(caught.value.detail) <= limits.STDERR_TAIL_BYTES


def test_a_greeting_that_is_not_json_is_named(tmp_path, monkeypatch):
    def begin_after_the_line(transport, seconds):
        eventually(Path(tmp_path, "said").exists, "the server to write")
        begin(transport, 0.3)

    begin = StdioTransport.begin
    monkeypatch.setattr(StdioTransport, "begin", begin_after_the_line)
    source = f"""{PRELUDE}    pass\nreply(b'{{oops}}', 0); open("{tmp_path}/said", "w"); time.sleep(60)"""
    with serving(toy(tmp_path, source)) as server, pytest.raises(StartError, match="not valid JSON-RPC"):
        server.start()


def test_a_server_that_never_greets_fails_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "START_SECONDS", 0.3)
    command = toy(tmp_path, "import time; time.sleep(60)")
    with serving(command) as server, pytest.raises(StartError, match="did not answer in time"):
        server.start()
