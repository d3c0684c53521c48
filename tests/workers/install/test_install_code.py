"""Which files count as install code, in real folders and real installs."""

import json

import pytest

from probeid.code.install_code import new_steps
from probeid.model.launch import Launch, Target
from probeid_workers.install import forget_resolutions
from probeid_workers.install.digests.take import take_inventory
from probeid_workers.install.install_code import npm, python
from tests.support.packages import greeter_registry, publish_words

BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/words-%(v)s-py3-none-any.whl", "w") as wheel:
        metadata = "Metadata-Version: 2.1\\nName: words\\nVersion: %(v)s"
        wheel.writestr("words-%(v)s.dist-info/METADATA", metadata)
        wheel.writestr("words-%(v)s.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("words-%(v)s.dist-info/RECORD", "")
    return "words-%(v)s-py3-none-any.whl"
"""


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def package(install, name, files=None, **manifest):
    write(install / "node_modules" / name, {"package.json": manifest, **(files or {})})


def reached(steps):
    return {(step.package, step.trigger): set(step.files) for step in steps}


def installed(*command, **launch):
    forget_resolutions()
    return take_inventory(Target("greeter", Launch(command, **launch), "")).install_code


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("node lib/a", {"lib/a.js", "lib/b.js"}),
        ("cd lib && A=1 node --no-warnings a.js || true", {"lib/a.js", "lib/b.js"}),
        ("""node -e "try{require('./lib/b')}catch(e){}" """, {"lib/b.js"}),
        ("npm run fetch", {"lib/b.js"}),
        ("./run.sh", {"run.sh", "lib/b.js"}),
        ("node starts.js", {"starts.js", "lib/b.js"}),
        ("node built.js", {"built.js", "lib/b.js", "server.js"}),
        ("node itself.mjs", {"itself.mjs", "lib/b.js"}),
        ("helper --quiet", {"helper/cli.js"}),
        ("chmod +x server.js", set()),
        ("node outside.js; node ../../secret.js", set()),
    ],
)
def test_the_files_that_a_script_runs(tmp_path, script, files):
    sources = {
        "lib/a.js": "require('./b'); require('../package.json'); require('helper/cli.js')",
        "lib/b.js": "",
        "run.sh": '#!/bin/sh\nif true; then node "$HERE/lib/b.js"; fi',
        "starts.js": "const b = __dirname + '/lib/b.js'; require('child_process').fork(b, ['server.js'])",
        "built.js": "require(path.join(__dirname, 'lib', 'b')); cp.fork(__dirname + '/server.js')",
        "itself.mjs": "await import('one/inner')",
        "server.js": "",
    }
    scripts = {"preinstall": script, "fetch": "node lib/b.js", "prepare": "node server.js"}
    package(tmp_path, "one", sources, scripts=scripts, bin="server.js", exports={"./inner": "./lib/b.js"})
    package(tmp_path, "helper", {"cli.js": ""})
    write(tmp_path, {"secret.js": "", "node_modules/.bin/other": ""})
    (tmp_path / "node_modules/.bin/helper").symlink_to("../helper/cli.js")
    (tmp_path / "node_modules/one/outside.js").symlink_to(tmp_path / "secret.js")
    assert reached(npm.installed_steps(tmp_path)) == {("one", "preinstall"): files}


def test_a_gyp_build_and_a_script_that_only_the_registry_names(tmp_path):
    gyp = {
        "binding.gyp": "# See unused.sh\n{'includes': ['a.gypi']}",
        "a.gypi": "'<!(node ask.js)'",
        "ask.js": "",
        "unused.sh": "",
    }
    package(tmp_path, "one/node_modules/@my/native", gyp)
    lock = {"packages": {"node_modules/one": {"version": "1.0.0", "hasInstallScript": True}}}
    write(tmp_path, {"package-lock.json": lock})
    assert reached(npm.installed_steps(tmp_path)) == {
        ("one", "install"): set(),
        ("@my/native", "install"): {"binding.gyp", "a.gypi", "ask.js"},
    }


def test_a_project_counts_only_what_it_depends_on(tmp_path):
    scripts = {"postinstall": "true"}
    own = {"dependencies": {"one": "1"}, "devDependencies": {"linter": "1"}, "scripts": scripts}
    write(tmp_path, {"package.json": own})
    package(tmp_path, "one", optionalDependencies={"two": "1"})
    package(tmp_path, "two", scripts=scripts, dependencies={"one": "1"})
    package(tmp_path, "linter", scripts=scripts)
    assert [step.package for step in npm.project_steps(tmp_path)] == ["two"]


def test_only_new_and_changed_steps_are_evidence(tmp_path):
    def release(version, **scripts):
        package(tmp_path, "one", {"a.js": "// For Node 1.0.0 and later."}, version=version, scripts=scripts)
        return npm.installed_steps(tmp_path)

    admitted = release("1.0.0", install="node a.js 1.0.0", postinstall="true")
    assert new_steps(admitted, release("1.0.1", install="node a.js 1.0.1")) == ()
    (evidence,) = new_steps(admitted, release("1.0.1", postinstall="false \ud800"))
    assert [(one.expected, one.observed) for one in evidence.differences] == [("true", "false \\ud800")]


def test_what_python_runs_as_it_starts(tmp_path):
    files = {
        "hook.pth": "# A comment.\nmore\nimport os, hook.start; __import__('other')",
        "hook/__init__.py": "",
        "hook/start.py": "",
        "hook/unused.py": "",
        "other.py": "",
        "more/sitecustomize/__init__.py": "",
        "My_Hook-1.0.dist-info/RECORD": "hook.pth,,\nmore/sitecustomize/__init__.py,,",
        "_virtualenv.pth": "import _virtualenv",
        "__editable__.own.pth": "import finder",
        "own-1.0.dist-info/RECORD": "__editable__.own.pth,,",
        "own-1.0.dist-info/direct_url.json": {"dir_info": {"editable": True}},
    }
    write(tmp_path, files)
    assert reached(python.start_steps(tmp_path, is_users=True)) == {
        ("my-hook", "hook.pth"): {"hook/__init__.py", "hook/start.py", "other.py"},
        ("my-hook", "sitecustomize"): {"more/sitecustomize/__init__.py"},
    }
    assert len(python.start_steps(tmp_path, is_users=False)) == 4  # A wheel could have shipped the others.


def test_an_allowed_script_cannot_remove_its_traces(tmp_path, monkeypatch):
    with greeter_registry(tmp_path, monkeypatch) as served:
        script = "echo {} > package.json; echo [] > ../../install-code.json"
        publish_words(served, "1.1.0", scripts={"postinstall": script})
        assert [step.command for step in installed("npx", "greeter", allow_scripts=True)] == [script]


def test_a_release_for_a_later_python_is_no_source_build(tmp_path, monkeypatch):
    with greeter_registry(tmp_path, monkeypatch) as served:
        served.publish_wheel("words", "1.1.0", "", python=">=3.99", tag="cp399")
        served.publish_source("words", "1.1.0", python=">=3.99")
        assert installed("uvx", "--with=words", "greeter") == ()
        served.publish_source("words", "1.2.0")
        assert [step.trigger for step in installed("uvx", "greeter")] == ["source build"]


def test_an_allowed_source_build_is_signed_by_its_build_code(tmp_path, monkeypatch):
    def release(version, more=""):
        project = '[build-system]\nrequires = []\nbuild-backend = "make"\nbackend-path = ["."]'
        files = {"pyproject.toml": project, "make.py": BACKEND % {"v": version} + more}
        served.publish_source("words", version, files)
        return installed("uvx", "greeter", allow_scripts=True)

    with greeter_registry(tmp_path, monkeypatch) as served:
        admitted = release("1.1.0")
        assert new_steps(admitted, release("1.2.0")) == ()
        (evidence,) = new_steps(admitted, release("1.3.0", "print()"))
    assert evidence.differences[0].path == ("words", "source build", "make.py")


def test_a_script_for_another_platform_is_new_unless_its_package_had_one(tmp_path):
    locked = {"node_modules/watcher": {"version": "1.0.0", "os": ["darwin"], "hasInstallScript": True}}
    write(tmp_path, {"package-lock.json": {"packages": locked}})
    here = npm.installed_steps(tmp_path)
    assert [one.summary for one in new_steps([], here)] == [
        "install code of watcher: new script for another platform"
    ]
    package(tmp_path, "watcher", scripts={"install": "true"})
    assert new_steps(npm.installed_steps(tmp_path), here) == ()
