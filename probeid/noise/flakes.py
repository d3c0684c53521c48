"""Stock answers, such as "Busy, try again", that now and then take the place of the real one.

A mask wide enough for both would allow any sentence. So they teach nothing, and count in the tool's own rate.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from probeid.calls import Observation
from probeid.noise.learn import Evidence
from probeid.noise.shapes import outline
from probeid.values import stable_json

_STEPS_INTERRUPTED = 3  # With fewer, it may be an answer of their own.
_MOST_FLAKY_SHARE = 1 / 3


def without_flakes(steps: Sequence[Evidence]) -> list[Evidence]:
    """For the steps of one tool."""
    interrupted: dict[str, set[str]] = defaultdict(set)  # By an answer, the usual ones that it displaced.
    strays: Counter[str] = Counter()
    for step in steps:
        seen = [step.expected, *step.replays]  # What a moved clock brings out is the calendar's doing.
        if all(one.output == step.expected.output for one in seen):
            continue
        usual = Counter(map(_text, seen)).most_common(1)[0][0]
        for text in map(_text, seen):
            interrupted[text].add(usual)
            strays[text] += text != usual
    flakes = {
        text
        for text, usuals in interrupted.items()
        if len(usuals) >= _STEPS_INTERRUPTED
        and sum(outline(usual) != outline(text) for usual in usuals) >= _STEPS_INTERRUPTED
    }
    calls = sum(1 + len(step.replays) for step in steps)
    if not flakes or sum(strays[text] for text in flakes) > _MOST_FLAKY_SHARE * calls:
        return list(steps)

    def alike(step: Evidence, replays: Sequence[Observation]) -> list[Observation]:
        return [] if _text(step.expected) in flakes else [one for one in replays if _text(one) not in flakes]

    return [step._replace(replays=alike(step, step.replays), moved=alike(step, step.moved)) for step in steps]


def _text(observation: Observation) -> str:
    return stable_json(observation.output)
