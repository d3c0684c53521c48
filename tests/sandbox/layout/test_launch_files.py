"""What a typed launch gets to see of the host: all its code, and nothing private."""

import shlex
import sys
from pathlib import Path

import pytest

from probeid.bank.fixture import pack, unpack
from probeid.errors import StartError
from probeid.model.launch import Target
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.launch.build import build_launch
from probeid_orchestrator.launch.subjects import as_admitted, with_admitted_env
from probeid_orchestrator.store import Home, Store
from probeid_orchestrator.store.fixtures import read_fixture
from probeid_sandbox.backends.bubblewrap.namespaces import unprivileged_user
from probeid_sandbox.interface import SandboxError
from probeid_workers.install import prepare
from probeid_workers.server import ObservedServer
from tests.support.client_configs import clients
from tests.support.command import Workspace
from tests.support.sandboxes import PYTHON, run
from tests.support.toy import RUNTIME

pytestmark = pytest.mark.xdist_group("launch-files")

MARK = "planted-private"


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def write(name, text=MARK, mode=0o644):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def output_of(*command, later_in=None, monkeypatch=None, stores=(), **settings):
    launch = build_launch(list(map(str, command)), **settings).launch
    if later_in:
        monkeypatch.chdir(later_in)
    ready = prepare(Target("one", launch, ""))
    return run(*ready.command, env=ready.env, mounts=ready.mounts, aliases=ready.aliases, stores=stores)[
        0
    ].strip()


def reader(*paths):
    """A program that prints those of these files that it can read, without their being its arguments."""
    return f"import os; print([path for path in {list(map(str, paths))} if os.path.isfile(path)])"


def venv(folder):
    python = Path(folder, "bin/python").absolute()
    write(f"{folder}/pyvenv.cfg", f"home = {Path(PYTHON).parent}\n")
    write(f"{folder}/lib/python3.{sys.version_info.minor}/site-packages/dependency.py", "WORD = 'found'")
    python.parent.mkdir()
    python.symlink_to(PYTHON)


@pytest.mark.parametrize("settings", [{}, {"mounts": ["."]}, {"env": {"PYTHONPATH": "."}}])
def test_no_bank_key_or_credential_comes_with_a_folder(project, monkeypatch, settings):
    monkeypatch.delenv("PROBEID_HOME")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(project / "config"))
    stores = Store(project / "node_modules/store", Home(project / "elsewhere")).private_folders
    private = [
        *(
            ".probeid/banks/a.bank",
            "other/banks/a.bank",
            "other/runs/1.json",
            "node_modules/store/runs/1.json",
        ),
        *("config/probeid/signing-key.pem", "config/probeid/oauth/a.json", "elsewhere/signing-key.pem"),
        *(".env", "deploy/id_rsa", "tls.key", ".mcp.json", ".mcp.json.bak", ".mcp.json.1.bak", ".env~"),
        *(place for place, _ in clients(["server"]).values()),
        *("config/goose/config.yaml.bak", "Code/User/mcp.json", "c/Users/me/AppData/Roaming/any.json"),
    ]
    shown = [write("words.txt"), write("app/config.yaml")]
    write("server.py", reader(*shown, *map(write, private)))
    assert output_of(PYTHON, "-S", "server.py", stores=stores, **settings) == str(list(map(str, shown)))


def test_the_store_in_use_is_hidden_from_each_command_and_from_the_fixture(project):
    kept = write("node_modules/store/runs/kept")  # Where no search looks.
    source = f"import os\nassert not any(map(os.path.exists, {[str(kept), '/data/store/runs']}))\n"
    server = write("server.py", f"{source}{RUNTIME}\n@tool\ndef say():\n    return 'hi'\nserve()")
    launch, store = ("--mount", project, "--", PYTHON, "-S", server), ("--store", "node_modules/store")
    workspace = Workspace(project)
    workspace.run("admit", "one", "--probes=2", "--fixture=node_modules", *launch, code=4)
    workspace.run("admit", "one", "--probes=2", "--fixture=node_modules", *store, *launch)
    assert workspace.run("replay", "one", "0", *store).stdout == "Entry 0 was answered as admitted.\n"
    assert workspace.json("verify", "one", *store)["verdict"] == "accepted"


def test_a_folder_that_is_only_mounted_keeps_its_history_but_not_its_banks(project, tmp_path):
    kept, left_out = write(tmp_path / "more/.git/HEAD"), write(tmp_path / "more/.probeid/banks/a.bank")
    write("server.py", reader(kept, left_out, write(tmp_path / "more/.env")))
    assert output_of(PYTHON, "-S", "server.py", mounts=["../more"]) == str([str(kept)])


def test_a_credential_file_is_shown_if_it_is_itself_mounted(project):
    write("server.py", reader(write(".env")))
    assert output_of(PYTHON, "-S", "server.py", mounts=[".env"]) == str([str(project / ".env")])


@pytest.mark.parametrize("name", [".probeid/banks/a.bank", "keys/signing-key.pem"])
def test_a_launch_cannot_ask_for_a_bank_or_a_key(project, name):
    with pytest.raises(SandboxError, match="banks or keys"):
        output_of("cat", f"--config={write(name)}")


@pytest.mark.parametrize(
    ("name", "text"), [(".kube/config", MARK), ("cert.pem", "-----BEGIN EC PRIVATE KEY-----")]
)
def test_a_credential_is_not_taken_for_settings(project, name, text):
    launch = build_launch(["server", "--config", str(write(name, text))]).launch
    assert (launch.mounts, list(launch.data_paths)) == ((), [str(project / name)])


def test_a_servers_symlinks_bring_in_nothing_private(project, tmp_path):
    note, key = write(tmp_path / "notes/a.txt"), write(tmp_path / "me/.ssh/deploy")
    (project / "node_modules").mkdir()
    for link, target in {"node_modules/a": note.parent, "b.py": note, "c": key.parent}.items():
        (project / link).symlink_to(target)
    write("run.sh", f"#!/bin/sh\n: b.py\ncat {note} {key} 2>/dev/null\necho done", 0o755)
    assert output_of("./run.sh", env={"PYTHONPATH": "."}) == "done"


def test_a_home_folder_on_a_search_path_is_not_mounted(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    write("helper.py", reader(write("diary.txt")))
    assert output_of(PYTHON, "-S", "-c", "import helper", env={"PYTHONPATH": str(project)}) == "[]"


def test_a_named_database_beside_the_script_is_not_shown(project):
    write("server.py", reader(write("notes.db")))
    assert output_of(PYTHON, "-S", "server.py", "--db", "notes.db") == "[]"


def test_a_fixture_takes_no_bank_or_key(project, monkeypatch):
    monkeypatch.setenv("PROBEID_HOME", str(project / "home"))
    stores = Store(project / "store", Home.default()).private_folders
    for name in ("a.txt", "home/signing-key.pem", "home/oauth/a.json", "store/banks/a.bank", "store/runs/1"):
        write(name)
    assert [name for name, one in unpack(read_fixture(project, stores)).items() if one.kind == "file"] == [
        "a.txt"
    ]


@pytest.mark.parametrize(
    "script",
    [
        'cd "$(dirname "$0")"\nexec .venv/bin/python server.py "$@"',
        'HERE=$(dirname "$0")\nexec "$HERE/.venv/bin/python" "${HERE}/server.py"',
        'cd "$(dirname "$0")" && PATH=$PWD/.venv/bin && . .venv/bin/activate && exec python server.py',
    ],
)
def test_a_shell_script_finds_the_interpreter_it_starts(project, script):
    venv(".venv")
    write(".venv/bin/activate", "")
    write("server.py", "import dependency; print(dependency.WORD)")
    write("run.sh", f"#!/bin/sh\n{script}\n", 0o755)
    assert output_of("./run.sh") == "found"


def test_a_shell_line_finds_code_in_a_folder_with_a_space(project):
    venv("my app/env")
    write("my app/server.py", "import dependency; print(dependency.WORD)")
    line = f"cd {shlex.quote(str(project / 'my app'))} && exec env/bin/python server.py"
    assert output_of("sh", "-c", line) == "found"


def test_packages_installed_for_the_user_are_found(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    write(tmp_path / f"me/.local/lib/python3.{sys.version_info.minor}/site-packages/dependency.py", "A = 7")
    write("server.py", "import dependency; print(dependency.A)")
    assert output_of(PYTHON, "server.py") == "7"


def test_a_module_that_only_its_owner_may_read_is_imported(project):
    write("parts/helper.py", "print('ran')", 0o600)
    write("server.py", "import parts.helper")
    assert output_of(PYTHON, "-S", "server.py") == "ran"


READS = """
import os
names = ("token.json", "vault/token.json", "deep/token.json", "open.txt")
print(*(name for name in names if os.access(f"{os.path.dirname(__file__)}/{name}", os.R_OK)))
"""


@pytest.mark.skipif(unprivileged_user() is None, reason="only root runs a server as another user")
@pytest.mark.parametrize("cause", [None, ".env", "deep/.env", "vault/.env", "helper.py", "deep/helper.py"])
def test_a_folder_that_is_shown_in_parts_keeps_its_closed_files_closed(project, cause):
    write("server.py", READS), write("open.txt"), write("deep/open.txt"), write("vault/token.json")
    for name in filter(None, ("token.json", "deep/token.json", cause)):
        write(name, mode=0o600)
    (project / "vault").chmod(0o700)
    assert output_of(PYTHON, "-S", "server.py") == "open.txt"


def test_a_bank_of_the_first_release_is_shown_what_it_was_recorded_with(project):
    write("server.py", READS), write(".env"), write("token.json", mode=0o600)
    ready = prepare(Target("one", build_launch([PYTHON, "-S", "server.py"]).launch, ""))
    assert run(*ready.command, mounts=ready.mounts, opens_parts=True)[0].strip() == "token.json"


@pytest.mark.parametrize("mode", [0o700, 0o755])
def test_a_project_with_only_closed_files_reads_its_own_data(project, mode):
    for name, text in (("server.py", READS), ("open.txt", ""), (".env", "")):
        write(name, text, 0o600)
    project.chmod(mode)
    assert output_of(PYTHON, "-S", "server.py") == "open.txt"


def test_a_closed_manifest_is_read_with_its_code(project):
    write("package.json", '{"type": "module", "imports": {"#word": "./word.js"}}', 0o600)
    write("word.js", "export default 'ran'"), write("main.js", "import word from '#word'; console.log(word)")
    assert output_of("node", "main.js") == "ran"


def test_a_large_project_that_only_its_owner_may_read_runs(project):
    for number in range(3_100):  # More files than bubblewrap takes mounts.
        write(f"parts/part{number}.py", "print('ran')", 0o600)
    (project / "parts").chmod(0o700)
    write("server.py", "import parts.part7")
    assert output_of(PYTHON, "-S", "server.py") == "ran"


def candidate(command, admitted):
    typed = Subject("one", build_launch(command).launch)
    return as_admitted(with_admitted_env(typed, admitted.launch), admitted.launch).launch


def test_a_candidate_gets_the_stand_in_for_data_in_a_variable_that_it_inherits(project, tmp_path):
    admitted = build_launch(["first"], env={"MEMORY_FILE": str(write(tmp_path / "notes/memory.json"))})
    aliases = prepare(Target("one", candidate(["second"], admitted), "")).aliases
    assert aliases == {str(tmp_path / "notes"): "/data"}


def test_a_mounted_credential_passes_to_no_other_command(project):
    admitted = build_launch(["first"], mounts=[write(".env"), write("words.txt")])
    assert candidate(["second"], admitted).mounts == (str(project / "words.txt"),)
    assert set(candidate(["first"], admitted).mounts) == set(admitted.launch.mounts)


def test_the_admitted_module_does_not_answer_for_an_installed_one(project, tmp_path, monkeypatch):
    write("dependency.py", "print('admitted')")
    admitted = build_launch([PYTHON, "-m", "dependency"])
    monkeypatch.chdir(tmp_path)
    venv("release")
    next(tmp_path.glob("release/lib/*/*/dependency.py")).write_text("print('released')")
    ready = prepare(Target("one", candidate(["release/bin/python", "-m", "dependency"], admitted), ""))
    assert run(*ready.command, env=ready.env, mounts=ready.mounts)[0] == "released\n"


def test_a_module_is_the_admitted_one_wherever_it_is_verified_from(project, tmp_path, monkeypatch):
    write("server.py", "print('admitted')")
    other = write(tmp_path / "other/server.py", "print('another')").parent
    assert output_of(PYTHON, "-S", "-m", "server", later_in=other, monkeypatch=monkeypatch) == "admitted"


def test_a_module_in_a_namespace_package_keeps_the_users_search_path(project):
    write("src/app/server.py", "import extra")
    write("more/extra.py", "print('ran')")
    assert output_of(PYTHON, "-S", "-m", "src.app.server", env={"PYTHONPATH": "more"}) == "ran"


def test_uv_run_finds_a_module_in_its_directory(project):
    venv("app/.venv")
    write("app/server.py", "import dependency; print(dependency.WORD)")
    assert output_of("uv", "--directory", "app", "run", "python", "-m", "server") == "found"


@pytest.mark.parametrize(
    ("source", "advice"), [("open('words.txt')", "--fixture"), ("open('/usr/server.log', 'w')", "read-only")]
)
def test_a_start_that_the_sandbox_spoils_says_so(project, source, advice):
    write("server.py", source)
    target = Target("one", build_launch([PYTHON, "-S", "server.py"]).launch, "")
    with pytest.raises(StartError) as caught, ObservedServer(target, pack({}), {}) as server:
        server.start()
    assert advice in caught.value.detail.splitlines()[-1]
