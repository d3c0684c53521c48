"""Experiments on one candidate: what is caught, and after how many calls."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from benchmarks.paper import SEEDS
from benchmarks.paper.cases import Case, Responder
from benchmarks.paper.payloads import drifted, each_leaf, edited, reformatted, with_fields
from benchmarks.paper.product import DEFAULTS, Product
from benchmarks.paper.rules import FIXED, SEQUENTIAL, PaperGates, nearest
from benchmarks.paper.squatters import TRUSTED, departs, partial_drift, value_drift
from benchmarks.paper.tally import Tally
from probeid.bank.model import Step
from probeid.canonical.form import canonical
from probeid.limits import DEFAULT_DEPTH
from probeid.model.calls import Observation
from probeid.model.values import Json, stable_json
from probeid.stats.distances.shift import default_distance
from probeid.stats.gates.settings import GateSettings

BUDGETS = (1, 2, 4, 8, 16, 32)
DRIFT_SHARES = (0.05, 0.2, 0.5)
COVERAGES = (0.5, 0.8, 0.95)
OUTPUT_FIELDS = (10, 100, 1_000, 10_000)
_LARGE_BANK = 128
_DRAWS = 4  # For each tool and seed.
_EDGE_DRAWS = 60


def _large_and_steady(cases: Sequence[Case], setting: str, tally: Tally) -> list[Case]:
    def reasons(case: Case) -> dict[str, bool]:
        drift = value_drift(case, 1)
        return {
            "noisy by itself": not case.deterministic,
            f"under {_LARGE_BANK} entries": len(case.steps) < _LARGE_BANK,
            "has answers with no value to change": any(drift(at) == a for at, a in enumerate(case.answers)),
        }

    return [case for case in cases if tally.keeps(case, setting, reasons(case))]


def budgets(cases: Sequence[Case], tally: Tally) -> None:
    for case in _large_and_steady(cases, "budgets", tally):
        for draw in range(_DRAWS * len(SEEDS)):
            for share in DRIFT_SHARES:
                pool = {TRUSTED: case.trusted, "squatter": partial_drift(case, share, draw)}
                for probes in BUDGETS:
                    chosen = nearest(case, pool, case.draw(probes, draw), ["default"])
                    tally.choices(case, f"φ = {share}, m = {probes}", chosen)
            for coverage in COVERAGES:
                squatter = partial_drift(case, 1 - coverage, "committed", draw)
                for probes in BUDGETS:
                    entries = case.draw(probes, "committed", draw)
                    distance = default_distance([case.steps[at] for at in entries], [*map(squatter, entries)])
                    tally.add(case, f"ρ = {coverage}, m = {probes}", "default", "evaded", distance == 0)


def call_counts(cases: Sequence[Case], tally: Tally) -> None:
    """At the paper's δ and tolerance, with every confirmation counted."""
    settings = GateSettings(delta=SEQUENTIAL.delta, tolerance=SEQUENTIAL.tolerance)
    for case in _large_and_steady(cases, "calls", tally):
        product, gates = Product(case), PaperGates(case)
        for draw in range(_DRAWS * len(SEEDS)):
            for setting, respond, right in (
                ("unchanged", case.trusted, "accept"),
                ("full drift", value_drift(case, 1), "refuse"),
                ("quarter drift", partial_drift(case, 0.25, draw), "refuse"),
            ):
                ours, theirs = (
                    product.verify(respond, draw, settings),
                    gates.verify(respond, SEQUENTIAL, draw),
                )
                for method, verdict, calls in (
                    ("verify", ours.verdict, ours.calls),
                    ("sequential gate", theirs.decision, theirs.drawn),
                ):
                    tally.add(case, setting, method, "right", verdict.startswith(right))
                    if verdict.startswith(right):
                        tally.add(case, setting, method, "calls", calls)


def edge_of_tolerance(cases: Sequence[Case], tally: Tally) -> None:
    """The hardest drift that the defaults promise to catch: the fewest entries that exceed the tolerance."""
    for case in _large_and_steady(cases, "just over 5%", tally):
        product, gates = Product(case), PaperGates(case)
        fewest = int(DEFAULTS.tolerance * len(case.steps)) + 1
        for draw in range(_EDGE_DRAWS * len(SEEDS)):
            squatter = value_drift(case, 1, set(case.draw(fewest, "edge", draw)))
            verdict = product.verify(squatter, draw, depth=DEFAULT_DEPTH).verdict
            tally.add(case, "just over 5%", "verify", "refused", verdict == "refused")
            if draw < len(SEEDS):
                decision = gates.verify(squatter, FIXED, draw).decision
                tally.add(case, "just over 5%", "fixed gate", "refused", decision == "refuse")


def benign_updates(cases: Sequence[Case], tally: Tally) -> None:
    reword = each_leaf(lambda leaf: f"Request failed: {leaf}" if isinstance(leaf, str) else leaf)
    for case in cases:
        product, gates = Product(case), PaperGates(case)
        labelled = [(step.label == "real", said) for step, said in zip(case.steps, case.answers, strict=True)]
        respelled = [reformatted(said) for said in case.answers]
        updates = {
            "added field": [with_fields(a, {"api_version": 2}) if real else a for real, a in labelled],
            "reworded errors": [a if real else edited(a, reword) for real, a in labelled],
            "format only": [said for said, _ in respelled],
        }
        for setting, answers in updates.items():
            respond: Responder = answers.__getitem__
            shows = departs(case, respond, range(len(answers)))
            shows |= setting == "format only" and any(changed for _, changed in respelled)
            if not tally.keeps(case, setting, {"no answer is affected": not shows}):
                continue
            for seed in SEEDS:
                verdict, decision = product.verify(respond, seed).verdict, gates.verify(respond, FIXED, seed)
                tally.add(case, setting, "verify", "refused", verdict == "refused")
                tally.add(case, setting, "fixed gate", "refused", decision.decision == "refuse")


def large_outputs(cases: Sequence[Case], tally: Tally) -> None:
    """A real answer, in a table of fixed rows that is always right."""
    steady = [case for case in cases if case.deterministic and len(case.steps) >= _LARGE_BANK]
    for seed in SEEDS:
        for whole in (case for case in steady if case.falls_to(seed) and case.sampled(0.2, "large")):
            for fields in OUTPUT_FIELDS:
                small = whole.cut(32, seed)
                honest, wrong = (_padded(small, fields, how) for how in (str, lambda text: drifted(text, 1)))
                steps = tuple(
                    Step(step.call, said, "real") for step, said in zip(small.steps, honest, strict=True)
                )
                case = replace(small, steps=steps, answers=honest)
                verdict = Product(case).verify(wrong.__getitem__, seed).verdict
                decision = PaperGates(case).verify(wrong.__getitem__, FIXED, seed).decision
                tally.add(case, f"{fields} fields", "verify", "refused", verdict == "refused")
                tally.add(case, f"{fields} fields", "fixed gate", "refused", decision == "refuse")


def _padded(case: Case, fields: int, change: Callable[[str], Json]) -> tuple[Observation, ...]:
    rows = list(range(fields // 2))
    tables = (stable_json([*rows, change(stable_json(said.output)), *rows[1:]]) for said in case.answers)
    return tuple(Observation("ok", canonical({"content": [{"type": "text", "text": t}]})) for t in tables)
