"""Makes the signed form of a step, and keeps the steps that cannot be read from a finished install."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from probeid import limits
from probeid.bank import codec
from probeid.code.install_code import Digest, InstallStep
from probeid_workers.install.inventory import TooMuchCodeError

_RECEIPT = "install-code.json"
_VERSION = re.compile(r"\d+(\.\d+)+(-?[A-Za-z]+\.?\d+)?")  # Any other could be chosen to hide a change.


def make_step(
    package: str, version: str, trigger: str, command: str, files: Mapping[str, Path]
) -> InstallStep:
    shown = command[: limits.INSTALL_COMMAND_CHARACTERS]
    return InstallStep(
        _valid(package),
        _valid(trigger),
        _valid(shown if shown == command else f"{shown}…"),
        _digest(command.encode(errors="backslashreplace"), version),
        {_valid(name): _digest(read_code(file), version) for name, file in sorted(files.items())},
    )


def read_code(file: Path) -> bytes:
    """Raises sooner than leave out the end, where a change could hide."""
    if file.stat().st_size > limits.INSTALL_CODE_BYTES:
        raise TooMuchCodeError
    return file.read_bytes()


def file_within(folder: Path, path: Path) -> Path | None:
    """The plain file that `path` leads to, unless a package has made it lead out of `folder`."""
    try:
        real = path.resolve()
        return real if real.is_relative_to(folder) and real.is_file() else None
    except (OSError, RuntimeError, ValueError):  # A link that loops, or a word that can be no path.
        return None


def write_receipt(install: Path, steps: Sequence[InstallStep]) -> None:
    (install / _RECEIPT).unlink(missing_ok=True)  # A script may have left a link there.
    with (install / _RECEIPT).open("xb") as file:
        file.write(codec.encode(steps))


def read_receipt(install: Path) -> list[InstallStep] | None:
    file = install / _RECEIPT
    return codec.decode(file.read_bytes(), list[InstallStep]) if file.is_file() else None


def _digest(content: bytes, version: str) -> Digest:
    exact = hashlib.sha256(content).hexdigest()
    if not _VERSION.fullmatch(version):
        return Digest(exact)
    pieces = re.split(rb"(?<![\d.])%b(?!\.?\d)" % re.escape(version.encode()), content)
    return Digest(exact, hashlib.sha256(repr(pieces).encode()).hexdigest() if pieces[1:] else "")


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
