"""Maximum mean discrepancy (MMD) between two sets of answers, under a character 4-gram kernel."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from probeid.model.calls import Observation
from probeid.model.values import stable_json

GRAM_CHARACTERS = 4
PERMUTATIONS_AT_ONCE = 2_000


def mmd(expected: Sequence[Observation], observed: Sequence[Observation]) -> float:
    """The unbiased estimate of MMD². It can be negative, and is for two equal sets of varied answers."""
    size = len(expected)
    if min(size, len(observed)) < 2:
        raise ValueError("MMD needs at least two answers on each side")
    kernel = _similarities([*expected, *observed])
    within = _mean_off_diagonal(kernel[:size, :size]) + _mean_off_diagonal(kernel[size:, size:])
    return within - 2 * float(kernel[:size, size:].mean())


def mmd_test(
    expected: Sequence[Observation], observed: Sequence[Observation], permutations: int = 999, seed: int = 0
) -> float:
    """The p-value of "each pair of answers to a probe comes from one distribution".

    Answers are swapped only within a pair, since those to different probes are not exchangeable.
    """
    size = len(expected)
    if size != len(observed) or not size:
        raise ValueError("the permutation test needs both answers to each of one or more probes")
    kernel = _similarities([*expected, *observed])
    agreement = kernel[:size, :size] + kernel[size:, size:] - kernel[:size, size:] - kernel[size:, :size]
    np.fill_diagonal(agreement, 0.0)
    threshold = agreement.sum() - 1e-9  # Ties count as extreme, whichever way they were rounded.
    random = np.random.default_rng(seed)
    as_extreme = 0
    for done in range(0, permutations, PERMUTATIONS_AT_ONCE):
        swaps = random.choice([-1.0, 1.0], size=(min(PERMUTATIONS_AT_ONCE, permutations - done), size))
        as_extreme += int((((swaps @ agreement) * swaps).sum(axis=1) >= threshold).sum())
    return (as_extreme + 1) / (permutations + 1)


def _similarities(answers: Sequence[Observation]) -> NDArray[np.float64]:
    """The cosine of the 4-gram counts of every pair, without a dense row for each answer."""
    vocabulary: dict[str, int] = {}
    grams, weights = [], []
    for answer in answers:
        text = stable_json({channel: value for channel, value in answer.tree().items() if value})
        counts = Counter(text[at : at + GRAM_CHARACTERS] for at in range(len(text) - GRAM_CHARACTERS + 1))
        grams.append(np.array([vocabulary.setdefault(gram, len(vocabulary)) for gram in counts]))
        vector = np.array(list(counts.values()), dtype=np.float64)
        weights.append(vector / np.linalg.norm(vector))
    all_grams, all_weights = np.concatenate(grams), np.concatenate(weights)
    starts = np.cumsum([0, *map(len, grams[:-1])])
    rows = []
    for own_grams, own_weights in zip(grams, weights, strict=True):
        dense = np.zeros(len(vocabulary))
        dense[own_grams] = own_weights
        rows.append(np.add.reduceat(dense[all_grams] * all_weights, starts))
    return np.array(rows)


def _mean_off_diagonal(square: NDArray[np.float64]) -> float:
    return float(square.sum() - square.trace()) / (len(square) * (len(square) - 1))
