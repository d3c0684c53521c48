"""What `npx` or `uvx` is told for an entry. Of its runtime arguments, only those known to be safe are kept.

They may name a program, a version of Python, extras, and more packages of the same registry. The entry's own
package, at the entry's version, is always the first that is installed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from probeid.launchers.packages import normalized
from probeid.secrets.dummies import holds_dummy

NAMES = {
    "npm": re.compile(r"(@[\w.~-]+/)?\w[\w.~-]*(?<!\.tgz)(?<!\.tar)(?<!\.tar\.gz)", re.ASCII),
    "pypi": re.compile(r"[A-Za-z0-9][\w.-]*(?<!\.whl)(?<!\.zip)(?<!\.tar\.gz)(\[[\w,.-]+\])?", re.ASCII),
}
VERSION = re.compile(r"(\w[\w.!+-]*)?(?<!\.tgz)(?<!\.tar)(?<!\.tar\.gz)", re.ASCII)

_SPECS = {
    "npm": re.compile(rf"(?P<name>{NAMES['npm'].pattern})(@[\^~]?{VERSION.pattern})?", re.ASCII),
    "pypi": re.compile(
        rf"(?P<name>{NAMES['pypi'].pattern})(@latest|(@|[<>=!~]=?)\d[\d.*abrc]*(,[<>=!~]=?\d[\d.*abrc]*)*)?",
        re.ASCII,
    ),
}
_SOURCE_FLAGS = {"npm": ("-p", "--package"), "pypi": ("--from", "--spec")}
_PYTHON_VERSION = re.compile(r"(?:c?python@?)?([<>=~]{0,2}3[\d.]*(,[<>=!]{1,2}[\d.]+)*)")
_PROGRAM = re.compile(r"\w[\w.-]*", re.ASCII)


@dataclass
class _Asked:
    """What is kept of the runtime arguments."""

    name: str  # The entry's package, with its extras.
    names_source: bool = False
    others: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    program: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)  # What followed the program is the server's.


def runner_words(
    kind: str, name: str, version: str, runtime: Sequence[str], arguments: Sequence[str]
) -> list[str]:
    """All that follows the runner's name."""
    asked = _read(kind, name, runtime)
    spec = f"{asked.name}@{version}" if version else asked.name
    program, rest = asked.program, [*asked.arguments, *arguments]
    if kind == "npm" and asked.others:
        program = program or [name.rpartition("/")[2]]
    elif asked.names_source and not program and asked.name == name and rest and _PROGRAM.fullmatch(rest[0]):
        program = [rest.pop(0)]  # There is no other reason to name the source.
    if kind == "npm":
        sources = [f"--package={one}" for one in (spec, *asked.others)]
        return [*sources, *program, *rest] if program else [spec, *rest]
    options = [*asked.options, *(f"--with={one}" for one in asked.others)]
    return [*options, f"--from={spec}", *program, *rest] if program else [*options, spec, *rest]


def _read(kind: str, name: str, runtime: Sequence[str]) -> _Asked:
    asked, left = _Asked(name), list(runtime)
    while left:
        word = left.pop(0)
        if word.startswith("-"):
            flag, equals, value = word.partition("=")
            if _takes(asked, kind, flag, value if equals else "".join(left[:1])) and not equals:
                left.pop(0)
            if not asked.program:
                continue
        elif asked.names_source and _PROGRAM.fullmatch(word) and not holds_dummy(word):
            asked.program = [word]
        elif not _takes_own(asked, kind, word):
            continue
        asked.arguments = left
        break
    return asked


def _takes(asked: _Asked, kind: str, flag: str, value: str) -> bool:
    """Whether the option is safe with this value. If so, it is noted."""
    is_spec = bool(_SPECS[kind].fullmatch(value)) and not holds_dummy(value)
    if flag in _SOURCE_FLAGS[kind] and is_spec:
        asked.names_source = True
        asked.others += [] if _takes_own(asked, kind, value) else [value]
    elif kind == "npm":
        return False
    elif flag in ("-w", "--with") and is_spec:
        asked.others += [] if _takes_own(asked, kind, value) else [value]
    elif flag in ("-p", "--python") and (python := _PYTHON_VERSION.fullmatch(value)):
        asked.options.append(f"--python={python[1]}")
    elif (flag, value) == ("--prerelease", "allow"):
        asked.options.append("--prerelease=allow")
    elif flag == "-m" and _PROGRAM.fullmatch(value):
        asked.program = ["python", "-m", value]
    else:
        return False
    return True


def _takes_own(asked: _Asked, kind: str, word: str) -> bool:
    """Whether the word names the entry's own package. If so, its extras are noted."""
    if not (spec := _SPECS[kind].fullmatch(word)):
        return False
    (name, bracket, extras), own = spec["name"].partition("["), asked.name.partition("[")[0]
    if normalized(name) != normalized(own):
        return False
    asked.name = f"{own}[{extras}" if bracket else asked.name
    return True
