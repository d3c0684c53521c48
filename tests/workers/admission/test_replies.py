"""What learning replies leaves in a bank."""

import threading

import pytest

from probeid.bank import fixture
from probeid.model.launch import Launch, Target
from probeid.model.upstream import Upstream
from probeid_workers.admission import record
from probeid_workers.admission.options import AdmissionOptions
from probeid_workers.admission.replies import learn_replies
from probeid_workers.admission.schedule import TimeBudget
from tests.support.admitted import Admitted, refused
from tests.support.toy import toy

SECRET = "made-up-hunter2"
SOURCE = """
import os, urllib.request
KEY = os.environ["KEY"]

def send(path, text):
    url, body = f"http://api.invalid/{path}", text.encode(errors="replace")
    request = urllib.request.Request(url, body, {"SOAPAction": KEY})
    return json.loads(urllib.request.urlopen(request).read())

send("login", "")
send("messages", "Started")

@tool
def post(text: str):
    return str(send("messages", text)["accounts"][KEY])
"""


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    files = fixture.pack({})
    launch = Launch(
        command=tuple(toy(tmp_path_factory.mktemp("replies"), SOURCE)), env={"KEY": "${secret:KEY}"}
    )
    target = Target("toy", launch, fixture.digest(files), upstream=Upstream())
    options = AdmissionOptions(budget=30)
    table = learn_replies(target, files, {"KEY": SECRET}, options, lambda _: None, threading.Event())
    return table.added_to(target).upstream


def test_a_secret_that_a_server_looks_up_or_sends_is_in_no_reply_or_route(upstream):
    assert "accounts" in repr(upstream.replies)
    assert SECRET not in repr(upstream)


def test_a_request_that_every_call_sends_is_not_cached_though_the_start_sends_it(upstream):
    assert {route.path: route.cached for route in upstream.routes} == {"/login": True, "/messages": False}


CACHING = """
import functools, urllib.parse, urllib.request

def send(path, data=None):
    return json.loads(urllib.request.urlopen(f"http://api.invalid/{path}", data).read())

@functools.cache
def token():
    return send("token", b"grant_type=client_credentials")["access_token"]

@tool
def search(query: str):
    asked = urllib.parse.urlencode({"q": query, "token": token()}, errors="replace")
    titles = [item["title"] for item in send(f"search?{asked}")["items"]]
    return titles[CHANGE == "drop" :]
"""


def test_a_server_that_keeps_its_token_is_accepted_and_a_dropped_item_is_refused(tmp_path):
    admitted = Admitted(tmp_path, CACHING, probes=16)
    assert [route.path for route in admitted.recording.upstream.routes if route.cached] == ["/token"]
    assert admitted.verify().verdict == "accepted"
    assert "search" in refused(admitted.verify("drop"))


def test_the_budget_counts_the_learning_of_a_reply_that_is_asked_for_at_the_start(tmp_path, monkeypatch):
    events, begin, learn = [], TimeBudget.begin, record.learn_replies
    monkeypatch.setattr(TimeBudget, "begin", lambda budget: events.append("begin") or begin(budget))
    monkeypatch.setattr(record, "learn_replies", lambda *given: events.append("learn") or learn(*given))
    source = """
    import urllib.request
    GREETING = json.load(urllib.request.urlopen("http://api.example.invalid/hello"))["greeting"]

    @tool
    def greet(name: str):
        return f"{GREETING} {name}"
    """
    Admitted(tmp_path, source)
    assert events[:2] == ["begin", "learn"]
