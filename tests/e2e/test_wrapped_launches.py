"""Launches that are read before they are run, through the real command."""

import os
import subprocess
import sys

import pytest

from probeid.errors import CouldNotRunError, InstallError
from probeid.model.launch import Launch, Target
from probeid_orchestrator.launch.build import build_launch
from probeid_workers.fleet.policy import WorkerPolicy
from probeid_workers.install import forget_resolutions, prepare
from tests.support.packages import PYTHON_SERVER, greeter_registry, publish_words

BACKEND = """
import zipfile

def build_wheel(folder, *_):
    with zipfile.ZipFile(f"{folder}/from_git-1-py3-none-any.whl", "w") as wheel:
        wheel.write("from_git.py")
        info = "from_git-1.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: from-git\\nVersion: 1")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\\nserve = from_git:main")
        wheel.writestr(f"{info}/RECORD", "")
    return "from_git-1-py3-none-any.whl"
"""


@pytest.fixture
def registry(tmp_path, monkeypatch):
    forget_resolutions()
    with greeter_registry(tmp_path, monkeypatch) as served:
        yield served


def test_a_shell_line_with_accents_is_admitted_in_an_ascii_locale_and_holds_under_utf_8(tmp_path):
    source = PYTHON_SERVER.replace("import words", "import os").replace("words.WORD", "os.environ['WORD']")
    (tmp_path / "café.py").write_text(f"{source}\nassert os.environ['WORD'] == 'h\\xe9'\nmain()", "utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def probeid(*words, **env):
        command = [sys.executable, "-m", "probeid_orchestrator", *words]
        done = subprocess.run(command, env=os.environ | env, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr

    probeid("admit", "one", "--probes=8", "--env=WORD=hé", "--", "sh", "-c", "uv run café.py", **ascii_only)
    probeid("verify", "one", "--depth=0")


def test_constraints_hold_a_dependency_back(registry, tmp_path):
    publish_words(registry, "1.1.0")
    (tmp_path / "pins.txt").write_text("words<1.1\n")
    launch = build_launch(["uvx", "-c", "pins.txt", "greeter"], cwd=tmp_path).launch
    assert prepare(Target("one", launch, "")).packages["words"] == "1.0.0"


def test_a_package_from_git_is_built_only_if_allowed_and_is_recorded_by_its_commit(registry, tmp_path):
    (project := tmp_path / "project").mkdir()
    system = '[build-system]\nrequires = []\nbuild-backend = "make"\nbackend-path = ["."]'
    for name, text in {"pyproject.toml": system, "make.py": BACKEND, "from_git.py": ""}.items():
        (project / name).write_text(text)
    git = "git -c user.name=a -c user.email=a@example.invalid"
    steps = f"git init -q && git add . && {git} commit -qm a && git update-server-info && git rev-parse HEAD"
    commit = subprocess.check_output(steps, shell=True, cwd=project, text=True).strip()
    for file in filter(os.path.isfile, (project / ".git").rglob("*")):
        registry.pages[f"/a/b.git/{file.relative_to(project / '.git')}"] = ("text/plain", file.read_bytes())
    registry.pages["/a/b.git/info/refs?service=git-upload-pack"] = registry.pages["/a/b.git/info/refs"]
    command = ("uvx", "--from", f"git+{registry.url}/a/b.git", "serve")

    with pytest.raises(InstallError, match="--allow-scripts permits that"):
        prepare(Target("one", Launch(command), ""))
    allowed = Target("one", Launch(command, allow_scripts=True), "")
    with pytest.raises(CouldNotRunError, match="--allow-network"):
        WorkerPolicy(scripts=True).permit(allowed, b"")
    assert registry.requests == []
    assert prepare(allowed).packages == {"from-git": f"{command[2]}@{commit}"}
