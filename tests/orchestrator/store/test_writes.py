"""Whatever happens to a writer, the store holds the old bank or the new one."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from probeid import limits
from probeid.errors import CouldNotRunError, NoBankError, UsageError
from probeid.model.launch import Launch
from probeid_orchestrator.store import Home, Store
from probeid_orchestrator.store.exposure import record_exposure
from probeid_orchestrator.store.files import transaction
from tests.support.banks import default_store, files_in, greeting_in, run, save
from tests.support.reports import refusal

STEPS = {"open", "write", "flush", "fsync", "replace", "mkdir", "unlink", "flock"}
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def store():
    return default_store()


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def interrupt():
    raise KeyboardInterrupt


def disk_full():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def save_until(store, step, mishap):
    """Saves in a child that meets the mishap before its `step`th file operation. False if there is none."""
    child = os.fork()
    if child:
        return os.waitpid(child, 0)[1] != 0
    steps = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in STEPS and next(steps) == step:
            mishap()

    try:
        sys.setprofile(watch)
        save(store, greeting="new", replace=True)
    finally:
        os._exit(next(steps) > step)


@pytest.mark.parametrize("mishap", [kill, interrupt, disk_full])
@pytest.mark.parametrize("earlier", [None, "old"])
def test_a_mishap_at_each_step_leaves_the_old_bank_or_the_new(tmp_path, mishap, earlier):
    outcomes = set()
    for step in itertools.count():
        store = Store(tmp_path / str(step) / "store", Home(tmp_path / str(step) / "home"))
        if earlier:
            save(store, greeting=earlier)
        before = files_in(store.folder)
        if not save_until(store, step, mishap):
            break
        found = greeting_in(store) if store.names() else None
        outcomes.add(found)
        if found == earlier and mishap is not kill:
            assert files_in(store.folder) == before
        if found == "new" and earlier:
            assert [path.read_bytes() for path in store.folder.glob("earlier/*.bank")] == [
                before["banks/demo.bank"]
            ]
        save(store, greeting="next", replace=True)
        assert greeting_in(store) == "next"
    assert outcomes == {earlier, "new"}


FILL = """
import os
from probeid.bank.fixture import Member, pack
from probeid.errors import CouldNotRunError
from tests.support.banks import *
store = default_store()
save(store, greeting="old")
before = files_in(store.folder)
large = pack({"a": Member("file", os.urandom(99_000))})
try:
    store.save("demo", LAUNCH, recording("new"), large, replace=True)
except CouldNotRunError as error:
    print(error)
print(greeting_in(store), files_in(store.folder) == before)
"""


def test_a_disk_that_really_fills_keeps_the_old_bank(store):
    store.folder.mkdir()
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "65536", "--tmpfs", str(store.folder)]
    done = subprocess.run(
        [*small_disk, sys.executable, "-c", FILL],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == [
        f"cannot write to {store.folder}: No space left on device",
        "old True",
    ]


def in_parallel(task, writers=6):
    with ThreadPoolExecutor(writers) as pool:  # Each opens the folder anew, so they lock as processes do.
        return [pool.submit(task, number) for number in range(writers)]


def test_one_of_several_first_writers_wins(store):
    attempts = in_parallel(lambda number: save(default_store(), greeting=number))
    (winner,) = [number for number, attempt in enumerate(attempts) if not attempt.exception()]
    assert greeting_in(store) == winner
    assert sum(isinstance(attempt.exception(), UsageError) for attempt in attempts) == 5
    assert len(store.home.known_keys()) == 1


def test_writers_take_turns_and_a_reader_never_sees_a_bad_bank(store):
    save(store)

    def work(number):
        act = (lambda: store.load("demo")) if number % 2 else (lambda: save(store, replace=True))
        return [act().bank.sequence for _ in range(40 if number % 2 else 4)]

    sequences = [attempt.result() for attempt in in_parallel(work)]
    assert sorted(itertools.chain(*sequences[::2])) == list(range(2, 14))
    assert all(seen == sorted(seen) for seen in sequences[1::2])
    assert len(list(store.folder.glob("earlier/*.bank"))) == 12


def test_a_writer_that_is_stuck_is_not_waited_for_without_end(store, monkeypatch):
    monkeypatch.setattr(limits, "STORE_LOCK_SECONDS", 0.2)
    with transaction(store.folder), pytest.raises(CouldNotRunError, match="still writing"):
        save(store)


def test_a_bank_is_not_overwritten_unasked(store):
    save(store)
    with pytest.raises(UsageError, match="--replace"):
        save(store, greeting="new")
    assert greeting_in(store) == "hello"


@pytest.mark.parametrize("name", ["", "../x", "a/b", "a\\b", ".x", "-x", " x", "a\nb", "a\u202e", "é" * 65])
def test_a_bad_name_writes_nothing(store, name):
    with pytest.raises(UsageError, match="cannot name a bank"):
        save(store, name)
    assert not store.folder.exists()


def test_an_unknown_bank_lists_those_there_are(store):
    save(store, "a.b")
    with pytest.raises(NoBankError, match=r"it has a\.b"):
        store.load("demo")


def test_git_is_offered_the_banks_and_nothing_else(store):
    bank = save(store).bank
    store.save_report(refusal())
    record_exposure(store.folder, bank, Launch(url="https://example.invalid"), [0])
    assert not store.in_repository()
    subprocess.run(["git", "init", "-q"], cwd=store.folder, check=True)
    listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=store.folder)
    assert listed.split() == [b".gitignore", b"banks/demo.bank"]
    assert store.in_repository()


def test_exposure_adds_up_for_each_candidate_until_the_bank_is_renewed(store):
    bank = save(store).bank
    first, second = Launch(url="https://a.example.invalid"), Launch(url="https://b.example.invalid")
    assert record_exposure(store.folder, bank, first, [0]) == []
    assert record_exposure(store.folder, bank, first, [0]) == []
    assert record_exposure(store.folder, bank, second, [1]) == []
    (warning,) = record_exposure(store.folder, bank, first, [1])
    assert "2 of the bank's 3 entries" in warning
    assert record_exposure(store.folder, save(store, replace=True).bank, first, [2]) == []


def test_only_recent_runs_are_kept(store, monkeypatch):
    monkeypatch.setattr(limits, "SAVED_REPORTS", 2)
    for _ in range(4):
        store.save_report(refusal())
    assert sorted(int(path.stem) for path in store.folder.glob("runs/*")) == [3, 4]
    assert store.last_report("everything") == refusal()


def test_a_damaged_run_does_not_let_an_older_one_pass_for_the_last(store):
    store.save_report(refusal())
    store.save_report(refusal())
    max(store.folder.glob("runs/*")).write_text("{")
    result = run("report")
    assert result.exit_code == 2
    assert "damaged" in result.stderr


def test_a_run_that_cannot_be_saved_only_warns(store, caplog):
    store.save_report(refusal())
    shutil.rmtree(store.folder / "runs")
    (store.folder / "runs").touch()
    store.save_report(refusal())
    assert "not saved" in caplog.text
