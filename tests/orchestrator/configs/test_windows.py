"""Windows configs as WSL shows them, in made-up folders, and what is said on Windows itself."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from probeid_orchestrator.cli import probeid
from probeid_orchestrator.configs import find_configs, read_config
from probeid_sandbox.discovery.host_files import is_broad
from tests.support.client_configs import save, with_servers

DESKTOP = "AppData/Roaming/Claude/claude_desktop_config.json"
PLACES = (
    *(DESKTOP, ".claude.json", ".cursor/mcp.json", ".config/opencode/opencode.json"),
    *("AppData/Roaming/Zed/settings.json", "AppData/Roaming/Block/goose/config/config.yaml"),
    "AppData/Roaming/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    f"AppData/Local/Packages/Claude_abc/LocalCache/{DESKTOP.removeprefix('AppData/')}",
)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("WSL_DISTRO_NAME", "Ubuntu")
    (tmp_path / "mnt/c/Users/Default/AppData").mkdir(parents=True)
    return save(tmp_path, "mnt/c/Users/A B/app/dist/main.js", "").parents[2]


def server(home, **entry):
    return read_config(with_servers(home, DESKTOP, one=entry))[0]


def test_the_configs_of_this_windows_user_are_found(tmp_path, home, monkeypatch):
    saved = {save(home, place, "{}") for place in PLACES}
    assert set(find_configs(tmp_path)) == saved
    other = save(home.with_name("other"), DESKTOP, "{}")
    assert find_configs(tmp_path) == []
    monkeypatch.setenv("PATH", f"/bin:{home}/AppData/Local/Microsoft/WindowsApps")
    assert set(find_configs(tmp_path)) == saved
    monkeypatch.setenv("USERPROFILE", r"C:\Users\other")
    assert find_configs(tmp_path) == [other]


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "cmd", "args": ["/c", "node", r"C:\Users\A B\app\dist\main.js"]},
        {"command": r"C:\Program Files\nodejs\node.exe", "args": ["c:/Users/A B/app/dist/main.js"]},
        {"command": "cmd.exe", "args": ["/c", r'node "%UserProfile%\app\dist\main.js"']},
        {"command": "node", "args": [r"${env:USERPROFILE}\app\dist\main.js"], "env": {"Path": r"C:\a;C:\b"}},
        {"command": "node", "args": [r"dist\main.js"], "cwd": r"C:\Users\A B\app"},
        {
            "command": "wsl.exe",
            "args": ["-d", "ubuntu", "--cd", r"C:\Users\A B\app", "-e", "node", "dist/main.js"],
        },
    ],
)
def test_ways_to_start_a_script(home, entry):
    launch = server(home, **entry).built.launch
    assert (launch.command, launch.env) == (("node", f"{home}/app/dist/main.js"), {})


def test_only_paths_lose_their_backslashes(tmp_path, home):
    words = ["-y", "server", r"--root=D:\a\b", r"\\wsl$\Ubuntu\srv\a\b", r"\d+", r"FIRM\me"]
    built = server(home, command="npx.cmd", args=words, env={"DIR": r"D:\c"}).built
    assert built.launch.command == ("npx", *words[:2], f"--root={tmp_path}/mnt/d/a/b", "/srv/a/b", *words[4:])
    assert built.launch.env == {"DIR": f"{tmp_path}/mnt/d/c"} and "for Windows" in built.notes[0]


def test_a_windows_users_folder_is_not_taken_for_one_programs(home):
    assert [is_broad(folder) for folder in (home, home / "OneDrive/Desktop", home / "app")] == [
        True,
        True,
        False,
    ]


def test_only_listed_variables_pass_through_wsl(home):
    built = server(home, command="wsl", args=["server"], env={"A": "1", "B": "2", "WSLENV": "A/u"}).built
    assert built.launch.env == {"A": "1"} and "B: left out" in built.notes[0]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (r"C:\My Tools\server.exe", "server.exe runs only on Windows"),
        (r"C:\app\.venv\Scripts\python.exe", "python.exe runs only on Windows"),
        ("wsl -d Debian server", "distribution Debian"),
    ],
)
def test_what_would_be_another_server_in_wsl_is_not_run(home, command, cause):
    assert cause in str(server(home, command=command).error)


def test_a_client_on_windows_is_not_given_a_proxy_that_it_cannot_start(home):
    before = with_servers(home, DESKTOP, one={"command": "npx server"}).read_bytes()
    result = CliRunner().invoke(probeid, ["wrap", "--yes"])
    assert (result.exit_code, (home / DESKTOP).read_bytes()) == (2, before) and "on Windows" in result.output


ON_WINDOWS = """
import asyncio, click, runpy, sys
import probeid
sys.platform, sys.modules["fcntl"], sys.argv[1:] = "win32", None, ["doctor"]
for use in ("probeid.admit", "import probeid_orchestrator.api"):
    try:
        exec(use)
    except probeid.errors.CouldNotRunError as error:
        print(error)
runpy.run_module("probeid_orchestrator")
"""


def test_on_windows_itself_every_way_in_says_that_wsl_is_needed():
    ran = subprocess.run([sys.executable, "-c", ON_WINDOWS], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.count("needs WSL")) == (4, 2), ran.stderr
    assert ran.stderr.startswith("probeid: On Windows, ProbeID needs WSL")
