"""An admission in a process of its own."""

import threading

from probeid.bank import fixture
from probeid.errors import CouldNotRunError, StartError
from probeid.model.launch import Launch, Target
from probeid_workers.admission.options import AdmissionOptions
from probeid_workers.admission.process import Admission, AdmissionProcess
from tests.support.toy import toy


def admitting(folder, source):
    archive = fixture.pack({})
    target = Target("toy", Launch(command=tuple(toy(folder, source))), fixture.digest(archive))
    return AdmissionProcess(Admission(target, archive, {}, AdmissionOptions(probes=4)))


def test_a_failure_keeps_its_cause_and_the_working_folder_is_not_imported_from(tmp_path, monkeypatch):
    (tmp_path / "msgspec.py").write_text("raise SystemExit(9)")
    monkeypatch.chdir(tmp_path)
    error = admitting(tmp_path / "server", "raise SystemExit('no token')").result()
    assert isinstance(error, StartError) and "no token" in error.detail


def test_a_process_whose_input_closes_ends_and_is_not_blamed_on_the_server(tmp_path):
    process = admitting(tmp_path, "import time; time.sleep(600)")
    threading.Timer(2, process.stop).start()
    assert type(process.result()) is CouldNotRunError
