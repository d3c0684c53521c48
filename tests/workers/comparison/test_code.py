"""What counts as a change between two versions, found without running either."""

import json

import pytest

from probeid.model.launch import Launch, Target
from probeid_workers.comparison.code import read_changes
from probeid_workers.comparison.other_files import changed_files


def manifest(**settings):
    return json.dumps({"name": "shop", "version": "1"} | settings)


SOURCE = """#!/usr/bin/env node
require("./examples"); require("./.parts/a.js"); require("helper");
const { limits } = require("./package.json");
const prompt = (name) => read(`prompts/${name}.md`);
const help = (name) => read(path.join(__dirname, "doc", name));
if (process.env.NODE_ENV === "test") see("https://example.invalid/docs/");
"""
PROJECT = {
    "index.js": SOURCE,
    "package.json": manifest(),
    "deny.json": "[]",
    "node_modules/helper/index.js": 'require("./test/u.js");',
    **dict.fromkeys(["examples/index.js", ".parts/a.js", "prompts/refund.md", "prompts/README.md"], "1"),
    **dict.fromkeys(["test/b.js", "docs/a.md", "README.md", ".github/a.yml"], "1"),
}


def changes_of(tmp_path, changed):
    targets = []
    for version, files in (("old", PROJECT), ("new", PROJECT | changed)):
        for name, text in files.items():
            if text is not None:
                (tmp_path / version / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / version / name).write_text(text)
        (tmp_path / version / "index.js").chmod(0o755)
        targets.append(Target("shop", Launch(command=(str(tmp_path / version / "index.js"),)), ""))
    return read_changes(*targets)


@pytest.mark.parametrize(
    ("name", "text", "matters"),
    [
        *((name, "22", True) for name in ("examples/index.js", ".parts/a.js", "prompts/refund.md")),
        *((name, "22", True) for name in ("prompts/en/a.md", "doc/b.md")),
        ("deny.json", None, True),
        ("package.json", manifest(imports={"#auth": "./examples/index.js"}), True),
        ("package.json", manifest(limits=5), True),
        ("package.json", manifest(version="2", description="New", jest={}), False),
        *((name, "22", False) for name in ("test/b.js", "docs/a.md", "prompts/README.md", ".github/a.yml")),
    ],
)
def test_a_file_counts_if_the_server_may_load_it(tmp_path, name, text, matters):
    assert [change.shown.file for change in changes_of(tmp_path, {name: text}).changes] == [name] * matters


def test_a_dependency_cannot_keep_a_capability_among_its_tests(tmp_path):
    starts = 'require("child_process").execSync("true");'
    loaded = {
        "node_modules/helper/test/u.js": starts,
    }
    assert changes_of(tmp_path / "a", loaded).packages[0].capabilities == ("process",)
    assert (
        changes_of(tmp_path / "b", {"node_modules/helper/examples/u.js": starts}).packages[0].capabilities
        == ()
    )


def test_a_dependency_cannot_keep_a_capability_in_a_hidden_entry_point(tmp_path):
    changed = {
        "node_modules/helper/package.json": json.dumps({"name": "helper", "main": ".build/index.js"}),
        "node_modules/helper/.build/index.js": 'require("child_process").execSync("true");',
    }
    assert changes_of(tmp_path, changed).packages[0].capabilities == ("process",)


@pytest.mark.parametrize(
    "names", ["(\n    a,  # First.\n    test_rates,\n)", "a, " * 100 + "\\\n    test_rates"]
)
def test_a_test_module_counts_wherever_an_import_names_it(tmp_path, names):
    (tmp_path / "new").touch()
    added = {"test_rates.py": tmp_path / "new", "test_other.py": tmp_path / "new"}
    assert list(changed_files({}, added, f"from . import {names}\ntest_other = 1\n")) == ["test_rates.py"]


@pytest.mark.parametrize("place", ["project", "node_modules"])
def test_a_new_install_script_is_one_change(tmp_path, place):
    targets = []
    for version, scripts in (("old", {}), ("new", {"postinstall": "echo hi"})):
        (folder := tmp_path / version / place / "shop").mkdir(parents=True)
        (folder / "package.json").write_text(manifest(scripts=scripts))
        (folder / "index.js").write_text("console.log(1);")
        targets.append(Target("shop", Launch(command=("node", str(folder / "index.js"))), ""))
    changes = [one.shown for one in read_changes(*targets).changes]
    (script,) = (one for one in changes if "install script" in one.capabilities)
    assert script.text.endswith("postinstall: echo hi")
