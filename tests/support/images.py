"""Makes a container image from this machine's own programs, with no registry."""

import io
import os
import re
import shutil
import subprocess
import tarfile
from contextlib import contextmanager

# To try Docker's own engine, set this to `docker` and point DOCKER_HOST at one that is not otherwise in use.
ENGINE = os.environ.get("PROBEID_TEST_ENGINE", "podman")
SHELL_SERVER = r"""#!/bin/sh
while read -r line; do
  id=${line#*\"id\":} && id=${id%%[,\}]*}
  case $line in
    *'"initialize"'*) reply='"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}' ;;
    *tools/list*) reply='"result": {"tools": [{"name": "mode", "inputSchema": {"type": "object"}}]}' ;;
    *tools/call*) reply='"result": {"content": [{"type": "text", "text": "mode '$MODE'"}]}' ;;
    *'"id"'*) reply='"error": {"code": -32601, "message": "unknown"}' ;;
    *) continue ;;
  esac
  echo '{"jsonrpc": "2.0", "id": '$id', '"$reply"'}'
done
"""


@contextmanager
def local_image(programs, files=(), changes=()):
    """An image with `programs` in /bin, `files` as {path: text}, and `changes` as in a Dockerfile."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        libraries = set()
        for name in programs:
            tar.add(shutil.which(name), f"bin/{name}")
            linked = subprocess.run(["ldd", shutil.which(name)], capture_output=True, text=True).stdout
            libraries.update(re.findall(r"(/\S+) \(0x", linked))
        for library in libraries:
            tar.add(library)
        for path, text in dict(files).items():
            member = tarfile.TarInfo(path.lstrip("/"))
            member.size, member.mode = len(text.encode()), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    name = f"localhost/probeid-test:{os.urandom(6).hex()}"
    options = [f"--change={change}" for change in ("ENV PATH=/bin", *changes)]
    subprocess.run(
        [ENGINE, "import", *options, "-", name], input=archive.getvalue(), capture_output=True, check=True
    )
    try:
        yield name
    finally:
        subprocess.run([ENGINE, "rmi", name], capture_output=True, check=True)
