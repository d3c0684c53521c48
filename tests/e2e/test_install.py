"""What a user installs runs outside the checkout."""

import json
import os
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


def wheel(folder):
    run(find_uv_bin(), "build", "--wheel", "--python", sys.executable, "--out-dir", folder / "dist", CHECKOUT)
    return next((folder / "dist").glob("*.whl"))


def git_address(folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_address])
def test_the_demo_runs_from_a_fresh_install(source, tmp_path):
    environment = tmp_path / "environment"
    run(find_uv_bin(), "venv", "--python", sys.executable, environment)
    run(find_uv_bin(), "pip", "install", "--python", environment, source(tmp_path))
    demo = json.loads(run(environment / "bin" / "probeid", "demo", "--json", cwd=tmp_path).stdout)
    assert demo["sandbox"] == "bwrap"
    assert [report["verdict"] for report in demo["reports"]] == ["accepted", "refused", "selected"]
    assert "value /= 2" in json.dumps(demo["comparison"]["servers"][0]["tools"][0]["evidence"])
    run(environment / "bin" / "probeid", "report", "--help")


def test_the_demo_runs_without_a_sandbox_and_says_so(tmp_path):
    done = run(PROBEID, "demo", cwd=tmp_path, env=os.environ | {"PATH": str(tmp_path)})
    assert "No sandbox works here" in done.stderr
    assert all(verdict in done.stdout for verdict in ("ACCEPTED", "REFUSED", "SELECTED"))
    assert not Path(os.environ["PROBEID_HOME"]).exists()
