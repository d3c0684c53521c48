import asyncio
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import probeid
from probeid.bank.fixture import unpack
from probeid_orchestrator import api
from tests.support.banks import default_store
from tests.support.command import Workspace
from tests.support.toy import toy

PAGE = Path(__file__).parents[2] / "docs" / "python.md"
ADDER = """
@tool
def add(a: int, b: int):
    return a + b
"""


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(toy(tmp_path, ADDER)[-1], "server.py")
    Workspace(tmp_path).config(adder=[sys.executable, "server.py"]).rename(".mcp.json")
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for example in examples:
        exec(example, {})
    assert len(examples) == 2
    assert re.match("add accepted.*\n# ProbeID: accepted", capsys.readouterr().out)


def test_the_package_gives_the_names_of_the_api_module():
    assert {name: getattr(probeid, name) for name in dir(probeid) if name in api.__all__} == {
        name: getattr(api, name) for name in api.__all__
    }
    with pytest.raises(AttributeError, match="prepare_check"):
        _ = probeid.prepare_check


def test_the_method_loads_without_the_orchestrator():
    script = """
import importlib, pkgutil, sys
import probeid
from probeid import limits

dir(probeid)
for module in pkgutil.walk_packages(probeid.__path__, "probeid."):
    importlib.import_module(module.name)
print("probeid_orchestrator" in sys.modules)
probeid.verify
print("probeid_orchestrator" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


def test_a_refusal_is_a_report_and_cancelling_stops_a_run(tmp_path):
    asyncio.run(api.admit_async("adder", api.Server(toy(tmp_path, ADDER)), probes=64))
    changed = api.Server(toy(tmp_path, ADDER.replace("a + b", "a - b"), "changed"))
    report = asyncio.run(api.verify_async("adder", changed))
    assert (report.verdict, report.exit_code) == ("refused", 1)

    events, cancelled = [], threading.Event()

    async def cancel_at_first_event():
        loop = asyncio.get_running_loop()

        def on_event(event):
            events.append(event)
            loop.call_soon_threadsafe(task.cancel)
            cancelled.wait()

        task = asyncio.create_task(api.verify_async("adder", on_event=on_event))
        with pytest.raises(asyncio.CancelledError):
            await task
        cancelled.set()

    asyncio.run(cancel_at_first_event())
    assert len(events) == 1


def test_mistakes_are_raised():
    with pytest.raises(TypeError, match="tolerence"):
        api.verify("adder", tolerence=0.01)
    with pytest.raises(TypeError, match="list of words"):
        api.admit("adder", api.Server("python server.py"))
    with pytest.raises(TypeError, match="`mounts` takes a list"):
        api.admit("adder", api.Server(["true"], mounts="/srv"))
    with pytest.raises(TypeError, match="`names` takes a list"):
        api.audit("mcp.json", names="adder")
    with pytest.raises(api.UsageError, match=r"absent\.json"):
        api.audit("absent.json")
    with pytest.raises(api.UsageError, match="no bank named"):
        api.verify("adder")


@pytest.mark.parametrize(
    "setting", [{"depth": -1}, {"timeout": 0}, {"timeout": float("nan")}, {"sandbox": "off"}], ids=str
)
def test_a_value_that_the_command_would_refuse_is_refused(setting):
    with pytest.raises(api.UsageError, match=next(iter(setting))):
        api.verify("adder", **setting)


def test_replacing_keeps_the_fixture_and_choosing_among_none_is_no_success(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "note.txt").write_text("kept")
    server = api.Server(toy(tmp_path, ADDER))
    api.admit("adder", server, probes=2, fixture=tmp_path / "data")
    api.admit("adder", server, probes=2, replace=True)
    assert list(unpack(default_store().load("adder").bank.fixture)) == ["note.txt"]
    assert api.select("adder", {}).exit_code == 3
