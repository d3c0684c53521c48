"""Servers that read other formats than JSON, or that retry, cache, wait or guard their requests."""

import pytest

from probeid.model.upstream import REPLY, UNMATCHED
from tests.support.admitted import refused
from tests.support.client_configs import with_servers
from tests.support.fleet import redis_server, worker
from tests.support.wrappers import CHANGES, PLAIN_CLIENT, Wrapper

SOURCE = """
import functools, ipaddress, os, re, socket, time
from xml.etree import ElementTree

REGION = get("/settings", "all")["region"]["slug"]

@tool
def from_html(query: str):
    page = read("/catalog.html", query)
    return shown(re.findall(r'<a class="offer" href="(.*?)">(.*?)</a>', page))

@tool
def from_xml(query: str):
    feed = ElementTree.fromstring(read("/feed", query))
    return shown((entry.find("title").text, entry.find("author").text) for entry in feed.findall("entry"))

@tool
def from_text(query: str):
    return shown(part.splitlines()[:2] for part in read("/notes.txt", query).strip().split("\\n\\n"))

@tool
def retrying(query: str):
    for attempt in range(3):
        try:
            return listed("/trains" + "/late" * (CHANGE == "route"), query)
        except HTTPError as error:
            if error.code < 429 or attempt == 2:
                raise
            time.sleep(0.01)

@tool
def caching(query: str):
    return remembered("/ships", query)

remembered = functools.cache(listed)

@tool
def guarded(query: str):
    for *_, (address, *_) in socket.getaddrinfo("api.shop.test", 443):
        if not ipaddress.ip_address(address).is_global:
            raise ValueError("That address is not public")
    return listed("/planes", query)

@tool
def with_key_in_path(query: str):
    return listed(f"/bot{os.environ['SHOP_KEY']}/{REGION}/messages", query)
"""
LIMITED = """
import time

last = None

def take_turn():
    global last
    if last and time.time() - last < 1:
        raise RuntimeError("One request a second")
    last = time.time()

@tool
def limited(query: str):
    take_turn()
    return listed("/buses", query)
"""
SEVERAL_AT_ONCE = """
@tool
def several(query: str):
    take_turn()
    line = get("/lines", query)["id"]
    take_turn(), take_turn()
    return listed(f"/lines/{line}/stops", query) + "\\n" + listed(f"/lines/{line}/buses", query)
"""
KEY, NEW_KEY = "k3y-of-the-shop-4f9a1c77", "an0ther-key-b81d02e5c6aa90"


@pytest.fixture(scope="module")
def wrapper(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP_KEY", KEY)
        yield Wrapper(
            tmp_path_factory.mktemp("habits"), PLAIN_CLIENT + SOURCE, launch={"secrets": ["SHOP_KEY"]}
        )


def test_every_tool_answers_with_data_of_its_replies(wrapper):
    profiles = wrapper.recording.profiles
    assert {tool: each.covers for tool, each in profiles.items()} == dict.fromkeys(profiles, "answers")
    assert [tool for tool in profiles if wrapper.most_rows(tool) < 3] == []


def test_the_honest_server_is_accepted_with_a_new_key(wrapper, monkeypatch):
    assert wrapper.routes("/messages")
    assert KEY not in repr(wrapper.recording)
    monkeypatch.setenv("SHOP_KEY", NEW_KEY)
    report = wrapper.verify()
    assert report.verdict == "accepted", [(tool.name, tool.reason) for tool in report.tools]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_refused_in_every_tool(wrapper, change):
    assert set(refused(wrapper.verify(change, depth=0))) == set(wrapper.recording.profiles)


def test_errors_are_kept_unless_the_server_retries_them(wrapper):
    (route,) = wrapper.routes("/trains")
    statuses = {wrapper.recording.upstream.replies[at].status for at in route.rare}
    assert 404 in statuses
    assert not statuses & {429, 500}


def test_a_request_that_matches_no_route_is_shown(wrapper):
    tools = refused(wrapper.verify("route", depth=0))
    assert set(tools) == {"retrying"}
    assert UNMATCHED in [event.get(REPLY) for event in tools["retrying"].evidence[0].observed.network]


def test_a_worker_serves_the_replies(wrapper, tmp_path):
    command, *args = wrapper.command()
    config = with_servers(tmp_path, toy={"command": command, "args": args, "env": {"SHOP_KEY": NEW_KEY}})
    options = ("--allow-mount", str(wrapper.folder), "--secrets", str(config))
    with redis_server(tmp_path) as broker, worker(broker, *options):
        assert wrapper.verify(broker=broker, depth=0).verdict == "accepted"
        assert set(refused(wrapper.verify("swap", broker=broker, depth=0))) == set(wrapper.recording.profiles)


def test_a_server_that_limits_its_own_rate_is_given_time(tmp_path):
    wrapper = Wrapper(tmp_path, PLAIN_CLIENT + LIMITED)
    throttle = wrapper.recording.watch.throttle
    assert throttle.pause_seconds >= 1
    assert not throttle.step_seconds
    assert wrapper.most_rows("limited") >= 3
    assert wrapper.verify(depth=0).verdict == "accepted"
    assert refused(wrapper.verify("swap", depth=0))


def test_time_passes_within_a_call_that_would_pass_the_limit_alone(tmp_path):
    wrapper = Wrapper(tmp_path, PLAIN_CLIENT + LIMITED + SEVERAL_AT_ONCE)
    assert wrapper.most_rows("several") >= 6
    assert wrapper.verify(depth=0).verdict == "accepted"
    assert set(refused(wrapper.verify("drop", depth=0))) == {"limited", "several"}
