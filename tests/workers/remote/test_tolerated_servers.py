"""Servers over HTTP that break the specification in ways that an official SDK's client forgives."""

import asyncio
import json

import pytest
from starlette.responses import JSONResponse, Response, StreamingResponse

from probeid import limits
from probeid.errors import StartError
from tests.support.serving import serving, text_of
from tests.support.web import Front, is_call, web_server

pytestmark = pytest.mark.xdist_group("tolerated remote servers")

NOTE = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": "working"}}


def answer(request):
    results = {
        "initialize": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "echo"}]},
        "tools/call": {"content": [{"type": "text", "text": f"got {request['params'].get('arguments')}"}]},
    }
    return {"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]}


def event(message):
    return f"data: {json.dumps(message)}\n\n"


def events(chunks):
    return StreamingResponse(chunks, media_type="text/event-stream")


async def endless(*first, queue=None):
    for chunk in first:
        yield chunk
    while True:
        yield event(await (queue or asyncio.Queue()).get())


@pytest.fixture(scope="module")
def front():
    front = Front()
    with web_server(front) as front.url:
        yield front


def assert_usable(front, intercept):
    front.intercept = intercept
    with serving(url=front.url) as server:
        for n in range(2):
            assert text_of(server.call("echo", {"n": n}, 30)) == f"got {{'n': {n}}}"


def replying(reply, to_notifications=202):
    def intercept(request, message):
        if request.method != "POST":
            return Response(status_code=405)
        return reply(answer(message)) if "id" in message else Response(status_code=to_notifications)

    return intercept


REPLIES = {
    "a batch": lambda one: JSONResponse([NOTE, one]),
    "null fields": lambda one: JSONResponse(one | {"error": None, "method": None}),
    "a textual id": lambda one: JSONResponse(one | {"id": f"{one['id']}.0"}),
    "a marked body": lambda one: Response(json.dumps(one).encode("utf-8-sig")),
    "a marked stream": lambda one: events(["\ufeff" + event(one)]),
    "carriage returns": lambda one: events([event(one).replace("\n", "\r")]),
    "a log event": lambda one: events([f"data: [sent] {json.dumps(one)}\n\n", event(one)]),
    "another event": lambda one: events(["event: ping\n" + event(one | {"result": {}}), event(one)]),
    "an id of its own": lambda one: events([event(one | {"id": "made-up"})]),
    "a copy": lambda one: events([event({"id": one["id"], "result": one["result"]}), event(one), event(one)]),
    "a stream left open": lambda one: events(endless(event(one))),
}


@pytest.mark.parametrize("form", REPLIES)
def test_an_answer_is_found_in(front, form, monkeypatch):
    monkeypatch.setattr(limits, "SECOND_ANSWER_SECONDS", 0.05)
    assert_usable(front, replying(REPLIES[form]))


async def spaced(*messages):
    for message in messages:
        yield event(message)
        await asyncio.sleep(0.05)


OTHER = {"result": {"content": []}}
TWO_ANSWERS = {
    "an old version first": lambda one: events(spaced(one | {"jsonrpc": "1.0"}, one | OTHER)),
    "a textual id first": lambda one: events(spaced(one | {"id": hex(one["id"])}, one | OTHER)),
    "another id first": lambda one: events(spaced(one | OTHER | {"id": 99}, one)),
    "another id second": lambda one: events(spaced(one | {"level": 30}, one | OTHER | {"id": 99})),
    "a batch": lambda one: JSONResponse([one, one | OTHER]),
}


@pytest.mark.parametrize("form", TWO_ANSWERS)
def test_two_different_answers_are_a_fault(front, form, monkeypatch):
    monkeypatch.setattr(limits, "SECOND_ANSWER_SECONDS", 30)
    front.intercept = replying(
        lambda one: (TWO_ANSWERS[form] if "content" in one["result"] else JSONResponse)(one)
    )
    with serving(url=front.url) as server:
        assert "two different answers" in server.call("echo", {}, 30).output


@pytest.mark.parametrize("status", [200, 204, 400, 500])
def test_any_reply_to_a_notification_will_do(front, status):
    assert_usable(front, replying(JSONResponse, status))


@pytest.mark.parametrize("to_the_post", [lambda: Response(status_code=202), lambda: events([])])
def test_an_answer_may_come_on_the_servers_own_stream(front, to_the_post):
    queue = asyncio.Queue()

    def intercept(request, message):
        if request.method == "GET":
            return events(endless(queue=queue))
        if message["method"] == "initialize":
            return JSONResponse(answer(message))
        if "id" in message:
            queue.put_nowait(answer(message))
            return to_the_post()
        return Response(status_code=202)

    assert_usable(front, intercept)


def test_a_session_may_be_renamed(front):
    def intercept(request, message):
        if "id" not in message:
            return Response(status_code=204)
        if is_call(message) and request.headers["mcp-session-id"] != str(message["id"] - 1):
            return Response(status_code=500)
        return JSONResponse(answer(message), headers={"mcp-session-id": str(message["id"])})

    assert_usable(front, intercept)


def test_a_version_that_is_rejected_with_a_bare_status_is_followed_by_others(front):
    def intercept(request, message):
        if message.get("method") == "initialize" and message["params"]["protocolVersion"] != "2025-03-26":
            return Response(status_code=400)
        return replying(JSONResponse)(request, message)

    assert_usable(front, intercept)


ENDPOINT = "event: endpoint\ndata: /messages\n\n"
TO_A_POST = {
    "its endpoint event": lambda: events(endless(ENDPOINT)),
    "silence": lambda: events(endless(": hello\n\n")),
    "a page": lambda: Response("<html>"),
    "202": lambda: Response(status_code=202),
    "403": lambda: Response(status_code=403),
    "500": lambda: Response(status_code=500),
    "an error": lambda: JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": -32000}}, 400),
}


@pytest.mark.parametrize("reply", TO_A_POST)
def test_a_legacy_server_may_answer_a_post_to_its_stream_with(front, monkeypatch, reply):
    monkeypatch.setattr(limits, "LEGACY_FALLBACK_SECONDS", 0.05 if reply == "silence" else 600)
    queue = asyncio.Queue()

    def intercept(request, message):
        if request.method == "GET":
            return events(endless("event: ping\ndata: 1\n\n", ENDPOINT, queue=queue))
        if request.url.path != "/messages":
            return TO_A_POST[reply]()
        if "id" in message:
            queue.put_nowait(answer(message))
        return Response("Accepted")

    assert_usable(front, intercept)


def test_a_slow_greeting_is_waited_for_beside_a_stream_that_names_no_endpoint(front, monkeypatch):
    monkeypatch.setattr(limits, "LEGACY_FALLBACK_SECONDS", 0.01)
    stream_was_tried = asyncio.Event()

    async def slowly(message):
        await stream_was_tried.wait()
        yield event(answer(message))

    def intercept(request, message):
        if request.method == "GET":
            stream_was_tried.set()
            return events(endless())
        return events(slowly(message)) if "id" in message else Response(status_code=204)

    assert_usable(front, intercept)


def test_a_stream_that_names_no_endpoint_does_not_hide_why_the_greeting_failed(front, monkeypatch):
    monkeypatch.setattr(limits, "LEGACY_ENDPOINT_SECONDS", 0.05)
    front.intercept = lambda request, _: events(endless()) if request.method == "GET" else Response("", 404)
    with serving(url=front.url) as server, pytest.raises(StartError, match="HTTP 404"):
        server.start()
