"""Code that differs from what was admitted is held to the whole bank."""

import pytest

from probeid.verification.plan import secret_order
from probeid_orchestrator.store import Home, Store
from tests.support.command import Workspace, tools_of
from tests.support.fleet import redis_server, worker
from tests.support.toy import toy

SOURCE = """
@tool
def echo(text: str):
    return text
"""
SEED = ("--seed", 1)


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("code"))
    space.run("admit", "toy", "--probes", 200, "--", *toy(space.folder, SOURCE))
    return space


def verify(space, name, source, *options, code=0):
    report = space.json("verify", "toy", *options, "--", *toy(space.folder, source, name), code=code)
    return report["servers"][0]["code"], tools_of(report)["echo"]


def test_the_same_code_elsewhere_keeps_the_short_draw(space):
    code, echo = verify(space, "copy", SOURCE)
    assert (code["state"], code["full"]) == ("same", False)
    assert echo["entries"] < echo["bank_size"] / 2


def test_a_new_comment_is_accepted_after_the_whole_bank(space):
    code, echo = verify(space, "commented", SOURCE + "# A comment.")
    assert (
        code["summary"] == "The code differs from what was admitted (server.py), so the whole bank was read."
    )
    assert echo["entries"] == echo["bank_size"]


def test_a_chosen_number_of_draws_stands(space):
    code, echo = verify(space, "commented", SOURCE + "# A comment.", "--gate", "exact", "--draws", 100)
    assert (code["state"], code["full"], echo["entries"]) == ("different", False, 100)


def test_a_change_on_the_entry_drawn_last_is_refused(space):
    entries = Store(space.folder / "store", Home(space.folder / "home")).load("toy").bank.recording.entries
    steps = (entries[index].steps[0] for index in reversed(secret_order(len(entries), 1)))
    rare = next(step for step in steps if step.label == "real").call.arguments["text"]
    source = SOURCE.replace("return text", f"return 'changed' if text == {rare!a} else text")
    verify(space, "rare", source, *SEED, "--gate", "exact", "--draws", 100)
    code, echo = verify(space, "rare", source, *SEED, code=1)
    assert (code["files"], echo["verdict"]) == (["server.py"], "refused")


def test_a_worker_of_a_fleet_takes_the_inventory_too(space, tmp_path):
    with redis_server(tmp_path) as url, worker(url, "--allow-mount", str(space.folder)):
        assert verify(space, "copy", SOURCE, "--broker", url)[0]["state"] == "same"
        code, echo = verify(space, "commented", SOURCE + "# A comment.", "--broker", url)
    assert (code["files"], echo["entries"]) == (["server.py"], echo["bank_size"])


def test_a_server_that_could_pass_its_probes_on_gets_only_a_sample(space):
    options = ("--sandbox", "none", "--allow-tool", "echo", "--depth=0")
    code, echo = verify(space, "commented", SOURCE + "# A comment.", *options)
    assert (code["state"], code["full"]) == ("different", False)
    assert "Only a sample was drawn" in code["summary"]
    assert echo["entries"] < echo["bank_size"] / 2
