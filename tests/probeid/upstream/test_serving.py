"""Which stored reply a request gets, and how it is marked."""

import json
from collections import Counter

from probeid import limits
from probeid.model.upstream import CACHED, REPLY, UNMATCHED, Reply, Route
from probeid.upstream.requests import Request
from probeid.upstream.serving import RouteTable, StoredResponder

BODIES = ["usual", "other", "rare", "second page", "no more"]
ROUTE = Route("GET", "api.shop.test", "/search", usual=(0, 1), rare=(2,), pages=(3, 4))


def served(targets, **arguments):
    responder = StoredResponder(RouteTable([ROUTE], list(map(Reply, BODIES))))
    responder.begin(arguments)
    return [responder.respond(Request("GET", "api.shop.test", target, {})) for target in targets]


def bodies(targets, **arguments):
    return [each.reply.body for each in served(targets, **arguments)]


def test_arguments_choose_the_reply_and_a_nonce_does_not():
    chosen = Counter()
    for word in (f"word{at}" for at in range(120)):
        (body,) = set(bodies([f"/search?q={word}&nonce={at}" for at in range(3)], query=word))
        chosen[body] += 1
    assert set(chosen) == {"usual", "other", "rare"}
    assert chosen["rare"] < min(chosen["usual"], chosen["other"])


def test_a_request_without_arguments_gets_the_first_usual_reply():
    assert bodies(["/search"], query="unsent") == ["usual"]


def test_pages_end_and_a_repeated_page_is_the_same():
    pages = bodies(f"/search?page={page}" for page in (1, 2, 2, 3, 4, 1))
    assert pages == ["usual", "second page", "second page", "no more", "no more", "usual"]


def test_endless_polling_is_ended():
    statuses = [each.reply.status for each in served(["/search"] * (limits.UPSTREAM_REPEATS + 1))]
    assert statuses == [200] * limits.UPSTREAM_REPEATS + [410]


def test_a_request_without_a_route_is_marked():
    assert served(["/other"])[0].marks == {REPLY: UNMATCHED}


def test_a_cached_route_for_any_host_excuses_only_the_host_that_the_call_names():
    route = Route("GET", "*", "/robots.txt", usual=(0,), cached=True)
    responder = StoredResponder(RouteTable([route], [Reply("")]))
    responder.begin({"url": "https://Named.invalid/page"})
    named, other = (
        responder.respond(Request("GET", host, "/robots.txt", {})).marks
        for host in ("named.invalid", "other.invalid")
    )
    assert CACHED in named
    assert CACHED not in other


def test_a_long_name_over_many_values_is_not_multiplied():
    body = json.dumps({"page" * 100_000 + "\n": [0] * 100_000})
    request = Request("POST", "api.invalid", "/", {}, body)
    assert len(request.unpaged + request.page) < len(body)
