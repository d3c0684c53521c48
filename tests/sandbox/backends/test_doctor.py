"""Each test gives `probeid doctor` a PATH with only the programs it is about."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from probeid_sandbox.backends.bubblewrap.advice import explain_failure
from tests.support.client_configs import save

BWRAP = Path("/usr/local/bin/bwrap")


def probeid(folder, *arguments, **scripts):
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    command = [sys.executable, "-m", "probeid_orchestrator", *arguments]
    env = {"PATH": str(folder), "HOME": str(folder)}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_a_working_sandbox_is_named(tmp_path):
    (tmp_path / "bwrap").symlink_to(shutil.which("bwrap"))
    done = probeid(tmp_path, "doctor", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["default"]) == (0, "bwrap")
    assert [found["works"] for found in report["sandboxes"]] == [True, False, False]
    assert "Install gcc" in report["features"][0]["detail"]


def test_each_failure_is_given_with_its_remedy(tmp_path):
    done = probeid(
        tmp_path, "doctor", docker="printf 'permission denied\\033[2J' >&2; exit 1", podman="echo x"
    )
    assert done.returncode == 4
    for words in ("apt install bubblewrap", "permission denied", "Start the engine", "update podman"):
        assert words in done.stdout
    assert "\033" not in done.stdout


def test_a_missing_sandbox_is_an_error_and_no_fallback(tmp_path):
    done = probeid(tmp_path, "admit", "toy", "--", shutil.which("touch"), str(tmp_path / "ran"))
    assert done.returncode == 4
    assert "No sandbox is available" in done.stderr
    assert not (tmp_path / "ran").exists()


def test_bubblewraps_own_words_are_passed_on(tmp_path):
    done = probeid(
        tmp_path, "doctor", bwrap="echo 'bwrap: No permissions to create a new namespace' >&2; exit 1"
    )
    assert done.returncode == 4
    assert "No permissions" in done.stdout


@pytest.mark.parametrize(
    ("setting", "value", "advice"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", f'profile bwrap "{BWRAP}" flags=(unconfined)'),
        ("kernel/apparmor_restrict_unprivileged_userns", "0", "In a container"),
        ("kernel/unprivileged_userns_clone", "0", "unprivileged_userns_clone=1"),
        ("user/max_user_namespaces", "0", "max_user_namespaces=15000"),
    ],
)
def test_the_setting_that_forbids_namespaces_is_named(tmp_path, setting, value, advice):
    save(tmp_path, f"proc/sys/{setting}", f"{value}\n")
    assert advice in explain_failure("It failed.", BWRAP, tmp_path)


def test_ubuntus_own_profile_is_to_be_replaced_until_it_is_disabled(tmp_path):
    save(tmp_path, "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n")
    stock = save(tmp_path, "etc/apparmor.d/bwrap-userns-restrict", "")
    advice = explain_failure("It failed.", BWRAP, tmp_path)
    assert advice.index("-R /etc/apparmor.d/bwrap-userns-restrict") < advice.index(
        "-r /etc/apparmor.d/bwrap`"
    )

    (stock.parent / "disable").mkdir()
    (stock.parent / "disable" / stock.name).symlink_to(stock)
    assert "Give bubblewrap one" in explain_failure("It failed.", BWRAP, tmp_path)
