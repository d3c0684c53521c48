"""The launches that people type in their own project's folder."""

import json
import shlex

import pytest

from probeid.errors import UsageError
from probeid.model.launch import Target
from probeid_orchestrator.launch.build import build_launch
from probeid_orchestrator.launch.subjects import build_subject, with_admitted_env
from probeid_workers.install import prepare
from tests.support.client_configs import save
from tests.support.sandboxes import run

SCRIPTS = {
    "start": "node main.js",
    "serve": "cross-env MODE='a b' runner main.js --fast",
    "outer": "npm run -s serve -- inner",
    "both": "tsc && node main.js",
    "piped": "node main.js > log",
    "expanding": 'node "$ENTRY"',
    "prebuilt": "tsc",
    "built": "node main.js",
    "loop": "npm run loop",
    "keyed": "API_KEY=planted-secret node main.js",
    "greedy": "A='${secret:HOME}' node main.js",
}
EXPORTS = {".": {"types": "./no.d.ts", "import": "./a.mjs", "require": "./b.cjs"}, "./x/*": "./*.cjs"}


@pytest.fixture
def project(tmp_path):
    files = {
        "package.json": json.dumps({"version": "1.2.3", "main": "main.js", "scripts": SCRIPTS}),
        "main.js": "const {MODE, npm_package_version: v} = process.env;"
        "console.log(...[globalThis.hook, MODE, v, ...process.argv.slice(2)].filter(Boolean))",
        "node_modules/hook/package.json": json.dumps({"exports": EXPORTS}),
        "node_modules/hook/a.mjs": "globalThis.hook = 'imported'",
        "node_modules/hook/b.cjs": "globalThis.hook = 'required'",
        "node_modules/dotenv/config.js": "",
        "node_modules/tsx/index.js": "",
        "tsconfig.json": "{}",
        ".env": "MODE=filed\nAPI_KEY=planted-secret\n",
    }
    for name, text in files.items():
        save(tmp_path / "app", name, text)
    save(tmp_path / "app", "node_modules/.bin/runner", '#!/bin/sh\nexec /usr/bin/env node "$@"\n').chmod(
        0o755
    )
    return tmp_path / "app"


def built(line, folder, **settings):
    return build_launch(shlex.split(line), cwd=folder, **settings)


def prepared(launch):
    return prepare(Target("one", launch, ""))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("npm start", "1.2.3"),
        ("npm run outer --silent -- last", "a b 1.2.3 --fast inner last"),
        ("node --import hook main.js", "imported"),
        ("node -r hook -r dotenv/config main", "required filed"),
        ("env 'NODE_OPTIONS=--require hook/x/b' node --no-warnings --env-file .env .", "required filed"),
    ],
)
def test_it_runs_in_a_sandbox_as_in_its_folder(project, line, said):
    ready = prepared(built(line, project).launch)
    assert run(*ready.command, env=ready.env, mounts=ready.mounts)[0].strip() == said


@pytest.mark.parametrize(
    "line",
    [
        "npm --prefix app start",
        "npm run --ignore-scripts built --prefix=app",
        "pnpm -C app run start",
        "yarn --cwd app start",
        "yarn --cwd app node main.js",
    ],
)
def test_every_runner_leads_to_the_same_command(project, line):
    assert built(line, project.parent).launch.command == ("node", str(project / "main.js"))


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        *((f"npm run {name}", "needs a shell") for name in ("both", "piped", "expanding")),
        ("npm run built", "then launch `npm run --ignore-scripts built`"),
        ("npm run loop", "starts itself"),
        ("npm run absent", "no script `absent`"),
        ("npm run greedy", "cannot ask for your secret HOME"),
        ("npm start -w server", "--prefix ITS_FOLDER"),
        ("node --import absent main.js", "absent is not installed"),
        ("node --env-file absent main.js", "Cannot read"),
        ("poetry run server", "poetry env info --path"),
    ],
)
def test_what_cannot_work_says_what_to_do(project, line, advice):
    with pytest.raises(UsageError, match=advice):
        built(line, project)


@pytest.mark.parametrize("line", ["npm run keyed", "node --env-file=.env main.js"])
def test_a_credential_in_the_project_is_not_stored(project, line):
    result = built(line, project)
    assert result.secrets == {"API_KEY": "planted-secret"}
    assert "planted-secret" not in repr((result.launch, result.notes))


@pytest.mark.parametrize("edit", [{"serve": "node other.js"}, {"preouter": "node other.js"}])
def test_a_stored_command_does_not_answer_for_a_script_that_has_changed(project, edit):
    launch = built("npm run outer", project).launch
    save(project, "package.json", json.dumps({"version": "2.0.0", "scripts": SCRIPTS | {"lint": "x"}}))
    assert prepared(launch).env["npm_package_version"] == "2.0.0"
    save(project, "package.json", json.dumps({"scripts": SCRIPTS | edit}))
    with pytest.raises(UsageError, match="has changed"):
        prepared(launch)


def test_a_projects_settings_pass_to_no_other_command(project):
    admitted = built("npm start", project, env={"NODE_OPTIONS": "--import tsx"}).launch
    assert admitted.env["TSX_TSCONFIG_PATH"] == str(project / "tsconfig.json")
    candidate = with_admitted_env(build_subject("one", command=["other"]), admitted).launch
    assert candidate.env.keys() == {"NODE_OPTIONS", "TSX_DISABLE_CACHE"}


def test_uv_run_takes_the_environment_that_uv_would(tmp_path, monkeypatch):
    script, settings = save(tmp_path, "part/main.py", ""), save(tmp_path, "part/my.yaml", "")
    line = "uv --directory part run --extra all main.py --config my.yaml"
    assert built(line, tmp_path).launch.command == ("python3", str(script), "--config", str(settings))

    for name in (".venv/pyvenv.cfg", ".venv/bin/python", "part/pyproject.toml"):
        save(tmp_path, name, "[project]")
    with pytest.raises(UsageError, match=r"run `uv sync` in .*/part first"):
        built(line, tmp_path)
    save(tmp_path, "pyproject.toml", "[tool.uv.workspace]")
    assert built(line, tmp_path).launch.command[0] == str(tmp_path / ".venv/bin/python")
    assert built("poetry run python", tmp_path).launch.command == (str(tmp_path / ".venv/bin/python"),)
