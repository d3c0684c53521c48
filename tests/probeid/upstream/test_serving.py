"""Which stored reply a request gets, and how it is marked."""

import json

from probeid.model.upstream import CACHED, Reply, Route
from probeid.upstream.requests import Request
from probeid.upstream.serving import RouteTable, StoredResponder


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
