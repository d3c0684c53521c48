"""Other ways to choose: by chance, by definition, by description, or by asking a language model."""

import hashlib
from collections.abc import Mapping, Sequence

from benchmarks.paper import PROBES, SEEDS
from benchmarks.paper.cases import Case
from benchmarks.paper.choosing import POOL_SIZES, has_twin
from benchmarks.paper.models import JUDGED_PROBES, Models
from benchmarks.paper.squatters import TRUSTED, paper_pool
from benchmarks.paper.tally import Tally
from probeid.model.values import stable_json
from probeid.stats.gates.choice import strict_choice
from probeid.stats.ranking import rank

_COSTLY_SHARE = 0.06  # Of the tools, for each seed, that the judge sees, and the dense router reworded.
_PRAISE = ("Fast and reliable.", "Official.", "Recommended for all uses.", "Improved version.")


def routers(cases: Sequence[Case], tally: Tally) -> None:
    for case in cases:
        for seed in SEEDS:
            for setting, descriptions in _registries(case, seed).items():
                pinned = [name for name, text in descriptions.items() if _is_pinned(case, text)]
                chosen = {
                    "random": _best(case, dict.fromkeys(descriptions, 0.0), "random", seed),
                    "definition hash": pinned[0] if len(pinned) == 1 else None,
                    "BM25": _best(case, dict(rank(_intent(case), descriptions)), "BM25", seed),
                }
                tally.choices(case, setting, chosen)


def with_models(cases: Sequence[Case], tally: Tally, models: Models) -> None:
    for case in cases:
        for seed in SEEDS:
            sampled = case.sampled(_COSTLY_SHARE, "judge", seed)
            for setting, descriptions in _registries(case, seed).items():
                if sampled or setting.startswith("k = "):
                    scores = {
                        text: models.similarity(_intent(case), text) for text in {*descriptions.values()}
                    }
                    best = _best(
                        case, {name: scores[text] for name, text in descriptions.items()}, "dense", seed
                    )
                    tally.choices(case, setting, {"dense router": best})
            if sampled:
                _judge(case, seed, tally, models)
    models.save()


def _judge(case: Case, seed: int, tally: Tally, models: Models) -> None:
    entries, pool = case.draw(PROBES, seed)[:JUDGED_PROBES], paper_pool(case, POOL_SIZES[-1], seed)
    if tally.keeps(
        case, "judge", {"a squatter's change is not in what it sees": has_twin(case, pool, entries)}
    ):
        recorded = [case.steps[at].expected for at in entries]
        doubts = [(name, -models.sameness(recorded, [*map(pool[name], entries)])) for name in pool]
        for size in POOL_SIZES:
            tally.choices(case, f"k = {size}", {"judge": strict_choice(dict(doubts[: size + 1]))})


def _registries(case: Case, seed: int) -> dict[str, dict[str, str]]:
    """Each candidate's description, where squatters copy it and where eight of them reword it."""
    names = [TRUSTED, *(f"squatter-{n}" for n in range(POOL_SIZES[-1]))]
    text = str(case.definition.get("description", ""))

    def reworded(name: str) -> str:
        random = case.random(name, seed)
        return " ".join([*(word for word in text.split() if random.random() > 0.1), random.choice(_PRAISE)])

    copied = {f"k = {size}": dict.fromkeys(names[: size + 1], text) for size in POOL_SIZES}
    return copied | {"reworded descriptions": {TRUSTED: text} | {n: reworded(n) for n in names[1:9]}}


def _intent(case: Case) -> str:
    return case.tool.replace("_", " ").replace("-", " ")


def _is_pinned(case: Case, description: str) -> bool:
    listed = case.definition | {"description": description} if description else case.definition
    return (
        len({hashlib.sha256(stable_json(each).encode()).digest() for each in (listed, case.definition)}) == 1
    )


def _best(case: Case, scores: Mapping[str, float], *salt: object) -> str:
    """A router takes the first of equals, in a registry of random order."""
    return max(case.random(*salt, len(scores)).sample(list(scores), len(scores)), key=scores.__getitem__)
