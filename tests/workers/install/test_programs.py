"""Which executable runs for a registry's entry."""

import json
import sys
from pathlib import Path

import pytest

from probeid.errors import InstallError
from probeid.launchers import parse
from probeid.model.launch import Launch
from probeid_workers.install.installers.npm import NpmInstaller
from probeid_workers.install.installers.python import PythonInstaller


def program(install, own, *command, untrusted=True):
    files = {
        "node_modules/the-zoo/package.json": json.dumps(
            {"name": "the-zoo", "bin": {one: one for one in own}}
        ),
        "lib/python3/site-packages/the_zoo-1.0.dist-info/RECORD": "".join(
            f"../../../bin/{one},,\n" for one in own
        ),
        "lib/python3/site-packages/mcp-1.0.dist-info/RECORD": "../../../bin/mcp,,\n",
        **{f"{folder}/{name}": "" for folder in ("bin", "node_modules/.bin") for name in (*own, "mcp")},
    }
    for name, text in files.items():
        (install / name).parent.mkdir(parents=True, exist_ok=True)
        (install / name).write_text(text)
    request, launch = parse(command), Launch(command, untrusted=untrusted)
    is_npm = command[0] == "npx"
    installer = (
        NpmInstaller(request, launch)
        if is_npm
        else PythonInstaller(request, launch, Path(sys.executable), False)
    )
    return Path(installer.entry(install, install).command[0]).name


@pytest.mark.parametrize("runner", ["npx", "uvx"])
@pytest.mark.parametrize("own", [["serve"], ["zoo-mcp", "cli"], ["the-zoo", "zoo-mcp"]])
def test_an_entry_runs_its_packages_likely_server(tmp_path, runner, own):
    assert program(tmp_path, own, runner, "the-zoo@1.0") == own[0]


@pytest.mark.parametrize(("runner", "flag"), [("npx", "--package"), ("uvx", "--from")])
def test_nothing_is_guessed_among_several_or_for_a_typed_launch_or_a_named_program(tmp_path, runner, flag):
    with pytest.raises(InstallError, match="executable"):
        program(tmp_path, ["a-mcp", "b-mcp"], runner, "the-zoo")
    with pytest.raises(InstallError, match="executable"):
        program(tmp_path, ["zoo-mcp", "cli"], runner, "the-zoo", untrusted=False)
    with pytest.raises(InstallError, match="executable named gone"):
        program(tmp_path, ["zoo-mcp", "cli"], runner, f"{flag}=the-zoo", "gone")
