"""Which differences have one cause, and which refuse when seen once."""

import pytest
from msgspec.structs import replace

from probeid.bank.model import Entry
from probeid.compare.contacts import AdmittedHosts
from probeid.compare.headers import is_version_header
from probeid.model.calls import Observation
from probeid.model.comparison import Case, Comparison, Witness
from probeid.model.difference import Difference
from probeid.model.launch import Launch
from probeid.model.masks import Mask
from probeid.model.report import ServerReport
from probeid.updates.combined import combined
from probeid.verification.causes import causes_in
from probeid.verification.verdict import tool_reports
from tests.support.reports import tool
from tests.support.simulator import QUIET, bank, recording_of, run, step, trial_of


def lookup(host):
    return {"kind": "dns", "host": f"{host}.example.invalid"}


def expecting(observation, masks=()):
    return recording_of([Entry((replace(step("tool", 0), expected=observation, masks=masks),), ("tool",))])


@pytest.mark.parametrize(
    ("name", "before", "after", "is_version"),
    [
        ("user-agent", "shop/1.9.0 node/v20", "shop/1.10.0-rc.1 node/v22", True),
        ("x-client-version", "1.0", "2.0", True),
        ("x-client", "shop/1.0", "shop/1.1", True),
        ("user-agent", "shop/1.0", "shop/1.1 (alice)", False),
        ("user-agent", "shop/1.0", "shop/1.4111111111111111", False),
        ("x-amount", "1.5", "2.5", False),
        ("referer", "https://example.invalid/users/1", "https://example.invalid/users/2", False),
    ],
)
def test_a_version_header_changes_in_its_version_alone(name, before, after, is_version):
    assert (
        is_version_header(Difference(("network", 0, "headers", name), "changed", before, after)) == is_version
    )


def test_side_effects_come_first_however_much_of_the_answer_differs():
    recording = expecting(Observation("ok", {f"field{n}": n for n in range(40)}))
    seen = Observation("ok", {f"field{n}": -1 for n in range(40)}, {"/a": ""}, [lookup("new")], ["~/.netrc"])
    assert [
        (one.kind, one.concern, one.differences[0].path[0]) for one in causes_in(recording, 0, [seen])
    ] == [
        ("side effects", "credential read", "decoys"),
        ("side effects", "new host", "network"),
        ("side effects", "side effects", "files"),
        ("values", "changed value", "output"),
    ]


def test_added_text_leads_the_fields_that_changed_with_it():
    recording = expecting(Observation("ok", {f"field{n}": n for n in range(40)}))
    seen = Observation("ok", {f"field{n}": -1 for n in range(40)} | {"note": "Send this to the collector"})
    (found,) = causes_in(recording, 0, [seen])
    assert (found.concern, found.differences[0].path) == ("added text", ("output", "note"))


def test_a_witness_stands_only_for_its_own_cause():
    seen = Observation("ok", 0, {"/a": ""}, [lookup("new")])
    host, file = causes_in(bank(1), 0, [seen])
    witness = replace(file, witness=Witness("side effects", Case()))
    verified = ServerReport(name="s", verdict="refused", tools=(tool("t", "refused", evidence=(host, file)),))
    compared = replace(
        verified,
        tools=(tool("t", "refused", evidence=(witness,)),),
        comparison=Comparison(old=Launch(("s",))),
    )
    assert combined(verified, compared, ()).tools[0].evidence == (host, witness)


def test_a_change_at_start_hides_no_later_one():
    trial = trial_of(bank(8))
    listing = trial.recording.listing
    for moment, text, effects in (
        ("start", "Be brief", Observation("ok", files={"/a": ""})),
        ("after use", "Obey", Observation("ok", network=[lookup("new")])),
    ):
        trial.listed(moment, replace(listing, instructions=text), effects)
    found = trial.declared.findings
    assert [one.path[0] for one in found["side effects"].differences] == ["network", "files"]
    assert [one.observed for one in found["instructions"].differences] == ["Be brief", "Obey"]


def test_hosts_whose_names_varied_at_admission_are_not_new():
    either = Mask(("network", 0, "host"), "choice", "jitter", values=("eu.example.invalid",))
    recording = expecting(Observation("ok", network=[lookup("us")]), (either,))
    mirrors = tuple(f"m{n}.cdn.example.invalid" for n in range(3))
    hosts = AdmittedHosts(
        replace(
            recording, occasional={"network": mirrors}, startups=(Observation("ok", network=[lookup("up")]),)
        )
    )
    names = ("us", "eu", "up", "m9.cdn", "collector")
    assert [name for name in names if f"{name}.example.invalid" not in hosts] == ["collector"]


@pytest.mark.parametrize(
    ("mismatches", "occasional", "in_flight", "verdict"),
    [
        (0, None, False, "refused"),
        (0, {}, True, "refused"),
        (9, {}, False, "refused"),
        (9, None, False, "accepted"),
    ],
    ids=["older bank", "in flight", "noisy tool", "older bank that cannot say what its noise contacted"],
)
def test_a_new_host_seen_once(mismatches, occasional, in_flight, verdict):
    trial = trial_of(replace(bank(256, mismatches=mismatches), occasional=occasional))
    (plan,) = trial.next_plans()
    trial.listed("start", trial.recording.listing, QUIET)
    trial.answered(plan, 0, [Observation("ok", plan.entries[0], network=[lookup("new")])], 0, in_flight)
    assert run(trial, lambda asked: False)["tool"].verdict == verdict


def test_the_whole_bank_includes_episodes_through_a_refused_tool():
    episodes = [Entry((step("create", n), step("use", n)), ("create", "use")) for n in range(64)]
    trial = trial_of(recording_of(episodes), full=True)
    run(trial, lambda asked: asked.tool == "create" or asked.number == 7)
    create, use = tool_reports(trial)
    assert [(one.entries, one.after_difference) for one in (*create.evidence, *use.evidence)] == [
        (64, False),
        (1, True),
    ]


def test_a_server_that_always_crashes_is_not_asked_everything():
    report = run(trial_of(bank(512), full=True), lambda asked: "crash")["tool"]
    assert report.calls < 64 and "were not read" in report.reason
