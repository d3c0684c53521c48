import time

import pytest

from probeid_sandbox.clock import AHEAD_VARIABLE
from probeid_sandbox.interface import SandboxError
from tests.support.sandboxes import Guest, run

DAY = 86_400


def days_ahead(seconds):
    return round((float(seconds) - time.time()) / DAY)


def test_the_clock_moves_under_a_running_command_and_stays_moved():
    with Guest(movable_clock=True) as guest:
        assert days_ahead(guest("time.time()")) == 0
        assert guest.sandbox.move_clock(800 * DAY)
        assert days_ahead(guest("time.time()")) == 800
        assert guest("import urllib.request; urllib.request.urlopen('https://example.invalid').status") == 200
        guest.sandbox.wipe()
        guest.restart()
        assert days_ahead(guest("time.time()")) == 800
        guest.sandbox.move_clock(0)
        assert days_ahead(guest("time.time()")) == 0


@pytest.mark.parametrize("days", [200, -200])
def test_sleeps_and_time_outs_keep_their_length(days):
    with Guest(movable_clock=True) as guest:
        guest("import multiprocessing, threading; begun = time.monotonic()")
        guest.sandbox.move_clock(days * DAY)
        guest(
            "time.sleep(0.1); threading.Event().wait(0.1); multiprocessing.Semaphore(0).acquire(timeout=0.1)"
        )
        assert 0.3 <= guest("time.monotonic() - begun") < DAY


def test_the_variable_sets_every_sandbox_ahead(monkeypatch):
    monkeypatch.setenv(AHEAD_VARIABLE, str(210 * DAY))
    assert days_ahead(run("node", "-e", "setTimeout(() => console.log(Date.now() / 1000), 20)")[0]) == 210
    assert days_ahead(run("date", "+%s")[0]) == 210


def test_a_clock_that_was_not_asked_for_does_not_move():
    with Guest() as guest:
        assert not guest.sandbox.move_clock(DAY)
        assert days_ahead(guest("time.time()")) == 0


@pytest.mark.parametrize(("backend", "value"), [("bwrap", "soon"), ("bwrap", "nan"), ("none", "60")])
def test_an_offset_that_cannot_be_honoured_is_an_error(monkeypatch, backend, value):
    monkeypatch.setenv(AHEAD_VARIABLE, value)
    with pytest.raises(SandboxError, match=AHEAD_VARIABLE):
        Guest(backend)
