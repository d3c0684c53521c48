"""Installs what an `npx` launch asks for."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from probeid.errors import CouldNotRunError, InstallError
from probeid.launchers.packages import NpmRequest
from probeid.limits import START_SECONDS
from probeid.model.launch import Launch
from probeid.model.values import JsonObject, stable_json
from probeid_workers.install import inventory
from probeid_workers.install.cache import BuildFolder, inside
from probeid_workers.install.install_code.npm import installed_steps
from probeid_workers.install.install_code.steps import write_receipt
from probeid_workers.install.installers import installer
from probeid_workers.install.installers.installer import OUTSIDE_REGISTRY, SYSTEM_PATH, Resolution, failure
from probeid_workers.install.installers.programs import likely_server
from probeid_workers.install.inventory import locked_packages, read_object
from probeid_workers.install.prepared import Prepared
from probeid_workers.install.runtime_image import RuntimeImage

# How to reach a registry, and what may be taken from it. Other settings name the user's own folders.
_SETTING = (
    r"(@[^:]+:)?registry|//.+|ca(\[\])?|cafile|strict.ssl|(https.)?proxy|noproxy|fetch.+"
    r"|before|min.release.age|legacy.peer.deps"
)
_VARIABLE = re.compile(rf"npm_config_({_SETTING})", re.IGNORECASE)
_REGISTRY_VARIABLE = re.compile(r"npm_config_(@[^:]+:)?registry", re.IGNORECASE)
_GUARD = Path(__file__).with_name("registry_only.cjs")
_GIT_REFUSED = "a dependency comes from git, which runs its code; --allow-scripts permits that"


class NpmInstaller:
    """Installs with npm."""

    def __init__(self, request: NpmRequest, launch: Launch, image: RuntimeImage | None = None) -> None:
        self._request = request
        self._specs = [f"{name}@{wanted}".rstrip("@") for name, wanted in request.packages]
        self._allow_scripts = launch.allow_scripts
        self._registry_only = launch.untrusted
        self._node, self._npm = (image.program, image.npm) if image else node_and_npm(os.environ.get("PATH"))
        self._settings = _read_settings(self._node.parents[1])
        self._env = installer.inherited(_VARIABLE) | installer.launch_settings(
            launch.env, _REGISTRY_VARIABLE, *request.install_options
        )

    @property
    def identity(self) -> Sequence[object]:
        request = self._request
        settings = (request.install_options, self._settings, self._env, self._registry_only)
        return request.packages, *settings, str(self._node)

    def resolve(self, build: BuildFolder, pins: Mapping[str, str]) -> Resolution:
        (build.job / "npmrc").write_text("".join(f"{name}={value}\n" for name, value in self._settings))
        (build.tree / "package.json").write_text(json.dumps(_manifest(self._request, pins)))
        self._run(build, "install", "--package-lock-only", "--ignore-scripts", "--prefer-online")
        lock = read_object(build.tree / "package-lock.json")
        packages = inventory.npm_versions(lock)
        if self._registry_only and inventory.leaves_registry(lock):
            raise failure(self._specs, OUTSIDE_REGISTRY, "")
        if not self._allow_scripts and any("git+" in version for version in packages.values()):
            raise failure(self._specs, _GIT_REFUSED, "")  # An npm before 11.10 has no setting for this.
        checksums = {
            path: [entry.get("version"), entry.get("integrity") or entry.get("resolved")]
            for path, entry in locked_packages(lock).items()
        }
        # Compiled add-ons fit one Node only.
        built_by = str(self._node) if self._allow_scripts else None
        return Resolution(packages, stable_json([checksums, built_by]))

    def install(self, build: BuildFolder) -> None:
        # `npm ci` refuses the lock file if the registry lacks an optional package, even another platform's.
        self._run(build, "install", "--no-save", "--ignore-scripts", "--prefer-offline")
        if self._allow_scripts:
            steps = installed_steps(build.tree.resolve())  # A script could remove its own traces.
            (build.job / "npmrc").unlink()  # Scripts get no registry credentials.
            self._run(build, "rebuild", "--ignore-scripts=false", signed_in=False)
            write_receipt(inside(build.folder, build.tree), steps)

    def entry(self, install: Path, place: Path) -> Prepared:
        request, programs = self._request, Path("node_modules", ".bin")
        package = request.packages[0][0]
        manifest = inside(install, install / "node_modules" / package / "package.json")
        name = request.program or inventory.own_executable(read_object(manifest))
        is_assumed = self._registry_only and request.program in (None, package.rpartition("/")[2])
        if is_assumed and not (name and (install / programs / name).is_file()):
            declared = read_object(manifest).get("bin")
            name = likely_server(declared if isinstance(declared, dict) else ()) or name
        if name is None:
            raise InstallError(f"{package} has no one executable: launch it as `npx -p {package} PROGRAM`.")
        script = install / programs / name
        if name == "node":
            program = [str(self._node)]
        elif "/" in name or not script.is_file():
            raise InstallError(f"{package} has no executable named {name}.")
        else:
            with inside(install, script).open("rb") as file:
                runs_on_node = re.fullmatch(rb"#!.*\bnode\s*", file.readline(256))
            program = [str(self._node)] * bool(runs_on_node) + [str(place / programs / name)]
        env = {"PATH": f"{place / programs}:{self._node.parent}:{SYSTEM_PATH}"}
        if request.node_options:
            env["NODE_OPTIONS"] = request.node_options
        return Prepared((*program, *request.arguments), env, (str(self._node),), hint=self._hint(install))

    def _hint(self, install: Path) -> str:
        if self._allow_scripts:
            return ""
        locked = locked_packages(read_object(install / "package-lock.json"))
        skipped = [
            path.rpartition("node_modules/")[2]
            for path, entry in locked.items()
            if entry.get("hasInstallScript") and (install / path).is_dir()
        ]
        hint = f"The install scripts of {', '.join(skipped)} were not run: --allow-scripts runs them."
        return hint if skipped else ""

    def _run(self, build: BuildFolder, *arguments: str, signed_in: bool = True) -> None:
        command = [
            *(str(self._npm), *arguments, *self._request.install_options),
            *(f"--prefix={build.tree}", f"--cache={build.downloads}", f"--userconfig={build.job / 'npmrc'}"),
            f"--globalconfig={build.job / 'no-npmrc'}",
            *("--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error", "--logs-max=0"),
        ]
        env = {"PATH": f"{self._node.parent}:{SYSTEM_PATH}", **(self._env if signed_in else {})}
        if not self._allow_scripts:
            env["npm_config_allow_git"] = "none"  # Fetching from git runs the package's `prepare` script.
        if self._registry_only and signed_in:
            env |= self._confinement(build)
        certificates = [value for name, value in self._settings if name.endswith("file")]
        programs = (str(self._node), str(self._npm.parents[1]))
        if output := installer.run_step(build, command, env, (*programs, *certificates)):
            raise failure(self._specs, _cause(output, self._registry_only), output)

    def _confinement(self, build: BuildFolder) -> dict[str, str]:
        """The variables that keep npm from fetching anything but what the user's registries serve."""
        guard = shutil.copy(_GUARD, build.job)
        options = (option.removeprefix("--").partition("=")[::2] for option in self._request.install_options)
        variables = ((name.lower().removeprefix("npm_config_"), value) for name, value in self._env.items())
        chosen = {
            name: value.strip("\"'") for name, value in (*self._settings, *variables, *options) if value
        }
        registries = [value for name, value in chosen.items() if name.endswith(":registry")]
        default = chosen.get("registry") or (build.image and build.image.npm_registry)
        registries.append(default or _default_registry(self._node, self._npm))
        return {
            "NODE_OPTIONS": f"--require={json.dumps(str(guard), ensure_ascii=False)}",
            "ALLOWED_REGISTRIES": json.dumps(registries),
            "GIT_ALLOW_PROTOCOL": "none",
            **{f"npm_config_allow_{source}": "none" for source in ("git", "file", "directory")},
        }


@cache
def _default_registry(node: Path, npm: Path) -> str:
    command = [str(npm), "config", "get", "registry", f"--userconfig={os.devnull}", "--logs-max=0"]
    env = {"PATH": f"{node.parent}:{SYSTEM_PATH}", "npm_config_update_notifier": "false"}
    asked = subprocess.run(command, cwd="/", env=env, capture_output=True, text=True, timeout=START_SECONDS)
    if asked.returncode:
        raise InstallError("npm does not say which registry it uses: set npm_config_registry.", asked.stderr)
    return asked.stdout.strip()


@cache
def node_and_npm(search_path: str | None) -> tuple[Path, Path]:
    """The real programs: a version manager's shims do not work in isolation."""
    found, npm = shutil.which("node", path=search_path), shutil.which("npm", path=search_path)
    if not found or not npm:
        raise CouldNotRunError("An npx launch needs node and npm on the PATH: install Node.js.")
    node = Path(found).resolve()
    if node.name != "node" or node.parent.name != "bin":
        asked = subprocess.run([found, "-p", "process.execPath"], capture_output=True, timeout=START_SECONDS)
        node = Path(os.fsdecode(asked.stdout).strip() or node)
    bundled = node.parents[1] / "lib" / "node_modules" / "npm" / "bin" / "npm-cli.js"
    return node, bundled if bundled.is_file() else Path(npm).resolve()


def _manifest(request: NpmRequest, pins: Mapping[str, str]) -> JsonObject:
    wanted = {name: versions or "*" for name, versions in request.packages}
    overrides: dict[str, str] = {}
    for name, versions in pins.items():
        if "," in versions:
            # Several copies: each dependent takes the newest that its range admits.
            overrides |= {f"{name}@{version}": version for version in reversed(versions.split(", "))}
        else:
            (wanted if name in wanted else overrides)[name] = versions
    return {"name": "server", "private": True, "dependencies": wanted, "overrides": overrides}


def _read_settings(node_prefix: Path) -> list[tuple[str, str]]:
    variables = {name.lower(): value for name, value in os.environ.items()}
    files = (
        Path(variables.get("npm_config_globalconfig") or node_prefix / "etc" / "npmrc"),
        Path(variables.get("npm_config_userconfig") or Path.home() / ".npmrc"),
    )
    text = "\n".join(file.read_text("utf-8-sig", "replace") for file in files if file.is_file())
    text = re.sub(r"\$\{(\w+)\??\}", lambda match: os.environ.get(match[1], ""), text)
    pairs = (line.partition("=") for line in text.splitlines())
    return [(name.strip(), value.strip()) for name, _, value in pairs if re.fullmatch(_SETTING, name.strip())]


def _cause(output: str, registry_only: bool) -> str:
    if registry_only and re.search(r"EALLOW[A-Z]+|transport '\w+' not allowed", output):
        return OUTSIDE_REGISTRY
    if "EALLOWGIT" in output:
        return _GIT_REFUSED
    if re.search(r"\bcode E404\b", output):
        return "the registry has no such package, or none of a dependency's name"
    lines = (re.sub(r"^npm (error|ERR!)\s*(notarget )?", "", line) for line in output.splitlines())
    return next(
        (line for line in lines if line and not re.match("code|errno|syscall|path", line)), "npm failed"
    )
