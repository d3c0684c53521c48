"""The lifecycle scripts that npm runs for a dependency, and the files that they run.

Imports are followed within a package. Those of other packages are not, or each release of a common library
would refuse every server whose installer uses it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from probeid import limits
from probeid.code.install_code import ELSEWHERE, InstallStep
from probeid_workers.install.install_code.steps import file_within, make_step, read_code
from probeid_workers.install.inventory import TooMuchCodeError, locked_packages, read_object, script_of
from probeid_workers.install.node_modules import resolve

EVENTS = ("preinstall", "install", "postinstall")  # `prepare` is for git and folders, not the registry.
_GYP_FILE, _GYP_BUILD = "binding.gyp", "node-gyp rebuild"
_UNSEEN = "(named by the registry, and not by the package)"
_UNSEEN_ELSEWHERE = "(not installed here, so not read)"
_DEPENDENCIES = ("dependencies", "optionalDependencies", "peerDependencies")

_RUNNER = re.compile(
    r"node(js)?|bun|deno|tsx|ts-node|(ba|z|da)?sh|python[\d.]*|source|\.|npx|exec|(cross-)?env"
)
_MANAGERS = ("npm", "pnpm", "yarn", "bun", "node")
_SEPARATOR = re.compile(r"[;&|(){}`\n]|\b(?:if|then|else|do)\s")
_WORD = re.compile(r"[^\s\"'\\<>]+")
_FOLDER_VARIABLE = re.compile(r"^\$\w+(?=/)|^(?=/)")
_HASH_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_JAVASCRIPT_COMMENT = re.compile(r"^[ \t]*(//|\* ).*", re.MULTILINE)
_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*\\?["'`]([^"'`\\\s]{1,200})""")
_STARTS_ANOTHER = re.compile(r"child_process|worker_threads|\b(require|import)\s*\(\s*[^\"'\s]")
_BUILT_PATH = re.compile(  # As given to what runs it, so the package's entry points count too.
    r"""\b(?:require|import|fork)\([^;\n]{0,40}?__dirname((?:\s*[,+]\s*["'][^"'\n]{1,200}["']){1,8})"""
)
_QUOTED = re.compile(r"""["']/?([^"']*)["']""")
_SCRIPT_NAME = re.compile(r"(?<![\w@./-])[\w@./-]{1,200}\.(?:[cm]?[jt]s|sh|py|gypi?|exe|cmd|bat|ps1)\b")


def installed_steps(install: Path) -> list[InstallStep]:
    """Those of every package in an install of ours."""
    locked = locked_packages(read_object(install / "package-lock.json"))
    announced = {install / path for path, entry in locked.items() if entry.get("hasInstallScript")}
    steps = []
    for folder in _packages_under(install):
        found = list(_package_steps(folder))
        if folder in announced and not found:  # npm may go by the registry's copy of the manifest.
            found.append(make_step(_name(folder), "", "install", _UNSEEN, {}))
        steps += found
    absent = sorted(folder for folder in announced if not folder.is_dir())  # They are for other platforms.
    return [*steps, *(make_step(_name(folder), "", ELSEWHERE, _UNSEEN_ELSEWHERE, {}) for folder in absent)]


def project_steps(project: Path) -> list[InstallStep]:
    """Those of what a package depends on. Whatever else shares its `node_modules` is not the server."""
    folders, seen = [project], {project}
    for folder in folders:
        manifest = read_object(folder / "package.json")
        tables = (table for key in _DEPENDENCIES if isinstance(table := manifest.get(key), dict))
        for name in (name for table in tables for name in table):
            places = (parent / "node_modules" / name for parent in (folder, *folder.parents))
            found = next((place.resolve() for place in places if place.is_dir()), None)
            if found and found not in seen:
                seen.add(found)
                folders.append(found)
    return [step for folder in folders if "node_modules" in folder.parts for step in _package_steps(folder)]


def folders_of(install: Path, package: str) -> list[Path]:
    return [folder for folder in _packages_under(install) if _name(folder) == package]


def _packages_under(install: Path) -> list[Path]:
    folders = [install]
    for folder in folders:
        found = (*folder.glob("node_modules/[!.@]*"), *folder.glob("node_modules/@*/*"))
        folders += sorted(one for one in found if one.is_dir() and one.resolve() == one)
    return folders[1:]


def _name(folder: Path) -> str:
    """By its place: its manifest could claim the name of a package that has a waiver."""
    return str(folder).rpartition("node_modules/")[2]


def _package_steps(folder: Path) -> Iterator[InstallStep]:
    manifest = read_object(folder / "package.json")
    scripts = {event: script for event in EVENTS if (script := script_of(manifest, event))}
    # `"gypfile": false` is not in a lock file, so it does not always stop the build.
    if scripts.keys() <= {"postinstall"} and (folder / _GYP_FILE).is_file():
        scripts["install"] = _GYP_BUILD
    for event, script in scripts.items():
        reach = _Reach(folder, script)
        yield make_step(_name(folder), str(manifest.get("version")), event, reach.command, reach.files)


class _Reach:
    """The other scripts and the files that one script leads to."""

    def __init__(self, package: Path, script: str) -> None:
        self._package = package
        self._modules = Path(*package.parts[: package.parts.index("node_modules") + 1])
        self._manifest = read_object(package / "package.json")
        self._scripts = {"": script}
        self._files: list[Path] = []
        self._read_shell(script, package)
        for file in self._files:
            self._read_file(file)

    @property
    def command(self) -> str:
        return "\n".join(f"{name}: {text}" if name else text for name, text in self._scripts.items())

    @property
    def files(self) -> dict[str, Path]:
        return {_name(file).removeprefix(f"{_name(self._package)}/"): file for file in self._files}

    def _read_shell(self, text: str, folder: Path) -> None:
        self._read_javascript(text, self._package)  # As in `node -e`.
        if "gyp" in text or "prebuild" in text:
            self._add([self._package / _GYP_FILE])
        for command in _SEPARATOR.split(text):
            words = [word for word in _WORD.findall(command) if not re.match(r"\w+=", word)]
            if words[:1] == ["cd"] and words[1:]:
                folder = folder / words[1]
            elif words:
                self._read_command(words, folder)

    def _read_command(self, words: list[str], folder: Path) -> None:
        """Only a program and what an interpreter is given count: `chmod +x server.js` runs no server."""
        if words[0] in _MANAGERS:
            for name in (f"{when}{word}" for word in words[1:] for when in ("pre", "", "post")):
                is_new = name not in self._scripts and name not in EVENTS
                if is_new and (script := script_of(self._manifest, name)):
                    self._scripts[name] = script
                    self._check_size()
                    self._read_shell(script, self._package)
        for word in words if _RUNNER.fullmatch(words[0].rpartition("/")[2]) else words[:1]:
            path = _FOLDER_VARIABLE.sub(".", word.rpartition("=")[2])
            self._add(_modules_named(f"./{path}", (folder, self._package)))
            self._add(one / "node_modules" / ".bin" / path for one in (self._package, *self._package.parents))

    def _read_file(self, file: Path) -> None:
        """A file that only a comment names is not run."""
        text = read_code(file).decode(errors="replace")
        if file.suffix == ".sh" or re.match(r"#!.*sh\b", text):
            self._read_shell(_HASH_COMMENT.sub("", text), file.parent)
        elif file.suffix in (".gyp", ".gypi"):  # It includes others, and names the commands of its actions.
            text = _HASH_COMMENT.sub("", text)
            self._read_javascript(text, file.parent)
            self._add_named(text, file.parent)
        else:
            self._read_javascript(_JAVASCRIPT_COMMENT.sub("", text), file.parent)

    def _read_javascript(self, text: str, folder: Path) -> None:
        for name in dict.fromkeys(_IMPORT.findall(text)):
            if name.startswith(".") or f"{name}/".startswith(f"{_name(self._package)}/"):
                self._add(_modules_named(name, [folder]))
        if _STARTS_ANOTHER.search(text):
            for pieces in _BUILT_PATH.findall(text):
                self._add(_modules_named("/".join([".", *_QUOTED.findall(pieces)]), [folder]))
            self._add_named(text, folder)

    def _add_named(self, text: str, folder: Path) -> None:
        """Every script that the text names but the package's entry points, which installers only link."""
        programs = self._manifest.get("bin")
        entries = [
            self._manifest.get("main"),
            *(programs.values() if isinstance(programs, dict) else [programs]),
        ]
        skipped = {self._package / str(entry) for entry in entries}
        names = dict.fromkeys(name.lstrip("/") for name in _SCRIPT_NAME.findall(text))
        paths = (Path(os.path.normpath(start / name)) for name in names for start in (folder, self._package))
        self._add(path for path in paths if path not in skipped)

    def _add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            file = file_within(self._modules, path)
            # Data is not run, and `package.json` changes with every release.
            if file and file.suffix != ".json" and file not in self._files:
                self._files.append(file)
                self._check_size()

    def _check_size(self) -> None:
        if len(self._files) + len(self._scripts) > limits.INSTALL_CODE_FILES:
            raise TooMuchCodeError


def _modules_named(name: str, folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        for condition in ("require", "import"):
            if file := resolve(name, folder, condition):
                yield file
