"""False discoveries across a sweep."""

import math
import random
from datetime import UTC, datetime
from statistics import mean

import pytest

from probeid_orchestrator.census.discoveries import Levels, settle_refusals, threshold
from probeid_orchestrator.history.database import open_history
from probeid_orchestrator.history.model import ServerRecord, ToolRecord


def test_the_threshold_is_that_of_e_bh():
    # Among 10 at a rate of 0.1, the k-th largest must reach 100/k.
    assert threshold([99], 10, 0.1) == math.inf
    assert threshold([100, 49], 10, 0.1) == 100
    assert threshold([40, 40, 34, 24], 10, 0.1) == 34


@pytest.mark.parametrize("servers", [1, 5, 6, 1000, 10**6])
def test_a_second_refusal_is_a_discovery_by_itself(servers):
    e_value = Levels(0.01, 0.05, servers).e_value(refused_again=True)
    assert threshold([e_value], servers, 0.05) == e_value


@pytest.mark.parametrize("drifted", [0, 5, 400])
def test_the_rate_holds_for_gates_that_err_as_often_as_they_may(drifted):
    """Each honest server's two tests share one uniform number, the worst dependence there is."""
    levels, chance = Levels(0.01, 0.05, 1000), random.Random(1)
    controlled, uncontrolled = [], []
    for _ in range(600):
        lucks = [luck for _ in range(1000 - drifted) if (luck := chance.random()) < levels.delta]
        false = [levels.e_value(luck < levels.strict) for luck in lucks]
        least = threshold(false + [levels.e_value(True)] * drifted, 1000, levels.rate)
        kept = sum(e_value >= least for e_value in false)
        assert not drifted or levels.e_value(True) >= least
        controlled.append(kept / max(kept + drifted, 1))
        uncontrolled.append(len(false) / max(len(false) + drifted, 1))
    assert mean(controlled) <= levels.rate
    assert drifted > 100 or mean(uncontrolled) > 0.5


def test_a_refusal_that_could_be_chance_becomes_inconclusive_and_alerts_nobody(tmp_path):
    levels = Levels(0.01, 0.05, 100)
    refusals = {"once": levels.e_value(False), "twice": levels.e_value(True), "definition": None}
    with open_history(tmp_path, create=True) as history:
        run = history.begin("source").id
        for name in [*refusals, *map(str, range(97))]:
            verdict = "refused" if name in refusals else "accepted"
            tools, e_value = (ToolRecord("tool", verdict),), refusals.get(name, 0)
            history.add(
                ServerRecord(
                    run=run, time=datetime.now(UTC), name=name, verdict=verdict, e_value=e_value, tools=tools
                )
            )
        settle_refusals(history, run, levels.rate, alert=True)
        once = history.find(run, "once")
        assert (once.verdict, once.tools[0].verdict) == ("inconclusive", "inconclusive")
        assert [seen.name for seen in history.alerts_due(10)] == ["definition", "twice"]
