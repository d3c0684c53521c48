import asyncio
import re
import shutil
import threading
from pathlib import Path

import pytest

from probeid_orchestrator import api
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
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for example in examples:
        exec(example, {})
    assert len(examples) == 2
    assert capsys.readouterr().out.startswith("add accepted")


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
    with pytest.raises(api.UsageError, match="no bank named"):
        api.verify("adder")
