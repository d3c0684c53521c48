"""The mutation benchmark's parts, and its stored witnesses on one real server."""

import ast
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchmarks.mutants import MUTATED, mutants_of, mutated, tables
from benchmarks.mutants.busy import busy_loops
from benchmarks.mutants.drawing import drawn, packages_of
from benchmarks.mutants.exposure import exposes
from benchmarks.mutants.records import draws_of
from benchmarks.mutants.runs import Result, Verified
from benchmarks.mutants.sandboxed import observed
from benchmarks.mutants.search import bench_for
from benchmarks.mutants.sites import Change, changes
from probeid.model.calls import Call, Observation

PYTHON = b'''LIMIT = 5 + 1
@tool("name")
def size(n: Literal["a"]) -> str:
    """Says how big."""
    if not n < 1.5:
        return "very big"
'''


def test_python_is_changed_only_inside_functions_and_tables():
    found = list(changes("a.py", PYTHON))
    assert [(one.kind, one.old, one.new) for one in found] == [
        ("operator", "not", ""),
        ("boundary", "<", "<="),
        ("constant", "1.5", "1.65"),
        ("statement", "return", "pass"),
        ("string", "very", "veryx"),
    ]
    assert len({ast.dump(ast.parse(one.applied(PYTHON))) for one in found}) == 5


def test_minified_changes_keep_the_code_around_them_whole():
    source = '"é";function f(a){if(a)g();else return!0}'.encode()
    assert [one.applied(source).decode().partition("{")[2] for one in changes("a.js", source)] == [
        "if(a);else return!0}",
        "if(a)g();else ;}",
        "if(a)g();else return 0}",
        "if(a)g();else return!1}",
    ]


def test_a_change_does_not_apply_to_other_code():
    with pytest.raises(ValueError, match="does not hold"):
        Change("a.py", 0, "boundary", "<", "<=").applied(PYTHON)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (("at 1 ok", "at 4 ok", "at 2 bad", "at 3 bad"), True),
        (("at 1 ok", "at 4 ok", "at 2 ok", "at 2 ok"), False),
        (("id 1", "id 1", "id 2", "id 3"), False),
        (("ok", "ok", "ok too", "ok too"), True),
        (("ok", "ok", "ok", "ok"), False),
    ],
)
def test_only_a_steady_difference_exposes(texts, expected):
    a, b, c, d = ([Observation("ok", {"text": text})] for text in texts)
    assert exposes((a, b), (c, d)) == expected


@pytest.mark.parametrize("name", MUTATED)
def test_every_stored_draw_is_settled(name):
    assert mutants_of(name)
    for one in draws_of(name):
        assert one.outcome != "open"
        assert bool(one.witness) == one.counts


def test_the_stored_draws_are_the_seeds_with_none_passed_over():
    stored = [(one.file, one.offset, one.new) for one in draws_of("memory")]
    assert stored == [(one.file, one.offset, one.new) for one in drawn(MUTATED["memory"])][: len(stored)]


def test_a_witness_exposes_its_mutant_and_another_call_does_not():
    mutant = next(one for one in mutants_of("calc") if one.witness[0].tool == "color")
    with bench_for(MUTATED["calc"]) as bench:
        assert bench.is_exposed(mutant)
        assert not bench.is_exposed(replace(mutant, witness=(Call("count", {"text": "a"}),)))


def test_a_mutated_copy_runs_the_change_and_leaves_the_install_alone():
    server = MUTATED["calculator"]
    mutant = next(one for one in mutants_of("calculator") if one.old == "Unsupported")
    source = (packages_of(server) / mutant.file).read_bytes()

    def complaint(command):
        with observed(server, command) as running:
            return str(running.call("calculate", {"expression": "[]"}, 20).output)

    with mutated(server, mutant) as command:
        assert "Unsupportedx operation" in complaint(command)
        assert "Unsupported operation" in complaint(server.command())
    assert (packages_of(server) / mutant.file).read_bytes() == source


def test_refusals_count_only_beside_accepted_controls():
    def result(name, control, *verdicts):
        runs = [
            Verified(verdict, "", 1, one) for verdict, one in zip(verdicts, mutants_of(name), strict=False)
        ]
        return Result(name, "", 1, 1, None, [Verified(control, "", 1)], runs)

    results = [result("memory", "accepted", "refused", "inconclusive"), result("time", "refused", "refused")]
    text = "\n".join(tables.refusals(results))
    assert "Refused: 1 of 2 (50%)" in text
    assert "time is left out" in text
    assert next(tables.misses(results)).startswith("- memory, @modelcontextprotocol/server-memory/dist/")


def test_busy_loops_end_with_their_block():
    with busy_loops(1) as (pid,):
        assert Path(f"/proc/{pid}").exists()
    assert not Path(f"/proc/{pid}").exists()
