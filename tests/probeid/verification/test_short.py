"""A short draw holds only for verified code that answers without fault."""

import pytest
from msgspec.structs import replace

from probeid.code.inventory import Inventory
from probeid.stats.gates.settings import GateSettings
from probeid.verification.plan import secret_order
from probeid.verification.short import ShortTrial, can_be_short
from probeid.verification.trial import Scope
from tests.support.simulator import bank, run

ADMITTED, VERIFIED, OTHER = (Inventory({"server.py": digest}) for digest in "abc")
RECORDING = replace(bank(128, tools="ab"), inventory=ADMITTED)


def short_trial(found, seed=0):
    order = secret_order(len(RECORDING.entries), seed)
    trial = ShortTrial(RECORDING, order, Scope(), lambda code: code in (ADMITTED, VERIFIED))
    trial.inventoried(found)
    return trial


@pytest.mark.parametrize(("found", "entries"), [(ADMITTED, 7), (VERIFIED, 7), (OTHER, 128), (None, 128)])
def test_only_verified_code_is_accepted_on_a_few_entries(found, entries):
    trial = short_trial(found)
    tools = run(trial, lambda asked: False)
    assert [(tool.verdict, tool.entries) for tool in tools.values()] == [("accepted", entries)] * 2
    assert trial.is_short == (entries == 7) == (trial.depth < 50)


def test_the_stated_bound_holds():
    def passes(seed):
        return run(short_trial(ADMITTED, seed), lambda asked: asked.tool == "a" and asked.number <= 64)["a"]

    assert sum(passes(seed).verdict == "accepted" for seed in range(400)) <= 4


def test_one_wrong_answer_brings_on_the_full_check_and_its_sleeper_check():
    wrong = iter([True])

    def is_wrong(asked):
        return next(wrong, False) if asked.tool == "a" else asked.second_start

    trial = short_trial(ADMITTED)
    tools = run(trial, is_wrong)
    assert not trial.is_short
    assert (tools["a"].mismatches, tools["b"].verdict) == (1, "refused")


@pytest.mark.parametrize("gate", [{"full": True}, {"gate": "exact"}, {"distance": "mmd"}, {"tolerance": 0.6}])
def test_a_chosen_way_to_draw_is_kept(gate):
    assert can_be_short(GateSettings()) and not can_be_short(GateSettings(**gate))
