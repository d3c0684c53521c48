"""Whatever happens to a writer, a run is in the history whole or not at all."""

import itertools
import os
import signal
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from probeid_orchestrator.history.database import FILE_NAME, open_history
from probeid_orchestrator.history.model import ServerRecord, ToolRecord

STEPS = {"executemany", "execute", "close"}
TOOLS = (ToolRecord("one", "accepted"), ToolRecord("two", "accepted"))


def add_run(store):
    with open_history(store, create=True) as history, history.transaction():
        run = history.begin().id
        history.add(
            ServerRecord(run=run, time=datetime.now(UTC), name="demo", verdict="accepted", tools=TOOLS)
        )
        history.finish(run)


def whole_runs(store):
    with open_history(store, create=True) as history:
        records = history.of_server("demo")
        assert all(record.tools == TOOLS for record in records)
        assert (last := history.last_run("")) is None or last.finished
    return len(records)


def is_killed_at(store, step):
    if child := os.fork():
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])
    steps = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in STEPS and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.setprofile(watch)
        add_run(store)
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_each_step_of_the_first_write(tmp_path):
    outcomes = set()
    for step in itertools.count():
        store = tmp_path / str(step)
        if not is_killed_at(store, step):
            break
        outcomes.add(kept := whole_runs(store))
        add_run(store)
        assert whole_runs(store) == kept + 1
    assert outcomes == {0, 1}


def test_several_first_writers_lose_no_run(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_run, [tmp_path] * 12))
    assert whole_runs(tmp_path) == 12


def test_a_writer_waits_for_another_that_is_creating_the_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        release = threading.Timer(0.2, other.commit)
        release.start()
        try:
            add_run(tmp_path)
        finally:
            release.join()
    assert whole_runs(tmp_path) == 1
