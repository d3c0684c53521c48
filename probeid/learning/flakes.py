"""Stock answers, such as "Busy, try again", that now and then take the place of the real one.

A mask wide enough for both would allow any sentence. So they teach nothing, and count in the tool's own rate.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import mode

from probeid.compare.shapes import outline
from probeid.learning.masks.learn import StepReplays
from probeid.model.calls import Observation
from probeid.model.values import stable_json

_STEPS_INTERRUPTED = 3  # With fewer, it may be an answer of their own.
_MOST_FLAKY_SHARE = 1 / 3
_WORD = re.compile(r"[^\W\d_]+")


def without_flakes(steps: Sequence[StepReplays]) -> list[StepReplays]:
    """For the steps of one tool."""
    interrupted: dict[str, set[str]] = defaultdict(set)  # By an answer, the usual ones that it displaced.
    occurrences: Counter[str] = Counter()
    for step in steps:
        seen = [step.expected, *step.replays]  # What a moved clock brings out is the calendar's doing.
        if all(one.output == step.expected.output for one in seen):
            continue
        texts = list(map(_text, seen))
        form = mode(map(outline, texts))
        usual = mode(text for text in texts if outline(text) == form)
        for text in texts:
            if outline(text) != form:
                stock = outline(text) if _is_foreign(outline(text), form) else text  # It may hold an id.
                interrupted[stock].add(usual)
                occurrences[stock] += 1
    flakes = {stock for stock, usuals in interrupted.items() if len(usuals) >= _STEPS_INTERRUPTED}
    calls = sum(1 + len(step.replays) for step in steps)
    if not flakes or sum(occurrences[stock] for stock in flakes) > _MOST_FLAKY_SHARE * calls:
        return list(steps)

    def is_flake(one: Observation) -> bool:
        return (text := _text(one)) in flakes or outline(text) in flakes

    def alike(step: StepReplays, replays: Sequence[Observation]) -> list[Observation]:
        return [] if is_flake(step.expected) else [one for one in replays if not is_flake(one)]

    return [step._replace(replays=alike(step, step.replays), moved=alike(step, step.moved)) for step in steps]


def _is_foreign(form: str, usual_form: str) -> bool:
    """Whether it takes the usual answer's place, and is not that answer with a word or a field changed."""
    words, usual = set(_WORD.findall(form)), set(_WORD.findall(usual_form))
    return len(words - usual) > 1 and not usual <= words and len(words ^ usual) > len(words & usual)


def _text(observation: Observation) -> str:
    return stable_json(observation.output)
