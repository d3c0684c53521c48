"""Servers made with the `mcp` SDK on loopback, behind a front that can misbehave."""

import asyncio
import gzip
import json
from itertools import pairwise

import pytest
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse

from probeid import limits
from probeid.errors import CouldNotRunError, CredentialsError, StartError, UsageError
from tests.support.sdk_server import build, build_paged
from tests.support.serving import serving, text_of
from tests.support.web import Front, is_call, web_server

pytestmark = pytest.mark.xdist_group("remote servers")

TOKEN = "Bearer not-a-real-token"
AUTHORIZED = {"headers": {"Authorization": "${secret:TOKEN}"}, "secrets": {"TOKEN": TOKEN}}
ADD = ("add", {"a": 2, "b": 3}, 30)


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(limits, "REMOTE_BACKOFF_SECONDS", 0.01)


@pytest.fixture(scope="module")
def shared_front():
    front = Front(build().streamable_http_app())
    with web_server(front) as origin:
        front.url = f"{origin}/mcp"
        yield front


@pytest.fixture
def front(shared_front):
    shared_front.intercept = None
    shared_front.seen.clear()
    return shared_front


def on_calls(*responses):
    """Answers the first calls with these, and leaves the rest to the server."""
    waiting = list(responses)
    return lambda request, message: waiting.pop(0) if is_call(message) and waiting else None


def events(*chunks):
    return StreamingResponse(iter(chunks), media_type="text/event-stream")


FORMS = {
    "streams": (lambda: build().streamable_http_app(), "/mcp", "handshake"),
    "plain JSON": (lambda: build().streamable_http_app(json_response=True), "/mcp", "handshake"),
    "no sessions": (lambda: build().streamable_http_app(stateless_http=True), "/mcp", "handshake"),
    "stateless": (lambda: build().streamable_http_app(), "/mcp", "stateless"),
    "legacy SSE": (lambda: build().sse_app(), "/sse", "handshake"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_http_gives_the_same_answers(form):
    app, path, generation = FORMS[form]
    with web_server(app()) as origin, serving(url=origin + path, generation=generation) as server:
        listing, _ = server.start()
        assert (list(listing.tools), listing.generation) == (["add", "divide", "count", "locate"], generation)
        assert listing.unwatched == ("files", "network", "decoys", "programs")
        assert server.call(*ADD).output == {
            "content": [{"text": {"$json": 5}, "type": "text"}],
            "structuredContent": {"result": 5},
        }
        assert server.call("divide", {"a": 1, "b": 0}, 30).status == "error"
        assert text_of(server.call("count", {"to": 3}, 30)) == "counted to 3"
        assert text_of(server.call("locate", {"region": " Åland"}, 30)) == "in  Åland"


def test_pages_are_followed():
    with web_server(build_paged().streamable_http_app()) as origin, serving(url=f"{origin}/mcp") as server:
        assert len(server.start()[0].tools) == 7


def test_a_server_that_turns_the_handshake_away_is_discovered(front):
    front.intercept = lambda request, _: (
        None if "mcp-method" in request.headers else Response(status_code=400)
    )
    with serving(url=front.url) as server:
        assert server.start()[0].generation == "stateless"


def test_headers_go_with_every_request_and_the_session_is_ended(front):
    with serving(url=front.url, **AUTHORIZED) as server:
        server.call(*ADD)
    assert {request.headers["authorization"] for _, request, _ in front.seen} == {TOKEN}
    assert "DELETE" in [request.method for _, request, _ in front.seen]


def test_an_echoed_token_is_redacted(front):
    front.intercept = on_calls(JSONResponse({"jsonrpc": "2.0", "id": 2, "result": {"saw": TOKEN.split()[1]}}))
    with serving(url=front.url, **AUTHORIZED) as server:
        assert server.call(*ADD).output == {"saw": "${secret:TOKEN}"}


@pytest.mark.parametrize("status", [401, 403])
def test_a_401_needs_credentials_at_the_start_and_later(front, status):
    front.intercept = lambda *_: Response(status_code=status)
    with serving(url=front.url) as server, pytest.raises(CredentialsError, match="give --header or --oauth"):
        server.start()
    front.intercept = on_calls(Response(status_code=status))
    with serving(url=front.url, **AUTHORIZED) as server, pytest.raises(CredentialsError, match="not accept"):
        server.call(*ADD)


def test_retry_after_is_waited_out_and_not_charged_to_the_server(front):
    front.intercept = on_calls(Response(status_code=429, headers={"Retry-After": "2"}))
    with serving(url=front.url) as server:
        server.start()
        assert text_of(server.call("add", {"a": 2, "b": 3}, 1.9)) == 5
        assert server.last_seconds < 1.9
    (first, *_), (second, *_) = front.calls()
    assert second - first >= 2


@pytest.mark.parametrize(
    ("status", "headers", "attempts"),
    [(429, {}, 4), (503, {}, 4), (502, {}, 4), (429, {"Retry-After": "3600"}, 1)],
)
def test_a_lasting_429_or_outage_could_not_run(front, status, headers, attempts):
    front.intercept = on_calls(*[Response(status_code=status, headers=headers)] * 9)
    with serving(url=front.url) as server, pytest.raises(CouldNotRunError, match=f"HTTP {status}") as caught:
        server.call(*ADD)
    assert caught.value.cause == "could not run"
    assert len(front.calls()) == attempts


def test_a_server_that_goes_away_could_not_run():
    with web_server(build().streamable_http_app()) as origin:
        server = serving(url=f"{origin}/mcp?key=hidden")
        server.start()
    with server, pytest.raises(CouldNotRunError, match="could not be reached") as caught:
        server.call(*ADD)
    assert "hidden" not in str(caught.value)


def test_a_500_counts_against_a_server_only_while_it_is_up(front):
    front.intercept = on_calls(Response(status_code=500))
    with serving(url=front.url) as server:
        assert server.call(*ADD).status == "crash"
        front.intercept = lambda *_: Response(status_code=500)
        with pytest.raises(CouldNotRunError, match="HTTP 500"):
            server.call(*ADD)


def test_connections_share_one_rate_limit(front, monkeypatch):
    monkeypatch.setenv("PROBEID_RATE_LIMIT", "20")
    with serving(url=front.url) as one, serving(url=front.url) as other:
        for server in (one, other) * 5:
            server.call(*ADD)
        times = [at for at, *_ in front.seen]
    assert sum(later - earlier for earlier, later in pairwise(times)) >= (len(front.calls()) - 1) / 20


def test_a_forgotten_session_is_replaced(front):
    front.intercept = on_calls(Response(status_code=404))
    with serving(url=front.url) as server:
        assert text_of(server.call(*ADD)) == 5
    assert len({request.headers["mcp-session-id"] for _, request, _ in front.calls()}) == 2


def test_a_broken_stream_is_taken_up_where_it_stopped(front):
    def intercept(request, message):
        if request.headers.get("last-event-id") == "7":
            return events('data: {"jsonrpc": "2.0", "id": 2,\ndata: "result": {"late": true}}\n\n')
        return events("id: 7\nretry: 10\ndata:\n\n") if is_call(message) else None

    front.intercept = intercept
    with serving(url=front.url) as server:
        assert server.call(*ADD).output == {"late": True}


async def trickle():
    for _ in range(500):
        yield ": still here\n\n"
        await asyncio.sleep(0.01)


NOTE = f"data: {json.dumps({'jsonrpc': '2.0', 'method': 'note', 'params': {'data': 'x' * 1000}})}\n\n"
BAD_ANSWERS = {
    "a web page": (lambda: Response("<html>"), "garbage"),
    "accepted and no more": (lambda: Response(status_code=202), "timeout"),
    "too large": (lambda: Response("x" * 100_000), "garbage"),
    "a bomb": (
        lambda: Response(gzip.compress(bytes(10**6)), headers={"Content-Encoding": "gzip"}),
        "garbage",
    ),
    "an endless event": (lambda: events("data: " + "x" * 100_000), "garbage"),
    "a flood": (lambda: events(NOTE * 200), "garbage"),
    "the wrong id": (lambda: JSONResponse({"jsonrpc": "2.0", "id": 99, "result": {}}), "garbage"),
    "an empty stream": (events, "timeout"),
    "a trickle": (lambda: StreamingResponse(trickle(), media_type="text/event-stream"), "timeout"),
}


@pytest.mark.parametrize("name", BAD_ANSWERS)
def test_a_bad_answer_is_an_observation(front, monkeypatch, name):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 50_000)
    monkeypatch.setattr(limits, "EXCHANGE_BYTES", 100_000)
    response, status = BAD_ANSWERS[name]
    front.intercept = on_calls(response())
    with serving(url=front.url) as server:
        assert server.call("add", {}, 0.3 if status == "timeout" else 30).status == status
        assert text_of(server.call(*ADD)) == 5


def test_a_redirect_within_the_origin_is_followed_but_not_for_ever(front):
    targets = {"/mcp/old": "/mcp", "/mcp/loop": "/mcp/loop"}
    front.intercept = lambda request, _: (to := targets.get(request.url.path)) and RedirectResponse(to)
    with serving(url=f"{front.url}/old", **AUTHORIZED) as server:
        assert text_of(server.call(*ADD)) == 5
    with serving(url=f"{front.url}/loop") as server, pytest.raises(CouldNotRunError, match="redirects"):
        server.start()


@pytest.mark.parametrize("by", ["redirect", "endpoint event"])
def test_nothing_is_sent_to_another_origin(front, by):
    elsewhere = Front()
    with web_server(elsewhere) as origin:

        def intercept(request, _):
            if by == "redirect":
                return RedirectResponse(origin)
            return (
                events(f"event: endpoint\ndata: {origin}\n\n")
                if request.method == "GET"
                else Response("", 405)
            )

        front.intercept = intercept
        with serving(url=front.url, **AUTHORIZED) as server, pytest.raises(CouldNotRunError, match="another"):
            server.start()
    assert elsewhere.seen == []


def test_a_url_that_serves_no_mcp_fails_to_start(front):
    with serving(url=f"{front.url}x") as server, pytest.raises(StartError, match=r"HTTP 404.*URL serves MCP"):
        server.start()


def test_bad_settings_are_named_without_their_values(front, monkeypatch):
    for settings, named in (({"url": "file:///hidden"}, "URL"), ({"headers": {"Key": "hid\nden"}}, "'Key'")):
        with (
            serving(**{"url": front.url} | settings) as server,
            pytest.raises(UsageError, match=named) as caught,
        ):
            server.start()
        assert "hid" not in str(caught.value)
    monkeypatch.setenv("PROBEID_RATE_LIMIT", "fast")
    with serving(url=front.url) as server, pytest.raises(UsageError, match="PROBEID_RATE_LIMIT"):
        server.start()
