"""Root and an ordinary user take different paths into a sandbox, so root repeats the tests as the other."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from probeid_sandbox.layout import is_closed

ROOT = Path(__file__).parents[3]
USER = 54321  # Has no account, and so no files or processes.
BECOME_USER = f"""
import os, sys
os.setgroups([]); os.setgid({USER}); os.setuid({USER})
os.execv(sys.argv[1], sys.argv[1:])
"""
MODULES = [
    f"tests/sandbox/{name}.py"
    for name in ("backends/test_isolation", "backends/test_limits", "disk/test_disk", "network/test_network")
]
ALIKE_FOR_BOTH = "not (bad_spec or flood or garbage or damaged or processor_time or bundle or node)"


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_the_sandbox_holds_for_an_ordinary_user():
    # A private view of the machine, in which Python and the checkout can be reached under root's home.
    needed = [Path(path).resolve() for path in (sys.base_prefix, sys.prefix, ROOT)]
    view = ["bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL", "--perms", "1777", "--tmpfs", "/var/tmp"]
    for closed in sorted({parent for path in needed for parent in path.parents if is_closed(parent)}):
        view += ["--tmpfs", closed]
    for path in needed:
        view += ["--dir", path, "--ro-bind", path, path]
    tests = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", ALIKE_FOR_BOTH, *MODULES]
    env = {"PATH": os.environ["PATH"], "HOME": "/var/tmp", "TMPDIR": "/var/tmp"}
    command = [*view, sys.executable, "-c", BECOME_USER, *tests]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
