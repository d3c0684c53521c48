"""A server that keeps its data beside its own code."""

import shutil
import sys
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from probeid.bank.fixture import pack
from probeid.model.launch import Launch, Target, Watch
from probeid_workers.hosts.code_layer import code_layer
from probeid_workers.install import prepare
from probeid_workers.install.own_code import own_files
from probeid_workers.server import ObservedServer
from tests.support.banks import default_store, files_in, run
from tests.support.client_configs import save
from tests.support.packages import NODE_SERVER
from tests.support.toy import RUNTIME, toy

NOTES = """
    from pathlib import Path
    NOTES = Path(__file__).with_name("notes") / "all.txt"

    @tool
    def note(text: str):
        NOTES.parent.mkdir(exist_ok=True)
        with NOTES.open("a") as file:
            file.write(ascii(text))
        return NOTES.stat().st_size
"""


def test_it_is_accepted_elsewhere_and_after_real_use_and_refused_when_it_stores_something_else(tmp_path):
    command = toy(tmp_path, NOTES)
    before = files_in(tmp_path)
    done = run("admit", "notes", "--probes=12", "--", *command)
    assert done.exit_code == 0, done.output
    assert files_in(tmp_path) == before
    watch = default_store().load("notes").bank.recording.watch
    assert (watch.state_files, watch.written_folders) == (("/(code)/notes/all.txt",), ("/(code)/notes",))

    used = toy(tmp_path, NOTES, "used")
    save(tmp_path, "used/notes/all.txt", "the user's own")
    done = run("verify", "notes", "--depth=0", "--", *used)
    assert done.exit_code == 0, done.output
    assert "is unchecked: /(code)/notes/all.txt" in " ".join(done.output.split())

    drifted = toy(tmp_path, NOTES.replace("ascii(text)", "ascii(text)[::-1]"), "drifted")
    done = run("verify", "notes", "--depth=0", "--", *drifted)
    assert (done.exit_code, "/(code)/notes/all.txt" in done.output) == (1, True), done.output


GREETER = """
    import logging
    from pathlib import Path
    HERE = Path(__file__).parent
    logging.basicConfig(filename=HERE / "server.log")
    if not (HERE / "greeting").exists():
        (HERE / "greeting").write_text("hello")

    @tool
    def greet(name: str):
        logging.warning("greeted")
        return (HERE / "greeting").read_text() + name
"""


def test_an_old_log_does_not_count_and_settings_that_it_wrote_at_start_do(tmp_path):
    command = toy(tmp_path, GREETER, "used")
    save(tmp_path, "used/server.log", "old\n")
    done = run("admit", "greeter", "--probes=12", "--", *command)
    assert done.exit_code == 0, done.output

    clone = toy(tmp_path, GREETER, "clone")
    done = run("verify", "greeter", "--depth=0", "--", *clone)
    assert (done.exit_code, "hidden" in done.output) == (0, False), done.output
    save(tmp_path, "clone/greeting", "goodbye")
    assert run("verify", "greeter", "--depth=0", "--", *clone).exit_code == 1


def test_only_plain_data_of_a_local_project_is_hidden(tmp_path):
    command = toy(tmp_path, NOTES, "app")
    for name in ("notes.json", "plugin.py", "plugins/a.txt"):
        save(tmp_path, f"app/{name}", "")
    (tmp_path / "app/link").symlink_to("notes.json")
    names = tuple(f"/(code)/{name}" for name in ("notes.json", "plugin.py", "plugins", "link", "missing"))
    target = Target("one", Launch(tuple(command)), "", watch=Watch(writable_code=True, state_files=names))
    local = prepare(target)
    assert code_layer(target, local).absent == {"/(code)/notes.json"}
    assert not code_layer(target, replace(local, binds={"/opt/server": str(tmp_path / "app")})).absent


def in_node_modules(folder):
    save(folder, "node_modules/words/index.js", "module.exports = 'hello'")
    save(folder, "node_modules/notes/package.json", '{"name": "notes"}')
    writing = "try { require('fs').writeFileSync(__dirname + '/../state', 'kept') } catch {}"
    script = save(folder, "node_modules/notes/dist/main.js", NODE_SERVER + writing)
    return shutil.which("node"), str(script)


def in_a_venv(folder):
    venv.create(folder, symlinks=True)
    site = Path(folder, f"lib/python3.{sys.version_info.minor}/site-packages")
    save(site, "words/__init__.py", "")
    save(site, "notes/__init__.py", "")
    writing = """
import contextlib, pathlib, words
with contextlib.suppress(OSError):
    (pathlib.Path(__file__).parents[2] / "state").write_text("kept")
serve()
"""
    save(site, "notes/__main__.py", RUNTIME + writing)
    return str(folder / "bin/python"), "-m", "notes"


@pytest.mark.parametrize("install", [in_node_modules, in_a_venv])
def test_an_installed_package_may_write_unless_its_bank_is_older(tmp_path, install):
    launch = Launch(install(tmp_path / "install"))
    for watch, files in ((Watch(writable_code=True), {"/(code)/state": "kept"}), (Watch(), {})):
        with ObservedServer(Target("one", launch, "", watch=watch), pack({}), {}) as server:
            assert server.start()[1].files == files


def test_the_search_for_its_code_is_repeated_only_once_the_script_has_changed(tmp_path, monkeypatch):
    searches = []
    monkeypatch.setattr(
        "probeid_workers.hosts.code_layer.own_files", lambda one: searches.append(one) or own_files(one)
    )
    for name in ("old", "newer"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    (script := tmp_path / "bin" / "serve").parent.mkdir()
    launch = Launch((str(script),), env={"PYTHONPATH": str(tmp_path)})
    target = Target("one", launch, "", watch=Watch(writable_code=True))
    for name in ("old", "newer"):
        script.write_text(f"#!/usr/bin/python3\nfrom {name} import main\nsys.exit(main())\n")
        script.chmod(0o755)
        assert {code_layer(target, prepare(target)).start for _ in range(3)} == {str(tmp_path / name)}
    assert len(searches) == 2
