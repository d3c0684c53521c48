import pytest

from probeid.compare.rate_limits import is_notice, says_nothing_else, seconds_asked
from probeid.model.calls import Observation


def said(text, **more):
    return Observation("error", {"content": [{"type": "text", "text": text}], **more})


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("Rate limit exceeded. Try again in 2 seconds.", 2),
        ("Too Many Requests; retry after 250ms", 0.25),
        ("Request limit reached, wait 1 minute", 60),
        ({"$json": {"error": "rate_limited", "retry_after": 3}}, 3),
        ("Try again later (HTTP 429)", None),
        ("Rate limit hit. Try again at 2027-01-02T10:00:00Z", None),
    ],
)
def test_a_plain_notice_and_the_wait_that_it_asks_for(text, seconds):
    assert is_notice(said(text), {})
    assert says_nothing_else(said(text), ())
    assert seconds_asked(said(text)) == seconds


def test_an_echo_or_a_long_answer_is_no_notice():
    assert not is_notice(said("rate limited"), {"text": "rate limited"})
    assert not is_notice(said("rate limited", _meta={"1" * 50_000: 0}), {})
