"""The guard is checked on values and mocks. The only server is the test's own, on loopback."""

import asyncio
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from ipaddress import ip_address

import httpx2
import pytest
from starlette.responses import RedirectResponse

from probeid.errors import CouldNotRunError
from probeid.model.launch import Launch
from probeid_workers.remote import addresses
from probeid_workers.remote.addresses import GuardedTransport, is_public
from probeid_workers.remote.endpoint import Endpoint
from probeid_workers.remote.pacing import retry_after
from tests.support.serving import serving
from tests.support.web import Front, web_server

NOT_PUBLIC = """0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.0.1 172.16.0.1 192.168.0.1 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fec0::1 fd00::1 ff0e::1 ::ffff:10.0.0.1
    ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::"""


def test_which_addresses_are_public():
    assert [text for text in NOT_PUBLIC.split() if is_public(ip_address(text))] == []
    assert all(is_public(ip_address(text)) for text in ("11.0.0.1", "2400::1", "64:ff9b::11.0.0.1"))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_a_strangers_url_does_not_reach_this_machine(host):
    front = Front()
    with web_server(front) as origin:
        server = serving(url=origin.replace("127.0.0.1", host), untrusted=True)
        with server, pytest.raises(CouldNotRunError, match="not a public address"):
            server.start()
    assert front.seen == []


def resolving_to(monkeypatch, *answers):
    waiting = list(answers)

    async def resolve(host):
        return [ip_address(text) for text in waiting.pop(0).split()]

    monkeypatch.setattr(addresses, "resolve", resolve)


def test_the_checked_address_is_the_one_used_and_one_bad_address_spoils_a_name(monkeypatch):
    resolving_to(monkeypatch, "192.0.2.1", "192.0.2.1 192.0.2.2")
    sent = []
    mock = httpx2.MockTransport(lambda request: sent.append(request) or httpx2.Response(200))
    guard = GuardedTransport(lambda address: str(address) == "192.0.2.1", mock)
    request = httpx2.Request("GET", "https://example.invalid/mcp")
    asyncio.run(guard.handle_async_request(request))
    with pytest.raises(CouldNotRunError, match=r"192\.0\.2\.2"):
        asyncio.run(guard.handle_async_request(request))
    (only,) = sent
    assert str(only.url) == "https://192.0.2.1/mcp"
    assert only.headers["host"] == only.extensions["sni_hostname"] == "example.invalid"


def test_a_redirect_is_checked_again(monkeypatch):
    resolving_to(monkeypatch, "127.0.0.1", "127.0.0.1")
    verdicts = [True, False]
    front = Front(intercept=lambda *_: RedirectResponse("/next"))

    async def fetch(origin):
        endpoint = Endpoint(Launch(url=origin), probing=True, is_allowed=lambda _: verdicts.pop(0))
        try:
            await endpoint.open("GET", {})
        finally:
            await endpoint.close()

    with web_server(front) as origin, pytest.raises(CouldNotRunError, match="not a public address"):
        asyncio.run(fetch(origin))
    assert [request.url.path for _, request, _ in front.seen] == ["/"]


def test_retry_after_is_read_as_seconds_or_a_date():
    assert retry_after("7") == 7
    assert 3000 < retry_after(format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)) <= 3600
    assert retry_after("Wed, 21 Oct 2015 07:28:00 GMT") == 0
    assert [retry_after(text) for text in ("", "soon", "-1", "nan", "inf")] == [None] * 5
