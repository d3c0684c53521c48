"""Finds the versions of the interpreters that a launch runs on, and of the machine under them."""

import os
import platform
import re
import sys
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from probeid import limits
from probeid.model.launch import SandboxName
from probeid_sandbox import open_sandbox
from probeid_sandbox.discovery.code_files import INTERPRETER
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.interface import SandboxError, Spec
from probeid_workers.install.prepared import Prepared
from probeid_workers.install.script_trials import SHORT_RUN

_NAMES = {"node": "Node.js", "pyth": "Python", "pypy": "PyPy", "bun": "Bun", "deno": "Deno"}


def platform_of(prepared: Prepared) -> dict[str, str]:
    """A server's own image brings its interpreter, which the image's id stands for."""
    found = {"kernel": platform.release(), "machine": platform.machine(), "glibc": platform.libc_ver()[1]}
    with suppress(SandboxError, OSError):
        if prepared.runtime_image:
            name = "python3" if Path(prepared.command[0]).name.startswith("python") else "node"
            spec = Spec((name, "--version"), SHORT_RUN, runtime_image=prepared.runtime_image, untrusted=True)
            found = {_NAMES[name[:4]]: _reported_version(spec, prepared.backend)}
        elif not prepared.image:
            for program in _interpreters(prepared):
                found[_NAMES[program.name[:4]]] = _version(program, program.stat().st_mtime, prepared.backend)
    return {name: value for name, value in found.items() if re.fullmatch(r"[\w.+~-]{1,64}", value)}


def _interpreters(prepared: Prepared) -> list[Path]:
    first = Path(prepared.command[0])
    installed = (
        Path(folder, first.relative_to(place))
        for place, folder in prepared.binds.items()
        if first.is_relative_to(place)
    )
    needs = CommandFiles(
        prepared.command, prepared.env, {}, binds=prepared.binds, untrusted=prepared.untrusted
    )
    programs = {path.resolve() for path in (*installed, *needs.installed) if INTERPRETER.fullmatch(path.name)}
    return sorted(path for path in programs if INTERPRETER.fullmatch(path.name) and path.is_file())


@cache
def _version(program: Path, modified: float, backend: SandboxName | None) -> str:
    if program.samefile(sys.executable):
        return platform.python_version()
    return _reported_version(Spec((str(program), "--version"), SHORT_RUN, untrusted=True), backend)


def _reported_version(spec: Spec, backend: SandboxName | None) -> str:
    """It is asked in a sandbox, since a project may bring its own interpreter."""
    with closing(open_sandbox(spec, backend)) as sandbox:
        process = sandbox.start()
        said = b"" if process.exit_code(limits.START_SECONDS) != 0 else os.read(process.stdout, limits.KIB)
    found = re.search(rb"\d+\.\d+\.\d+", said)
    return found[0].decode() if found else ""
