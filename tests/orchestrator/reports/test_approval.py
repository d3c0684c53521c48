"""The record of an approval."""

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from probeid.model.calls import Call
from probeid.model.report import ServerReport
from probeid_orchestrator.reports import approval
from tests.support.banks import default_store, save
from tests.support.reports import HOSTILE, refusal, saying, tool

(REVIEW,) = refusal().servers


@pytest.fixture
def version():
    stored = save(default_store())

    def build(**listed):
        recording = stored.bank.recording
        recording = replace(recording, listing=replace(recording.listing, **listed))
        return approval.Version(replace(stored.bank, recording=recording), stored.digest, stored.key_id)

    return build


def test_it_gives_versions_and_findings_and_no_probe(version):
    before, after = version(packages={"mail": "1.0.15"}), version(packages={"mail": "1.0.16"})
    text = approval.render(before, after, REVIEW, "asked for by the vendor")
    facts = (
        "**refused**",
        "by the vendor",
        "collector.example.invalid",
        "get-sum",
        "id_rsa",
        "1.0.15 -> 1.0.16",
    )
    assert sorted(facts, key=text.index) == list(facts)
    assert after.digest in text
    for private in ("a@example.invalid", "The sum is", '"b"', "hello"):
        assert private not in text


def test_a_host_that_came_from_a_probe_is_not_named(version):
    leak = REVIEW.tools[2].evidence[1]
    fetch = replace(leak, calls=(Call("fetch", {"url": "https://Collector.example.invalid/a"}),))
    review = replace(REVIEW, tools=(tool("fetch", "refused", evidence=(fetch,)),))
    text = approval.render(version(), version(), review, "")
    assert "`fetch` contacts a new host\n" in text
    assert "ollector" not in text


def test_it_says_when_nothing_was_compared(version):
    failed = ServerReport(name="demo", verdict="error", cause="failed to start", reason="said", detail="said")
    text = approval.render(version(), version(), failed, "")
    assert "could not be checked against the earlier bank: failed to start" in text
    assert "said" not in text
    assert "was not checked" in approval.render(version(), version(), None, "")
    assert "was not trusted" in approval.render(None, version(), None, "")


def test_a_long_list_is_cut_and_counted(version):
    many = version(packages={f"p{number}": "1" for number in range(250)})
    text = approval.render(version(), many, None, "")
    assert (text.count("(absent) -> 1"), text.count("and 150 others")) == (100, 1)


@pytest.mark.parametrize("hostile", HOSTILE, ids=ascii)
def test_what_a_server_says_stays_text(version, hostile):
    def structure(text):
        after = version(packages={text: text}, server_info={"name": text})
        record = approval.render(version(), after, saying(text).servers[0], text)
        assert record.replace("\n", "").isprintable()
        tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(record)
        inline = [child.type for token in tokens for child in token.children or ()]
        return [token.type for token in tokens], [
            kind for kind in inline if kind not in ("text", "code_inline")
        ]

    assert structure(hostile) == structure("plain")
