"""Installs what a `uvx` launch asks for."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from uv import find_uv_bin

from probeid.errors import InstallError, UsageError
from probeid.launchers.packages import PythonRequest, Requirement, normalized
from probeid.model.launch import Launch
from probeid_workers.install.cache import BuildFolder, inside
from probeid_workers.install.install_code.python import VIRTUALENV_HOOK, built_steps, unbuilt_step
from probeid_workers.install.install_code.steps import write_receipt
from probeid_workers.install.installers import installer
from probeid_workers.install.installers.installer import OUTSIDE_REGISTRY, SYSTEM_PATH, Resolution, failure
from probeid_workers.install.installers.interpreters import installed_python
from probeid_workers.install.installers.programs import likely_server
from probeid_workers.install.prepared import Prepared

_INDEX = r"UV_(DEFAULT_INDEX|INDEX|INDEX_URL|EXTRA_INDEX_URL|INDEX_STRATEGY|EXCLUDE_NEWER|PRERELEASE)"
_VARIABLE = re.compile(
    rf"{_INDEX}|UV_(INDEX_\w+_(USERNAME|PASSWORD)|FIND_LINKS|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|HTTP_\w+)"
)
_LOCKED = re.compile(r"^([a-z0-9][\w.-]*)==([^\s;\\]+)", re.MULTILINE)
_FROM_GIT = re.compile(r"^([a-z0-9][\w.-]*) @ (git\+[^\s;\\]+)", re.MULTILINE)
_COMMIT = re.compile(r"(\.git)?/?(@[^@#]*)?(?=#|$)")
_NEEDS_BUILD = re.compile(r"no\s+usable\s+wheels|building\s+from\s+source\s+is\s+disabled|--no-build", re.I)
_SEARCHED = re.compile(r"Searching for a compatible version of ([\w.-]+)")
_SELECTED = re.compile(r"Selecting: ([\w.-]+)==")
_PROGRAM_IN_RECORD = re.compile(r"^(?:\.\./)+bin/([\w.-]+),", re.MULTILINE)
_SYNC_OPTIONS = ("--compile-bytecode", "--allow-empty-requirements")
_LOG = "resolver.log"
_BUILD_REFUSED = "a package has no wheel, and building it runs its code; --allow-scripts permits that"
_GIT_REFUSED = "a package from git must be built, which runs its code; --allow-scripts permits that"
_NEEDS_PYTHON = re.compile(
    r"(?:depends on|requires) Python *((?:[<>=!~]=?[\d.*]*[\d*], ?)*[<>=!~]=?[\d.*]*[\d*])"
)
_WHEELS_FOR = re.compile(r"following Python (?:ABI|implementation) tags?: (.*)")


class OtherPythonError(InstallError):
    """The packages need one of these `versions` of Python."""

    def __init__(self, error: InstallError, versions: str) -> None:
        super().__init__(str(error), error.detail)
        self.versions = versions


class PythonInstaller:
    """Installs with uv. With `seeks_newest`, it raises if another installed Python has a later release."""

    def __init__(self, request: PythonRequest, launch: Launch, python: Path, seeks_newest: bool) -> None:
        addresses = [one.git for one in request.requirements if one.git]
        if request.files:
            raise UsageError(f"A stored launch cannot read the file of {request.files[0][0]}: admit it anew.")
        if addresses and (launch.untrusted or not launch.allow_scripts):
            raise failure(request.requirements, OUTSIDE_REGISTRY if launch.untrusted else _GIT_REFUSED, "")
        self._request = request
        self._allow_scripts = launch.allow_scripts
        self._is_entry = launch.untrusted
        self._python, self._seeks_newest = python, seeks_newest
        self._settings = _read_settings()
        self._packages: dict[str, str] = {}  # As last resolved.
        self._passed_over: dict[str, int] = {}  # How many newer releases of each have no wheel.
        self._env = installer.inherited(_VARIABLE) | installer.launch_settings(
            launch.env, re.compile(_INDEX), *request.index_options, *addresses
        )

    @property
    def identity(self) -> Sequence[object]:
        request = self._request
        options = (*request.index_options, *request.resolver_options, *request.constraints)
        options += ("newest",) * self._seeks_newest
        return list(map(str, request.requirements)), options, self._settings, self._env, str(self._python)

    def resolve(self, build: BuildFolder, pins: Mapping[str, str]) -> Resolution:
        for name, text in self._settings.items():
            (build.job / name).parent.mkdir(parents=True, exist_ok=True)
            (build.job / name).write_text(text)
        wanted = [_at_its_pin(one, pins) for one in self._request.requirements]
        (build.job / "wanted.txt").write_text("".join(f"{one}\n" for one in wanted))
        constraints = [f"{name}=={pins[name]}" for name in pins if ":" not in pins[name]]
        constraints = constraints if pins else list(self._request.constraints)
        (build.job / "pins.txt").write_text("".join(f"{one}\n" for one in constraints))
        lock = build.job / "lock.txt"
        arguments = (
            *("wanted.txt", "--constraints=pins.txt", "--output-file=lock.txt", "--refresh"),
            *("--generate-hashes", "--no-header", "--no-annotate"),
        )
        if self._compile(build, *arguments, logged=True) is not None:
            # Its message went into the log. Unless the failure has passed, this gives it again.
            self._check(self._compile(build, "wanted.txt", "--constraints=pins.txt", "--refresh"))
            self._check(self._compile(build, *arguments, logged=True))
        content = inside(build.folder, lock).read_text()
        packages = dict(_LOCKED.findall(content) + _FROM_GIT.findall(content))
        for one in wanted:
            if one.name in packages.keys() - pins and not one.git and not one.versions.startswith("=="):
                self._refuse_a_fallback(build, one, packages[one.name])
        self._packages = packages
        self._passed_over = {} if self._allow_scripts else dict(self._source_releases(build))
        passed_over = "".join(f"\n{name} {count}" for name, count in self._passed_over.items())
        return Resolution(packages, f"{self._python}\n{content}{passed_over}")

    def install(self, build: BuildFolder) -> None:
        tree = str(build.tree)
        self._check(self._uv(build, "venv", "--relocatable", f"--python={self._python}", tree))
        for hook in inside(build.folder, build.tree).glob(f"lib/*/site-packages/{VIRTUALENV_HOOK}"):
            hook.unlink()  # Only some versions of uv write it, and it would count as install code.
        self._check(self._pip(build, "sync", "lock.txt", *_SYNC_OPTIONS, f"--python={tree}"))
        steps = [unbuilt_step(name, count) for name, count in self._passed_over.items()]
        steps += built_steps(build.downloads.resolve(), self._packages)
        write_receipt(inside(build.folder, build.tree), steps)

    def entry(self, install: Path, place: Path) -> Prepared:
        name, python = self._program(install), str(place / "bin" / "python")
        script = install / "bin" / name
        if re.fullmatch(r"python[\d.]*", name):
            program = [python]
        elif "/" in name or not script.is_file():
            package = next((one.name for one in self._request.requirements), "The project")
            raise InstallError(
                f"{package} has no executable named {name}: launch it as `uvx --from {package} PROGRAM`."
            )
        else:
            with inside(install, script).open("rb") as file:
                runs_on_python = re.match(rb"#!.*(\n'''exec.*)?python", file.read(256))
            program = [python] * bool(runs_on_python) + [str(place / "bin" / name)]
        env = {"PATH": f"{place / 'bin'}:{SYSTEM_PATH}"}
        return Prepared((*program, *self._request.arguments), env, (str(self._python.parents[1]),))

    def _program(self, install: Path) -> str:
        name, own = self._request.program, [one.name for one in self._request.requirements[:1]]
        if not self._is_entry or normalized(name) not in own or (install / "bin" / name).is_file():
            return name
        for record in install.glob("lib/*/site-packages/*.dist-info/RECORD"):
            if normalized(record.parent.stem.rpartition("-")[0]) in own:
                files = inside(install, record).read_text(errors="replace")
                return likely_server(set(_PROGRAM_IN_RECORD.findall(files))) or name
        return name

    def _refuse_a_fallback(self, build: BuildFolder, wanted: Requirement, version: str) -> None:
        """uv passes over a release with no wheel, or for another Python. The user's `uvx` may run it."""
        newer = ",".join(filter(None, (wanted.versions, f">{version}")))
        (build.job / "newer.txt").write_text(f"{wanted.name}{newer}\n")
        options = ("--no-deps", "--prerelease=disallow", "--constraints=pins.txt")
        output = self._compile(build, "newer.txt", *options, resolver_options=False)
        versions = _python_needed(output or "") if self._seeks_newest else None
        if wanted.name == self._request.requirements[0].name and versions and installed_python(versions):
            self._check(output)
        if not self._allow_scripts and self._would_be_built(build, output):
            self._check(output)

    def _source_releases(self, build: BuildFolder) -> Iterator[tuple[str, int]]:
        """The same for dependencies. Only uv's log tells where it found nothing usable, and searched on."""
        log = (build.job / _LOG).read_text(errors="replace")
        passed_over = Counter(_SEARCHED.findall(log)) - Counter(_SELECTED.findall(log))
        for name in sorted(passed_over.keys() & self._packages.keys()):
            (build.job / "newer.txt").write_text(f"{name}>{self._packages[name]}\n")
            output = self._compile(build, "wanted.txt", "--constraints=pins.txt", "--constraints=newer.txt")
            if self._would_be_built(build, output):
                yield name, passed_over[name]

    def _would_be_built(self, build: BuildFolder, refusal: str | None) -> bool:
        """Of what `newer.txt` names. A release for a later Python lacks a wheel too, and is not built."""
        if not refusal or not _NEEDS_BUILD.search(refusal):
            return False
        output = self._compile(build, "newer.txt", "--no-deps", "--universal", "--fork-strategy=fewest")
        if output is None or _NEEDS_BUILD.search(output):
            return True
        if "No solution found" not in output:
            self._check(output)
        return False

    def _compile(
        self, build: BuildFolder, *arguments: str, resolver_options: bool = True, logged: bool = False
    ) -> str | None:
        options = [
            option
            for option in self._request.resolver_options
            if resolver_options or not option.startswith("--prerelease")
        ]
        return self._pip(build, "compile", *arguments, *options, f"--python={self._python}", logged=logged)

    def _pip(self, build: BuildFolder, *arguments: str, logged: bool = False) -> str | None:
        builds = () if self._allow_scripts else ("--no-build",)
        return self._uv(build, "pip", *arguments, *builds, *self._request.index_options, logged=logged)

    def _uv(self, build: BuildFolder, *arguments: str, logged: bool = False) -> str | None:
        uv = find_uv_bin()
        command = [uv, "--quiet", "--color=never", f"--directory={build.job}", *arguments]
        env = self._env | {
            "UV_CACHE_DIR": str(build.downloads),
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_NO_WRAP": "1",
            "XDG_CONFIG_DIRS": str(build.job / "system"),
        }
        if logged:
            command = ["/bin/sh", "-c", 'exec "$@" 2>"$0"', str(build.job / _LOG), *command]
            env["RUST_LOG"] = "uv_resolver=debug"
        local_indexes = re.findall(r"(?:^|[\s,=]|file://)(/[^\s,]+)", " ".join(self._env.values()))
        return installer.run_step(build, command, env, (uv, str(self._python.parents[1]), *local_indexes))

    def _check(self, output: str | None) -> None:
        if output is not None:
            error = failure(self._request.requirements, _cause(output), output)
            raise OtherPythonError(error, versions) if (versions := _python_needed(output)) else error


def _at_its_pin(wanted: Requirement, pins: Mapping[str, str]) -> Requirement:
    """A pin may choose a repository's commit, and never another repository."""
    if not wanted.git:
        return replace(wanted, versions="") if wanted.name in pins else wanted
    commits = (pin for pin in pins.values() if _COMMIT.sub("", pin) == _COMMIT.sub("", wanted.git))
    return replace(wanted, git=next(commits, wanted.git))


def _python_needed(output: str) -> str | None:
    """Of the releases that uv names, the last is the newest."""
    if ranges := _NEEDS_PYTHON.findall(output):
        return str(ranges[-1]).replace(" ", "")
    tags = _WHEELS_FOR.search(output)
    minors = sorted(map(int, re.findall(r"`cp3(\d+)`", tags[1]))) if tags else []
    return f">=3.{minors[0]},<3.{minors[-1] + 1}" if minors else None


def _cause(output: str) -> str:
    if _NEEDS_BUILD.search(output):
        return _BUILD_REFUSED
    if "as a URL dependency" in output:  # uv follows no address that a registry's package names.
        return OUTSIDE_REGISTRY
    if versions := _python_needed(output):
        return f"it needs Python {versions}"
    deepest = re.split(r"(?m)^\W*(?:error|cause|Caused by):", output)[-1]
    return " ".join(re.split(r"(?m)^\W*hint:", deepest)[0].split()) or "uv failed"


def _read_settings() -> dict[str, str]:
    """The user's uv settings, by where the isolated uv looks for them."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = {
        "system/uv/uv.toml": Path("/etc/uv/uv.toml"),
        ".config/uv/uv.toml": Path(os.environ.get("UV_CONFIG_FILE") or config / "uv" / "uv.toml"),
    }
    return {name: file.read_text() for name, file in files.items() if file.is_file()}
