"""Makes a container image from this machine's own programs, with no registry."""

import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

from uv import find_uv_bin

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


_NEEDLESS = re.compile(
    r"(python3\.\d+/(test|site-packages|config-.*|idlelib|ensurepip)|__pycache__|npm/(docs|man))$"
)


def _libraries_of(program):
    linked = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return re.findall(r"(/\S+) \(0x", linked)


def image_of_node():
    """Keeps its programs where this machine has none, so that only the image's own can run."""
    node = Path(shutil.which("node")).resolve()
    copies = {"/runtime/bin/node": node, "/runtime/npm": Path(shutil.which("npm")).resolve().parents[1]}
    files = {"/runtime/bin/npm": '#!/bin/sh\nexec node /runtime/npm/bin/npm-cli.js "$@"\n'}
    return local_image(["sh", "readlink"], files, ["ENV PATH=/runtime/bin:/bin"], copies)


def image_of_python():
    library = Path(os.__file__).parent
    copies = {"/runtime/bin/python3": Path(sys.executable).resolve(), f"/runtime/lib/{library.name}": library}
    copies |= {f"/lib/{Path(one).name}": one for one in _libraries_of(sys.executable) if "libpython" in one}
    copies |= {one: Path(one).resolve() for one in _libraries_of(find_uv_bin())}
    return local_image(["sh", "readlink", "uname"], {}, ["ENV PATH=/runtime/bin:/bin"], copies)


@contextmanager
def local_image(programs, files=(), changes=(), copies=()):
    """An image with `programs` in /bin, `files` as {path: text}, and `changes` as in a Dockerfile.

    `copies` are files and folders of this machine, by their paths in the image.
    """
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        libraries = set()
        for name in programs:
            tar.add(shutil.which(name), f"bin/{name}")
            libraries.update(_libraries_of(shutil.which(name)))
        for path, source in dict(copies).items():
            tar.add(source, path.lstrip("/"), filter=lambda one: None if _NEEDLESS.search(one.name) else one)
            libraries.update(_libraries_of(source))
        for library in libraries - dict(copies).keys():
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
