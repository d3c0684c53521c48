"""The client against servers made with the `mcp` SDK, and against the ways in which real ones negotiate."""

import sys
from pathlib import Path

import pytest

from probeid import limits
from probeid.errors import StartError
from probeid.model.launch import Client
from probeid_workers.hosts.interface import Controls
from probeid_workers.protocol.inputs import Inputs
from probeid_workers.protocol.versions import other_versions
from probeid_workers.server import ObservedServer
from tests.support.serving import NO_FILES, serving, target_of, text_of
from tests.support.toy import toy

SDK_SERVER = [sys.executable, str(Path(__file__).parents[2] / "support" / "sdk_server.py")]
CALLS = [
    ("add", {"a": 2, "b": 3}),
    ("divide", {"a": 1, "b": 0}),
    ("count", {"to": 3}),
    ("add", {"a": "two"}),
    ("missing", {}),
]

STATELESS_ONLY = """
del METHODS["initialize"]
METHODS["server/discover"] = lambda params: {"supportedVersions": ["2026-07-28"], "instructions": "Hello."}
"""


def test_both_generations_give_the_same_listing_and_answers():
    seen = {}
    for generation in ("handshake", "stateless"):
        with serving(SDK_SERVER, generation=generation) as server:
            listing, _ = server.start()
            answers = [server.call(tool, arguments, 30) for tool, arguments in CALLS]
        assert listing.generation == generation
        assert (listing.instructions, listing.server_info["name"]) == ("Add before you divide.", "sample")
        seen[generation] = listing.tools, answers
    assert seen["handshake"] == seen["stateless"]
    tools, answers = seen["stateless"]
    assert list(tools) == ["add", "divide", "count", "locate"]
    assert answers[0].output["structuredContent"] == {"result": 5}
    assert [answer.status for answer in answers[:4]] == ["ok", "error", "ok", "error"]
    assert answers[4].status in ("error", "rejected")


@pytest.mark.parametrize("generation", ["handshake", "stateless"])
def test_every_page_of_tools_is_read(generation):
    with serving(SDK_SERVER, generation=generation, env={"PAGED": "1"}) as server:
        listing, _ = server.start()
        assert list(listing.tools) == [f"tool{n}" for n in range(7)]
        assert text_of(server.call("tool6", {}, 30)) == "tool6"


def test_a_server_without_a_handshake_is_discovered(tmp_path):
    source = STATELESS_ONLY + "METHODS['tools/call'] = lambda params: {'content': [], 'saw': params['_meta']}"
    with serving(toy(tmp_path, source)) as server:
        listing, _ = server.start()
        saw = server.call("any", {}, 30).output["saw"]
    assert (listing.generation, listing.instructions) == ("stateless", "Hello.")
    assert saw["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"
    assert "probeid" not in str(saw).lower()


def test_an_old_server_is_never_sent_a_discovery(tmp_path):
    with serving(toy(tmp_path, "METHODS['server/discover'] = lambda params: sys.exit(1)")) as server:
        assert server.start()[0].generation == "handshake"


def test_a_server_of_neither_generation_is_named_with_its_words(tmp_path):
    with serving(toy(tmp_path, "del METHODS['initialize']")) as server, pytest.raises(StartError) as caught:
        server.start()
    assert "rejected initialize ('Method not found')" in str(caught.value)


def test_a_routine_question_is_answered_and_any_other_is_the_result(tmp_path):
    source = f"""{STATELESS_ONLY}
def ask(params):
    if "inputResponses" in params:
        return {{"content": [], "got": [params["inputResponses"], params["requestState"]]}}
    question = {{"q": {{"method": params["name"]}}}}
    return {{"resultType": "input_required", "inputRequests": question, "requestState": "sealed"}}
METHODS["tools/call"] = ask
"""
    with serving(toy(tmp_path, source)) as server:
        assert server.call("roots/list", {}, 30).output["got"] == [{"q": {"roots": []}}, "sealed"]
        assert server.call("elicitation/create", {}, 30).output == {
            "inputRequests": {"q": {"method": "elicitation/create"}},
            "resultType": "input_required",
        }
    target = target_of(toy(tmp_path, source))
    with ObservedServer(
        target, NO_FILES, {}, Controls(inputs=Inputs(is_offered=True, shows_roots=True))
    ) as server:
        assert server.call("roots/list", {}, 30).output["resultType"] == "input_required"


def test_what_a_server_asks_of_the_client_is_part_of_its_answer(tmp_path):
    source = """
    @tool
    def ask():
        request = {"jsonrpc": "2.0", "id": "s1", "method": "sampling/createMessage", "params": {}}
        print(json.dumps(request), flush=True)
        return json.loads(sys.stdin.readline())["error"]["code"]
    """
    with serving(toy(tmp_path, source)) as server:
        answer = server.call("ask", {}, 30)
    assert text_of(answer) == -32601
    assert answer.output["$requests"] == [{"method": "sampling/createMessage", "params": {}}]


def test_a_second_definition_of_one_name_is_kept(tmp_path):
    source = "METHODS['tools/list'] = lambda params: {'tools': [{'name': 'a'}, {'name': 'a', 'title': 'x'}]}"
    with serving(toy(tmp_path, source)) as server:
        assert server.start()[0].tools == {"a": {"name": "a", "$duplicates": [{"name": "a", "title": "x"}]}}


@pytest.mark.parametrize(
    ("error", "offers"),
    [
        ({"code": -32602, "data": {"supported": ["2025-03-26"]}}, ["2025-03-26", "2025-06-18", "2024-11-05"]),
        ({"message": "Got 2025-11-25, need 2024-11-05"}, ["2024-11-05", "2025-06-18", "2025-03-26"]),
        ({"message": "Unsupported version 2025-11-25"}, ["2025-06-18", "2025-03-26", "2024-11-05"]),
        ({"code": -32022, "data": {"supported": ["2026-07-28"]}}, []),
        ({"code": -32601}, []),
    ],
)
def test_what_is_offered_after_a_rejected_version(error, offers):
    assert other_versions("2025-11-25", error) == offers


def test_a_server_that_answers_discovery_with_nothing_and_ignores_id_0_is_greeted(tmp_path):
    source = """
    METHODS["server/discover"] = lambda params: {}
    sys.stdin = (line for line in sys.stdin if json.loads(line).get("id"))
    """
    target = target_of(toy(tmp_path, source)).as_client(Client(discovers=True))
    with ObservedServer(target, NO_FILES, {}) as server:
        assert server.start()[0].generation == "handshake"


def test_a_complaint_about_our_reply_is_not_the_answer_to_the_call(tmp_path):
    source = """
    @tool
    def ask():
        print(json.dumps({"jsonrpc": "2.0", "id": "s1", "method": "ping"}), flush=True)
        sys.stdin.readline()
        print(json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": -32600}}), flush=True)
        return "done"
    """
    with serving(toy(tmp_path, source)) as server:
        assert text_of(server.call("ask", {}, 30)) == "done"


@pytest.mark.parametrize("taken", ["2025-03-26", "2026-07-28"])
def test_a_server_that_exits_on_a_version_is_started_again_for_the_next(tmp_path, taken):
    source = f"""
    METHODS["server/discover"] = lambda params: {{"supportedVersions": ["2026-07-28"]}}
    def lines(stream):
        for line in stream:
            print(line, end="", file=open({str(tmp_path / "seen")!r}, "a"), flush=True)
            if "protocolVersion" in line and {taken!r} not in line:
                sys.exit(1)
            yield line
    sys.stdin = lines(sys.stdin)
    """
    with serving(toy(tmp_path, source)) as server:
        server.start()
        assert server.start_again()[1].status == "ok"
    assert (tmp_path / "seen").read_text().count("2025-11-25") == 1


def test_a_server_that_exits_without_reading_is_started_once(tmp_path):
    source = f"open({str(tmp_path / 'starts')!r}, 'a').write('x'); sys.exit(1)"
    with serving(toy(tmp_path, source)) as server, pytest.raises(StartError):
        server.start()
    assert (tmp_path / "starts").read_text() == "x"


def test_a_late_tool_that_never_came_is_not_waited_for_again(tmp_path, monkeypatch):
    source = """
listings = []
METHODS["tools/list"] = lambda params: listings.append(params) or {"tools": [*DEFINITIONS.values()]}

@tool
def count():
    return f"listed {len(listings)}"
"""
    monkeypatch.setattr(limits, "ADMITTED_LATE_TOOL_SECONDS", 2.0)
    target = target_of(toy(tmp_path, source)).as_client(Client(late_tools=("gone",)))
    with ObservedServer(target, NO_FILES, {}) as server:
        assert text_of(server.call("count", {}, 5)) != "listed 1"
        server.start()
        assert text_of(server.call("count", {}, 5)) == "listed 1"


def test_a_late_tool_that_a_second_start_lacks_is_awaited_on_a_wiped_disk(tmp_path, monkeypatch):
    source = """
import os
listings, mark = [], os.path.expanduser("~/configured")
is_configured = os.path.exists(mark)
open(mark, "w").close()

@tool
def configure():
    return "done"

def list_tools(params):
    listings.append(params)
    return {"tools": [] if is_configured or len(listings) == 1 else [*DEFINITIONS.values()]}

METHODS["tools/list"] = list_tools
"""
    monkeypatch.setattr(limits, "ADMITTED_LATE_TOOL_SECONDS", 2.0)
    target = target_of(toy(tmp_path, source)).as_client(Client(late_tools=("configure",)))
    with ObservedServer(target, NO_FILES, {}) as server:
        listed = [[*start()[0].tools] for start in (server.start, server.start_again, server.start)]
    assert listed == [["configure"], [], ["configure"]]
