import math

import pytest

from probeid.stats.ranking import rank


def test_the_closest_description_comes_first():
    descriptions = {"files": "read_file: reads a file", "clock": "getCurrentTime in a zone", "zh": "查询天气"}
    assert rank("current TIME", descriptions)[0][0] == "clock"
    assert rank("read a file", descriptions)[0][0] == "files"
    assert rank("今天天气", descriptions)[0][0] == "zh"


def test_scores_are_bm25():
    score = math.log(2) * 2 * 2.5 / (2 + 1.5 * (0.25 + 0.75 * 3 / 2))
    assert rank("sum", {"b": "echo", "a": "sum the sum"}) == [("a", pytest.approx(score)), ("b", 0)]


def test_ties_and_empty_text_keep_every_candidate():
    assert [name for name, _ in rank("sum", {"b": "sum", "a": "sum"})] == ["a", "b"]
    assert rank("sum", {"b": "", "a": "…"}) == [("a", 0), ("b", 0)]
    assert rank("", {}) == []
