"""What a user installs runs outside the checkout."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.command import PROBEID

CHECKOUT = Path(__file__).parents[2]


def run(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def installed(source, folder):
    environment = folder / "environment"
    run(find_uv_bin(), "venv", "--python", sys.executable, environment)
    run(find_uv_bin(), "pip", "install", "--python", environment, source)
    run(environment / "bin" / "probeid", "report", "--help")
    return environment


def test_the_demo_runs_from_a_fresh_install(tmp_path):
    run(
        find_uv_bin(),
        "build",
        "--wheel",
        "--python",
        sys.executable,
        "--out-dir",
        tmp_path / "dist",
        CHECKOUT,
    )
    environment = installed(next((tmp_path / "dist").glob("*.whl")), tmp_path)
    demo = json.loads(run(environment / "bin" / "probeid", "demo", "--json", cwd=tmp_path).stdout)
    assert demo["sandbox"] == "bwrap"
    assert [report["verdict"] for report in demo["reports"]] == ["accepted", "refused", "selected"]
    assert "value /= 2" in json.dumps(demo["comparison"]["servers"][0]["tools"][0]["evidence"])


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_git_holds_every_file_of_the_packages(tmp_path):
    (site,) = installed(f"git+{CHECKOUT.as_uri()}", tmp_path).glob("lib/python*/site-packages")
    committed = run("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=CHECKOUT).stdout
    files = re.findall(r"^(?:(?:sandbox|workers|orchestrator)/)?(probeid\w*/.+)", committed, re.MULTILINE)
    assert "probeid_sandbox/clock/clock.c" in files
    assert [file for file in files if not (site / file).is_file()] == []


def test_the_demo_runs_without_a_sandbox_and_says_so(tmp_path):
    done = run(PROBEID, "demo", cwd=tmp_path, env=os.environ | {"PATH": str(tmp_path)})
    assert "No sandbox works here" in done.stderr
    assert all(verdict in done.stdout for verdict in ("ACCEPTED", "REFUSED", "SELECTED"))
    assert not Path(os.environ["PROBEID_HOME"]).exists()
