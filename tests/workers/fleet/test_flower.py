"""A real Flower shows each batch with its run, server and counts, and nothing that was asked or answered."""

import json
import os
import sys
from ast import literal_eval
from base64 import b64encode
from contextlib import closing, suppress
from urllib.error import URLError
from urllib.request import ProxyHandler, Request, build_opener

from probeid_orchestrator.engine.executors.celery import CeleryExecutor
from tests.support import fleet
from tests.support.toy import toy

SERVER = """
@tool
def ask(question: str):
    return "private-answer"

if "--fail" in sys.argv:
    sys.exit("private-stderr")
"""


def test_flower_lists_the_batches_and_none_of_their_content(tmp_path):
    port, command = fleet.free_port(), toy(tmp_path, SERVER)
    questions = [("ask", {"question": f"private-probe {n}"}) for n in range(3)]

    def get(path):
        login = {"Authorization": f"Basic {b64encode(b'admin:flower').decode()}"}
        with suppress(URLError):
            return (
                build_opener(ProxyHandler({}))
                .open(Request(f"http://127.0.0.1:{port}{path}", headers=login))
                .read()
                .decode()
            )

    def finished_tasks():
        tasks = json.loads(get("/api/tasks") or "{}").values()
        return {
            task["kwargs"]: task["result"] for task in tasks if task["state"] == "SUCCESS" and task["kwargs"]
        }

    with fleet.redis_server(tmp_path, "--requirepass", "private-password") as url:
        url = url.replace("//", "//:private-password@")
        flower = [sys.executable, "-m", "celery", "-A", "probeid_workers.fleet.monitor", "flower"]
        flower += ["--address=127.0.0.1", f"--port={port}", "--basic-auth=admin:flower"]
        with (
            fleet.Process(flower, "Connected to", env=os.environ | {"PROBEID_BROKER": url}, cwd=tmp_path),
            fleet.worker(url, "--concurrency", 1, "--allow-mount", tmp_path / "server"),
            closing(CeleryExecutor(url)) as executor,
        ):
            fleet.eventually(
                lambda: "probeid-" in (get("/api/workers?status=1") or ""), "Flower to see the worker"
            )
            good = fleet.batch_of(command, questions, name="weather", env={"SETTING": "private-setting"})
            assert fleet.run_to_end(executor, *good)[0] == ["private-answer"] * 3
            failed = fleet.run_to_end(
                executor, *fleet.batch_of([*command, "--fail"], questions, name="broken")
            )[1]
            assert "private-stderr" in failed.detail
            fleet.eventually(lambda: len(finished_tasks()) == 2, "Flower to see both tasks")
            tasks = [literal_eval(asked) | literal_eval(result) for asked, result in finished_tasks().items()]
            pages = {path: get(path) for path in ("/api/tasks", "/api/workers?refresh=1", "/metrics")}

    shown = {task["server"]: (task["probes"], task["answered"], task["outcome"]) for task in tasks}
    assert shown == {"weather": (3, 3, "finished"), "broken": (3, 0, "failed to start")}
    assert len({task["run"] for task in tasks}) == 1
    assert 'task="probeid.batch",type="task-succeeded"' in pages["/metrics"]
    assert not [path for path, page in pages.items() if "private-" in page]
