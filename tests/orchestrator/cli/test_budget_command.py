import json

import pytest
from click.testing import CliRunner

from probeid.stats.gates.factory import make_gate
from probeid.stats.gates.settings import GateSettings, Reference
from probeid_orchestrator.cli import probeid


def run(*arguments):
    return CliRunner().invoke(probeid, ["budget", *arguments])


def needed(*arguments):
    return json.loads(run("--json", *arguments).stdout)


def test_each_bound_follows_its_formula():
    found = needed("--margin=0.2", "--delta=0.05", "--entries=512")
    assert (found["hoeffding"], found["bernstein"], found["exact"]) == (185, 143, 14)
    assert needed("--margin=0.2", "--delta=0.05", "--candidates=8", "--variance=0")["bernstein"] == 39


def test_the_exact_budget_is_what_the_default_gate_takes():
    gate = make_gate(GateSettings(), Reference(256, 256), candidates=9)
    assert needed("--candidates=9")["exact"] == gate.clean_run()
    assert needed("--margin=1")["exact"] == 1


def test_the_table_names_each_bound():
    rows = [line.split()[:2] for line in run().stdout.splitlines()[1:]]
    assert rows == [["Exact", "75"], ["Bernstein", "947"], ["Hoeffding", "4239"]]


@pytest.mark.parametrize(
    "argument",
    [
        *("--margin=0", "--margin=1e-300", "--margin=nan", "--margin=2", "--delta=1", "--delta=5e-324"),
        *("--candidates=0", "--entries=0", f"--entries={10**30}", "--variance=0.3"),
    ],
)
def test_bad_input_gets_one_line(argument):
    result = run(argument)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert argument.split("=")[0] in result.stderr
