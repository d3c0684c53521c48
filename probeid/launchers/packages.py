"""Understands `npx`, `uvx` and the like: what to install, and what to run of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from probeid.errors import UsageError
from probeid.launchers.words import arguments_after, program_name, read_options

_NPM_RUNNERS = ("npx", "npm exec", "npm x", "pnpx", "pnpm dlx", "yarn dlx", "bunx", "bun x")
_NPM_SWITCHES = (
    *("-y", "--yes", "--no", "--no-install", "-q", "--quiet", "-s", "--silent", "--ignore-scripts"),
    *("--prefer-online", "--prefer-offline", "--offline", "--no-audit", "--no-fund", "--no-update-notifier"),
    *("--bun", "-b", "--verbose", "--no-progress", "--no-warnings"),
)
_NPM_VALUED = ("-p", "--package", "--registry", "--before", "--loglevel", "--cache", "--node-options")
NPM_SCRIPT = re.compile(r"(np[mx])-cli\.js")
_NPM_SPEC = re.compile(r"((?:@[\w.~-]+/)?\w[\w.~-]*)(?<!\.tgz)(?:@([\w\s.*^~<>=|+-]*))?")

_UV_SWITCHES = (
    *("-q", "--quiet", "-v", "--verbose", "--no-progress", "--isolated", "--refresh", "-U", "--upgrade"),
    *("--reinstall", "-n", "--no-cache", "--offline", "--no-config", "--no-env-file", "--compile-bytecode"),
    *("--native-tls", "--system-certs", "--no-python-downloads", "--no-build"),
    *("--managed-python", "--no-managed-python", "--preview", "--no-sources"),
)
_UV_INDEX = ("--index", "--default-index", "-i", "--index-url", "--extra-index-url", "--index-strategy")
_UV_RESOLVER = ("--prerelease", "--resolution", "--exclude-newer")
# Each option that names a file, and the one that takes a line of it in a stored launch.
FILE_OPTIONS = {
    **dict.fromkeys(("-c", "--constraint", "--constraints"), "--constrain-to"),
    "--with-requirements": "--with",
    "--env-file": None,
}
_UV_VALUED = (
    *(*FILE_OPTIONS, "--constrain-to", "--python-preference", "--upgrade-package", "-P"),
    *("--from", "--spec", "-w", "--with", "-p", "--python", *_UV_INDEX, *_UV_RESOLVER),
    *("--refresh-package", "--reinstall-package", "--cache-dir", "--link-mode", "--color"),
)
_REQUIREMENT = re.compile(
    r"([A-Za-z0-9][\w.-]*)(?<!\.whl)\s*(\[[\w ,.-]*\])?\s*(?:@([\w.!+]+)|([<>=!~][\w .*,<>=!~+]+))?"
)
_GIT = re.compile(
    r"(?:([\w.-]+)(\[[\w ,.-]*\])? *@ *)?(git\+https?://[^\s/]+/(?:[^\s@#]*/)?([\w.-]+?)(?:\.git)?/?(?:[@#]\S+)?)"
)
_MARKER = re.compile(r"[\w .'\"()<>=!~*-]*")
_PYTHON_VERSION = re.compile(r"(?:c?python@?)?([\d<>=!~][\d.,<>=!~ ]*)")


@dataclass(frozen=True)
class NpmRequest:
    """What an `npx` line asks for."""

    packages: tuple[tuple[str, str], ...]  # Name and range; an empty range takes the latest.
    program: str | None  # None runs the package's own executable.
    arguments: tuple[str, ...]
    install_options: tuple[str, ...] = ()
    node_options: str = ""
    is_for_npm: bool = False  # And not for pnpm, Yarn or Bun, which never run npm's global packages.


@dataclass(frozen=True)
class Requirement:
    """A Python package, with its extras and versions."""

    name: str
    extras: str = ""
    versions: str = ""
    marker: str = ""  # With its semicolon.
    git: str = ""  # Its address, if it comes from there. Unless it has extras, the name is then a guess.

    def __str__(self) -> str:
        if self.git:
            return f"{self.name}{self.extras} @ {self.git}" if self.extras else self.git
        return self.name + self.extras + self.versions + self.marker


@dataclass(frozen=True)
class PythonRequest:
    """What a `uvx` line asks for."""

    requirements: tuple[Requirement, ...]
    program: str
    arguments: tuple[str, ...]
    python: str | None = None
    index_options: tuple[str, ...] = ()
    resolver_options: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    files: tuple[tuple[str, str], ...] = ()  # Options that name a file, which a stored launch has none of.
    takes_installed_tool: bool = False  # Whether a copy from `uv tool install` may run in its place.


def parse_npm(command: Sequence[str]) -> NpmRequest | None:
    if (
        command[1:]
        and program_name(command[0]) == "node"
        and (own := NPM_SCRIPT.fullmatch(program_name(command[1])))
    ):
        command = (own[1], *command[2:])
    if arguments_after(command, "bun --bun") is not None:
        command = (command[0], *command[2:])
    arguments = arguments_after(command, *_NPM_RUNNERS)
    if arguments is None:
        return None
    options, rest = read_options("npx", arguments, _NPM_VALUED, _NPM_SWITCHES)
    if not rest:
        raise UsageError("The npx launch names nothing to run.")
    first, *tail = rest
    if arguments_after(command, "npm") is not None and "--" in tail:
        tail.remove("--")
    specs = [value for flag, value in options if flag in ("-p", "--package")]
    return NpmRequest(
        packages=tuple(map(_npm_package, specs or [first])),
        program=first if specs else None,
        arguments=tuple(tail),
        install_options=_kept(options, ("--registry", "--before")),
        node_options=dict(options).get("--node-options", ""),
        is_for_npm=arguments_after(command, "npx", "npm") is not None,
    )


def parse_python(command: Sequence[str]) -> PythonRequest | None:
    arguments = arguments_after(command, "uvx", "uv tool run", "pipx run")
    if arguments is None:
        return None
    options, rest = read_options("uvx", arguments, _UV_VALUED, _UV_SWITCHES)
    if not rest:
        raise UsageError("The uvx launch names nothing to run.")
    given = dict(options)
    source = given.get("--from") or given.get("--spec")
    main = requirement(source or rest[0])
    others = [
        requirement(text)
        for flag, value in options
        if flag in ("-w", "--with")
        for text in re.split(r",\s*(?=[A-Za-z])(?![^\[]*\])", value)
    ]
    python = given.get("--python") or given.get("-p")
    version = _PYTHON_VERSION.fullmatch(program_name(python or ""))
    if python and not version:
        raise UsageError(f"Give --python a version such as 3.12, not {python}.")
    is_fresh = "--isolated" in given or (source or rest[0]).endswith("@latest") or bool(main.git)
    constraints = tuple(str(_constraint(value)) for flag, value in options if flag == "--constrain-to")
    return PythonRequest(
        requirements=(main, *others),
        program=rest[0] if source else main.name if main.git else re.split(r"[^\w.-]", rest[0])[0],
        arguments=rest[1:],
        python=version[1] if version else None,
        index_options=_kept(options, _UV_INDEX),
        resolver_options=_kept(options, _UV_RESOLVER),
        constraints=constraints,
        files=tuple((flag, value) for flag, value in options if flag in FILE_OPTIONS),
        takes_installed_tool=not (is_fresh or constraints or arguments_after(command, "pipx")),
    )


def normalized(name: str) -> str:
    """A Python package's name as indexes spell it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _kept(options: list[tuple[str, str]], flags: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{flag}={value}" for flag, value in options if flag in flags)


def _npm_package(spec: str) -> tuple[str, str]:
    if not (match := _NPM_SPEC.fullmatch(spec)) or (match[2] or "").startswith("."):
        raise _not_in_a_registry(spec)
    return match[1], match[2] or ""


def requirement(text: str) -> Requirement:
    if git := _GIT.fullmatch(text.strip()):
        return Requirement(normalized(git[1] or git[4]), git[2] or "", git=git[3])
    wanted, semicolon, marker = text.partition(";")
    if not (match := _REQUIREMENT.fullmatch(re.sub(r"[()]", "", wanted).strip())) or not _MARKER.fullmatch(
        marker
    ):
        raise _not_in_a_registry(text)
    exact = f"=={match[3]}" if match[3] not in (None, "latest") else ""
    return Requirement(normalized(match[1]), match[2] or "", match[4] or exact, semicolon + marker)


def _constraint(text: str) -> Requirement:
    if (found := requirement(text)).git:
        raise UsageError(f"The constraint on {found.name} names an address: give that to --with instead.")
    return found


def _not_in_a_registry(spec: str) -> UsageError:
    advice = "install it yourself and launch its program"
    if spec.startswith("git+ssh"):
        advice = f"an install has no SSH keys, so {advice}, or for uvx write git+https://HOST/PATH"
    return UsageError(f"{spec} is not a package in a registry: {advice}.")
