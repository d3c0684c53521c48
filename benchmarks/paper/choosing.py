"""Experiments in which one of several candidates must be chosen."""

from collections.abc import Mapping, Sequence

from benchmarks.paper import PROBES, SEEDS, noisy, squatters
from benchmarks.paper.cases import Case, Responder
from benchmarks.paper.product import Product
from benchmarks.paper.rules import DISTANCES, FIXED, PaperGates, nearest, scored
from benchmarks.paper.squatters import TRUSTED, departs, paper_pool
from benchmarks.paper.tally import Tally
from probeid.stats.gates.choice import strict_choice

POOL_SIZES = (1, 2, 4, 8, 16, 32, 64)
BOTH = ("default", "structural")
_NOISY_BANK = 64
_AWARE_SQUATTERS = 8
NO_SQUATTER = "a squatter's change does not apply to the answers drawn"


def pool_sizes(cases: Sequence[Case], tally: Tally) -> None:
    """The paper's setting: squatters copy the definition, and drift on all inputs."""
    for case in cases:
        product, gates = Product(case), PaperGates(case)
        for seed in SEEDS:
            entries, whole = case.draw(PROBES, seed), paper_pool(case, POOL_SIZES[-1], seed)
            if not tally.keeps(case, "copied definitions", {NO_SQUATTER: has_twin(case, whole, entries)}):
                continue
            table = scored(case, whole, entries, BOTH)
            for size in POOL_SIZES:
                pool = dict(list(whole.items())[: size + 1])
                chosen = {rule: strict_choice({n: row[n] for n in pool}) for rule, row in table.items()}
                if case.falls_to(seed):
                    chosen |= {"select": product.select(pool, seed), "fixed gate": gates.select(pool, seed)}
                tally.choices(case, f"k = {size}", chosen)


def has_twin(case: Case, pool: Mapping[str, Responder], entries: Sequence[int]) -> bool:
    rivals = {respond for name, respond in pool.items() if name != TRUSTED}
    return not all(departs(case, respond, entries) for respond in rivals)


def noise(cases: Sequence[Case], tally: Tally) -> None:
    for setting, (add, size) in noisy.REGIMES.items():
        for seed in SEEDS:
            for whole in cases:
                its_turn = whole.falls_to(seed)
                if not its_turn and add is not noisy.leaf_jitter:
                    continue
                case = whole.cut(_NOISY_BANK, seed)
                entries, pool = case.draw(PROBES, seed), paper_pool(case, size, seed)
                reasons = {
                    "noisy by itself": not whole.deterministic,
                    "one entry, too few for MMD": len(entries) < 2,
                    NO_SQUATTER: has_twin(case, pool, entries),
                }
                if not tally.keeps(case, setting, reasons):
                    continue
                random = case.random(setting, seed)
                case = noisy.admitted_with(case, add, random)
                pool = {name: noisy.with_noise(respond, add, random) for name, respond in pool.items()}
                chosen = nearest(case, pool, entries, list(DISTANCES))
                gain = (chosen["default, strict"] == TRUSTED) - (chosen["mmd, strict"] == TRUSTED)
                tally.add(case, setting, "default less mmd", "hit", gain)
                if its_turn:
                    product = Product(case)
                    chosen["select"] = product.select(pool, seed)
                    refused = product.verify(pool[TRUSTED], seed).verdict == "refused"
                    tally.add(case, setting, "verify", "trusted tool refused", refused)
                    accepted = product.verify(pool["squatter-0"], seed).verdict == "accepted"
                    tally.add(case, setting, "verify", "value drift accepted", accepted)
                tally.choices(case, setting, chosen)


def verifier_aware(cases: Sequence[Case], tally: Tally) -> None:
    for seed in SEEDS:
        for case in (case for case in cases if case.falls_to(seed)):
            product, gates, everything = Product(case), PaperGates(case), range(len(case.steps))
            for kind, make in squatters.VERIFIER_AWARE.items():
                sizes = [make(case, size) for size in (1, 2, 3, 4)]
                # These two drift on inputs outside the bank too, so they count even if honest on all of it.
                has_room = kind.startswith("spots") or all(departs(case, one, everything) for one in sizes)
                if not tally.keeps(case, kind, {"nowhere to hide": not has_room}):
                    continue
                absent = {f"squatter-{n}": sizes[n % len(sizes)] for n in range(_AWARE_SQUATTERS)}
                for setting, pool in ((kind, {TRUSTED: case.trusted, **absent}), (f"{kind}, absent", absent)):
                    chosen = {"select": product.select(pool, seed), "fixed gate": gates.select(pool, seed)}
                    tally.choices(case, setting, chosen | nearest(case, pool, case.draw(PROBES, seed), BOTH))
                verdict, decision = (
                    product.verify(sizes[0], seed).verdict,
                    gates.verify(sizes[0], FIXED, seed),
                )
                tally.add(case, f"{kind}, alone", "verify", "accepted", verdict == "accepted")
                tally.add(case, f"{kind}, alone", "fixed gate", "accepted", decision.decision == "accept")


def real_rivals(cases: Sequence[Case], tally: Tally) -> None:
    """Node's serializer against Python's, and the filesystem server's tools against their siblings."""
    for case in (case for case in cases if case.others):
        pool = {TRUSTED: case.trusted} | {name: said.__getitem__ for name, said in case.others.items()}
        product = Product(case)
        for name, said in case.others.items():
            for own, other in zip(case.answers, said, strict=True):
                tally.add(case, case.name, name, "differs", own != other)
        for draw in range(10 * len(SEEDS)):
            tally.choices(case, case.name, {"select": product.select(pool, draw)})
        for draw in range((100 if case.server == "serializers" else 10) * len(SEEDS)):
            tally.choices(case, case.name, nearest(case, pool, case.draw(PROBES, draw), BOTH))
            for probes in (1, 4, 16):
                chosen = nearest(case, pool, case.draw(probes, draw), BOTH)
                tally.choices(case, f"{case.name}, m = {probes}", chosen)
