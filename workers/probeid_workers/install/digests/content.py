"""Digests of files, packages and images."""

import hashlib
import json
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from probeid import limits
from probeid_sandbox.atomic import replacing
from probeid_sandbox.own_folders import cache_folder
from probeid_workers.install.cache import key_of
from probeid_workers.install.digests.trees import Package
from probeid_workers.install.inventory import TooMuchCodeError, read_object

_HEAD_BYTES = 64 * limits.KIB
# pip and uv put a long path to the interpreter on a second line.
_SHEBANG = re.compile(rb"#!(?:/bin/sh\n'''exec' [\"']?(/.+?)[\"']? \"\$0\" \"\$@\"\n' '''|(\S+))")
_FOLDER_LINE = re.compile(rb"^/.*", re.MULTILINE)
_CLOCK_TICK_NANOSECONDS = 2 * 10**9  # The coarsest of common file systems.


def file_digest(path: Path) -> str:
    """Leaves out the folders that an installer writes into a shebang or a `.pth` file."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if shebang := _SHEBANG.match(head):
            head = b"#!" + (shebang[1] or shebang[2]).rpartition(b"/")[2] + head[shebang.end() :]
        elif path.suffix == ".pth":
            head = _FOLDER_LINE.sub(b"/", head)
        digest = hashlib.sha256(head)
        while chunk := file.read(limits.MIB):
            digest.update(chunk)
            if file.tell() > limits.INVENTORY_BYTES:
                raise TooMuchCodeError
    return digest.hexdigest()


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def package_digests(tree: Path, packages: Sequence[Package]) -> list[str]:
    """Reads only the packages that were written to since they were last read.

    That is told by change times, which move with every write and which no program can set back.
    """
    place = cache_folder() / "digests" / key_of(str(tree))
    known, kept, digests = read_object(place), {}, []
    settled = time.time_ns() - _CLOCK_TICK_NANOSECONDS  # A later file could change again, unseen.
    for package in packages:
        stamps = {name: (one.st_ino, one.st_size, one.st_ctime_ns) for name, one in package.files.items()}
        stamp = digest_of(stamps)
        digest = known.get(stamp) or digest_of(
            {name: file_digest(Path(package.root, name)) for name in stamps}
        )
        digests.append(str(digest))
        if all(one.st_ctime_ns < settled for one in package.files.values()):
            kept[stamp] = digest
    if kept != known:
        with suppress(OSError):  # Without a cache it is only slower.
            place.parent.mkdir(parents=True, exist_ok=True)
            with replacing(place) as pending:
                pending.write_text(json.dumps(kept))
    return digests


def image_id(engine: str, image: str) -> str | None:
    command = [engine, "image", "inspect", "--format", "{{.Id}}", "--", image]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=limits.START_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip().removeprefix("sha256:") or None  # Podman gives no prefix.
