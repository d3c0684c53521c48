import os
import subprocess
from pathlib import Path

import pytest

from tests.support.banks import default_store, run, save
from tests.support.command import PROBEID

PRESS_TAB = """
eval "$1"; shift
COMP_WORDS=(probeid "$@"); COMP_CWORD=$#
$(complete -p probeid | sed -E 's/.*-F ([^ ]+).*/\\1/') probeid
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["ver"], "verify"),
        (["keys", "ro"], "rotate"),
        (["report", "--format", "sa"], "sarif"),
        (["verify", "--tol"], "--tolerance"),
        (["diff", "fi"], "files filesystem"),
    ],
)
def test_bash_completes_commands_options_and_bank_names(typed, offered):
    for name in ("files", "filesystem", "time", "fi$(false)"):
        save(default_store(), name)
    script = run("completion", "bash").stdout
    environment = os.environ | {"PATH": f"{Path(PROBEID).parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(
        ["bash", "-c", PRESS_TAB, "bash", script, *typed], env=environment, text=True
    )
    assert output.strip() == offered


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_their_own_script(shell):
    assert f"_PROBEID_COMPLETE={shell}_complete" in run("completion", shell).stdout
