import pytest

from probeid import limits
from probeid.bank.model import Entry, Step
from probeid.model.calls import Call, Observation
from probeid.summary.weak import weakness
from tests.support.reports import HOSTILE, answer


def failing(text, label="error", value="notes", **channels):
    output = {"content": [{"type": "text", "text": text}]}
    return Step(Call("t", {"path": value}), Observation("error", output, **channels), label)


def hint_for(*steps):
    return weakness("t", [Entry((step,), ("t",)) for step in steps], replays=10, mismatches=0)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("SHOP_API_KEY environment variable is required", "--secret SHOP_API_KEY"),
        ("Invalid API key", "--secret KEY"),
        ("MISSING_API_KEY: set SHOP_SITE and SHOP_TOKEN (API_ERROR)", "--secret SHOP_TOKEN"),
        ("Request failed with status code 401", "--secret KEY"),
        ("You are not logged in", "--secret KEY"),
        ("SHOP_REGION is not set", "--env SHOP_REGION=VALUE"),
        ("spawnSync kubectl ENOENT", "program or library is missing"),
        ("[Errno 2] No such file or directory: 'ffmpeg'", "program or library is missing"),
        ("/bin/sh: 1: convert: not found", "program or library is missing"),
        ("Executable doesn't exist at /opt/browser", "program or library is missing"),
        ("[Errno 2] No such file or directory: 'notes'", "file or record is missing"),
        ("ENOENT: no such file or directory, open '/data/index.json'", "file or record is missing"),
        ("no such table: orders", "file or record is missing"),
        ("connect ECONNREFUSED 192.0.2.1:27017", "--network"),
        ("[Errno -3] Temporary failure in name resolution", "--network"),
        ("The operation timed out", "--timeout"),
        ("Rate limit exceeded", "PROBEID_RATE_LIMIT"),
        ("EROFS: read-only file system, mkdir '/srv/cache'", "--data"),
        ("Open a document first", "calls in order"),
        ("Invalid token at position 3", "rejects the made-up arguments"),
        ("timeout must be positive", "rejects the made-up arguments"),
        ("Nope", "--fixture, or working calls"),
    ],
)
def test_the_advice_follows_the_error(error, advice):
    said, _, advised = hint_for(failing(error)).rpartition("; ")
    assert error[:20] in said and advice in advised


def test_the_commonest_error_is_found_among_echoes_and_gives_no_probe_away():
    missing = [failing(f"Sheet {name} not found", value=name) for name in ("alpha", "login", "gamma")]
    broken = [failing("path is required", "invalid")] * 9
    hint = hint_for(*[failing("Invalid API key")] * 2, *broken, *missing[1:], missing[0])
    assert "most often 'Sheet … not found'; a file or record is missing" in hint


def test_a_vague_error_after_an_attempt_to_connect_is_put_down_to_the_network():
    assert "--network" in hint_for(failing("Oops", network=[{"kind": "tcp", "host": "example.invalid"}]))


def test_hangs_constant_answers_and_empty_ones_have_their_own_advice():
    assert "--timeout" in hint_for(Step(Call("t", {}), Observation("timeout"), "error"))
    steps = [Step(Call("t", {"n": n}), answer("Please set SHOP_TOKEN"), "real") for n in range(8)]
    assert "it was 'Please set SHOP_TOKEN'; it needs credentials" in hint_for(*steps)
    empty = Step(Call("t", {}), answer("[]"), "real")
    assert hint_for(empty).startswith("its answers were all empty: give it data")
    assert "'no such table: a'" in hint_for(empty, *[failing("no such table: a")] * 2)


@pytest.mark.parametrize("text", [*HOSTILE, "\x1b" * 50_000, "A_" * 50_000], ids=lambda text: ascii(text[:9]))
def test_an_error_is_quoted_short_and_escaped(text):
    hint = hint_for(failing(text))
    assert hint.isprintable() and len(hint) < 2 * limits.QUOTED_CHARACTERS
