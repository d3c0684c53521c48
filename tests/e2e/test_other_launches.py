"""What a client would really start: with other settings, or from a copy that is already installed."""

import json
import os
import subprocess

import pytest
from msgspec.structs import replace
from uv import find_uv_bin

from probeid.model.launch import Watch
from probeid_orchestrator.launch.build import build_launch
from tests.support.banks import default_store, run
from tests.support.packages import admit, checked, greeter_registry
from tests.support.toy import toy

SOURCE = "@tool\ndef double(n: int):\n    return 2 * n"
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "say", "arguments": {"n": 1}}}


def config(folder, command, **env):
    path = folder / "mcp.json"
    path.write_text(
        json.dumps({"mcpServers": {"toy": {"command": command[0], "args": command[1:], "env": env}}})
    )
    return f"--config={path}"


def test_a_setting_that_weakens_tls_refuses_and_others_are_listed(tmp_path):
    command = toy(tmp_path, SOURCE)
    admit(config(tmp_path, command))
    assert checked("audit", config(tmp_path, command), code=0)["warnings"] == []
    harmless = {"NODE_OPTIONS": "--max-old-space-size=512", "API_KEY": "made-up-for-this-test"}
    server = checked("audit", config(tmp_path, command, **harmless), code=0)
    assert server["warnings"] == ["Not the signed launch: it adds the variables API_KEY, NODE_OPTIONS."]
    assert harmless["API_KEY"] not in json.dumps(server)

    weakened = config(tmp_path, command, NODE_TLS_REJECT_UNAUTHORIZED="0")
    server = checked("audit", weakened, code=1)
    assert server["reason"] == "launch changed: NODE_TLS_REJECT_UNAUTHORIZED weakens TLS"
    compared = run("compare", "toy", "--env=PYTHONHTTPSVERIFY=0", "--budget=2", "--", *command)
    assert (compared.exit_code, "PYTHONHTTPSVERIFY weakens TLS" in compared.stdout) == (1, True)

    bank = default_store().load("toy").bank
    default_store().save(
        "toy", bank.launch, replace(bank.recording, watch=Watch()), bank.fixture, replace=True
    )
    assert "admitted anew would refuse" in checked("audit", weakened, code=0)["warnings"][-1]
    assert "weakens TLS" in " ".join(run("show", "toy").stdout.split())


def test_the_folder_of_a_module_is_the_server_and_not_other_code(tmp_path):
    python = toy(tmp_path, SOURCE, "first")[:2]
    toy(tmp_path, SOURCE, "second")
    (tmp_path / "other").mkdir()
    command = ("--", *python, "-m", "server")
    admit("toy", f"--env=PYTHONPATH={tmp_path}/first", *command)
    checked("verify", "toy", f"--env=PYTHONPATH={tmp_path}/second", *command, code=0)
    server = checked("verify", "toy", f"--env=PYTHONPATH={tmp_path}/other:{tmp_path}/first", *command, code=1)
    assert server["reason"] == "launch changed: PYTHONPATH loads code"


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in (
        "npm_config_prefix",
        "npm_config_cache",
        "UV_TOOL_DIR",
        "UV_TOOL_BIN_DIR",
        "UV_CACHE_DIR",
    ):
        monkeypatch.setenv(variable, str(tmp_path / variable.lower()))
    monkeypatch.setenv("npm_config_update_notifier", "false")
    monkeypatch.setenv("PATH", f"{os.path.dirname(find_uv_bin())}:{os.environ['PATH']}")  # noqa: PTH120
    with greeter_registry(tmp_path, monkeypatch) as served:
        yield served


@pytest.mark.parametrize(
    ("install", "same", "other"),
    [
        (
            "npm install --global --ignore-scripts --no-audit greeter",
            ["npx -y greeter", "npx greeter@1.0.0", "npx greeter@^1"],
            ["npx greeter@latest", "npx greeter@^2", "npx -p greeter greeter", "pnpm dlx greeter"],
        ),
        (
            "uv tool install greeter",
            ["uvx greeter", "uvx greeter>=1", "uvx --with words greeter"],
            [
                *("uvx greeter@latest", "uvx greeter==2", "uvx --isolated greeter", "pipx run greeter"),
                *(
                    "uvx --with more greeter",
                    "uvx --prerelease=allow greeter",
                    "uvx --python 2 greeter",
                    "uvx --no-build greeter",
                ),
            ],
        ),
    ],
    ids=["npm", "uv"],
)
def test_an_installed_copy_is_what_gets_checked(served, tmp_path, install, same, other):
    command = same[0].split()
    admit(config(tmp_path, command))
    subprocess.run(install.split(), check=True, capture_output=True)
    assert [line for line in (*same, *other) if build_launch(line.split()).launch.mounts] == same
    assert str(tmp_path) in checked("audit", config(tmp_path, command), code=0)["launch"]["command"][0]

    (file,) = [
        *tmp_path.glob("npm_config_prefix/**/words/index.js"),
        *tmp_path.glob("uv_tool_dir/*/lib/**/words.py"),
    ]
    changed = file.read_text().replace("hello", "goodbye")
    file.unlink()  # It may be a hard link into a cache.
    file.write_text(changed)
    client = subprocess.run(command, input=f"{json.dumps(CALL)}\n", capture_output=True, text=True)
    assert "goodbye 1" in client.stdout, client.stderr
    assert checked("audit", config(tmp_path, command), code=1)["tools"][0]["verdict"] == "refused"
