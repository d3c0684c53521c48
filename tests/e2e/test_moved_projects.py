"""A bank holds for the same server in another folder."""

import json
import shutil

import pytest

from tests.support.command import Workspace
from tests.support.toy import toy

NOTES = """
import os
ROOT = sys.argv[1]

@tool(description=f"Finds a note in {ROOT}.")
def locate(name: str):
    return [os.path.join(ROOT, name), os.path.dirname(ROOT), sorted(os.listdir(ROOT))]

@tool
def own_data(name: str):
    return [name, os.path.exists(os.path.join(os.path.dirname(__file__), "docs", "private.txt"))]
"""


@pytest.fixture(scope="module")
def admitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    python, *_ = toy(folder, NOTES, "project")
    project = Workspace(folder / "project")
    (project.folder / "docs").mkdir()
    (project.folder / "docs" / "private.txt").write_text("mine")
    server = {"command": python, "args": ["-S", "server.py", "./docs"]}
    (project.folder / "mcp.json").write_text(json.dumps({"mcpServers": {"notes": server}}))
    project.run("admit", "--config", "mcp.json", "--probes", 8)
    return project


@pytest.mark.parametrize("is_drifted", [False, True])
def test_a_clone_with_a_relative_data_folder(admitted, tmp_path, is_drifted):
    clone = Workspace(shutil.copytree(admitted.folder, tmp_path / "ci" / "checkout"))
    if is_drifted:
        script = clone.folder / "server.py"
        script.write_text(script.read_text().replace("os.path.join(ROOT, name)", "ROOT + '/old/' + name"))
    hidden = admitted.folder.rename(admitted.folder.with_name("elsewhere"))
    try:
        (report,) = clone.json("audit", "--config", "mcp.json", code=int(is_drifted))["servers"]
    finally:
        hidden.rename(admitted.folder)
    verdicts = {tool["name"]: tool["verdict"] for tool in report["tools"]}
    assert verdicts == {"locate": "refused" if is_drifted else "accepted", "own_data": "accepted"}
    assert any(str(clone.folder / "docs") in warning for warning in report["warnings"])
