"""Cleans up after back ends that the kernel does not clean up after, even if we are killed."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from probeid_sandbox.disk import tree

# Each line names what is running now. The input ends when we do. The script is constant: names are arguments.
_SCRIPT = """
folder=$1; shift
while read -r line; do running=$line; done
if [ -n "$running" ]; then "$@" "$running"; sleep 2; "$@" "$running"; fi
if [ -d "$folder" ]; then chmod -R u+rwx "$folder"; rm -rf "$folder"; fi
"""


class Reaper:
    """A process that outlives ours to kill what `watch` names and remove a temporary `folder`.

    `kill_command` gets that name as its last word.
    """

    def __init__(self, kill_command: list[str], cleanup: ExitStack, parent: Path | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="probeid-", dir=parent)).resolve()
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "reaper", self.folder, *kill_command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        cleanup.callback(self._close)

    def watch(self, name: str) -> None:
        """Names what to end if we die. An empty name says that nothing is running."""
        assert self._process.stdin
        self._process.stdin.write(f"{name}\n".encode())

    def _close(self) -> None:
        parent = os.open(self.folder.parent, os.O_RDONLY)
        with suppress(OSError):  # The script tries again.
            tree.remove(parent, self.folder.name)
        os.close(parent)
        self._process.communicate()
