"""Gathers the host's files that a program needs, without running it."""

# ruff: noqa: PTH112, PTH113 - pathlib raises on a forbidden or overlong path, and os.path does not.

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from probeid_sandbox.discovery import host_files
from probeid_sandbox.discovery.host_files import head_of, is_broad, is_code, is_system, is_venv, upwards
from probeid_sandbox.discovery.shell_words import commands_in, paths_meant
from probeid_sandbox.limits import WRAPPER_BYTES

INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node(js)?|bun|deno")
_MOST_LINKS = 40


class CodeFiles:
    """The host files that a set of programs needs.

    Grows as programs are added. An `untrusted` one gets no user site, and not what its scripts name.
    """

    def __init__(self, env: Mapping[str, str], *, untrusted: bool) -> None:
        self.installed: set[Path] = set()  # Interpreters and packages: shown whole.
        self.projects: set[Path] = set()  # Someone's working files: shown without the private ones.
        self.links: dict[Path, str] = {}  # The symlinks on the way to those.
        self.programs: dict[str, Path] = {}  # What will be looked up on PATH inside.
        self.site_packages: set[Path] = set()
        self.env = dict(env)
        self._untrusted = untrusted
        self._seen: set[Path] = set()
        self._search_path = os.pathsep.join(filter(None, (env.get("PATH"), os.environ.get("PATH"))))

    def follow(self, path: Path) -> Path:
        """Resolves a path, and notes each symlink on the way."""
        current, rest = Path("/"), list(reversed(path.absolute().parts[1:]))
        links = 0
        while rest and links < _MOST_LINKS:
            name = rest.pop()
            step = current.parent if name == ".." else current / name
            if step.is_symlink():
                links += 1
                target = step.readlink()
                self.links[step] = str(target)
                rest.extend(reversed(target.parts))
            else:
                current = step
        return current

    def _find(self, word: str) -> Path | None:
        found = shutil.which(word, path=self._search_path)
        return host_files.behind_shim(Path(found).absolute(), Path.cwd()) if found else None

    def _add_named(self, name: str) -> bool:
        if program := self._find(name):
            self.programs[name] = program
            self._add_program(program)
        return program is not None

    def _add_program(self, path: Path) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        real = self.follow(path)
        if is_in_venv := is_venv(path.parent.parent):
            self._add_venv(self.follow(path.parent.parent))
        self.installed.add(real)
        if is_system(real):
            self._add_interpreter_of(real)
        elif INTERPRETER.fullmatch(real.name) and head_of(real).startswith(b"\x7fELF"):
            self._add_prefix(real.parent.parent)
        elif self._add_interpreter_of(real) or real.suffix in host_files.SCRIPT_SUFFIXES:
            self._add_script(real)
            if not is_in_venv and not self._untrusted and host_files.is_shell_script(real):
                self._add_started_by(os.fsdecode(head_of(real, WRAPPER_BYTES)), [real.parent])
        if not is_in_venv and not self._untrusted:
            self._add_user_site(real.name)

    def _add_started_by(self, source: str, folders: list[Path]) -> None:
        """The programs that a shell script names. `folders` are where its relative paths may begin."""
        for command in commands_in(source):
            for word in command:
                if INTERPRETER.fullmatch(word):
                    self._add_named(word)
                for path in paths_meant(word, folders):
                    if command[0] == "cd" and path not in folders:
                        folders.append(path)
                    elif path.name == "activate" and is_venv(path.parent.parent):
                        self._add_venv(self.follow(path.parent.parent))
                    elif is_code(Path(os.path.realpath(path))):
                        self._add_program(path)

    def _add_user_site(self, interpreter: str) -> None:
        """What `pip install --user` put in a home folder that is another one inside."""
        base = Path(self.env.get("PYTHONUSERBASE") or Path.home() / ".local")
        site = base / "lib" / interpreter / "site-packages"
        if re.fullmatch(r"python3\.\d+", interpreter) and os.path.isdir(site):
            self.env["PYTHONUSERBASE"] = str(base)
            self.installed.add(self.follow(site))
            self._add_site(site)

    def _add_interpreter_of(self, script: Path) -> bool:
        head = head_of(script)
        if not head.startswith(b"#!"):
            return False
        first, _, rest = os.fsdecode(head[2:]).partition("\n")
        words = first.split()
        if long_path := re.match(r"'''exec' [\"']?(/.+?)[\"']? \"\$0\"", rest):  # As pip and uv write it.
            words = [long_path[1]]
        if words and Path(words[0]).name == "env":
            named = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
            if named:
                self._add_named(named[0])
        elif words and os.path.isfile(words[0]):
            self._add_program(Path(words[0]))
        return True

    def _add_prefix(self, prefix: Path) -> None:
        """An interpreter's own installation, such as one of pyenv, nvm, uv or conda."""
        if is_broad(prefix):
            self.installed.update(prefix.glob("lib/*python*"))
        else:
            self.installed.update(self.follow(prefix / part) for part in ("bin", "lib", "lib64", "ssl"))
        self.site_packages.update(prefix.glob("lib/python*/site-packages"))

    def _add_venv(self, venv: Path) -> None:
        if venv in self._seen:
            return
        self._seen.add(venv)
        parts = ("bin", "lib", "lib64", "share", "pyvenv.cfg")
        self.installed.update(self.follow(venv / part) for part in parts)
        self._add_program(venv / "bin" / "python")
        if home := re.search(r"^home *= *(/.+)$", host_files.text_of(venv / "pyvenv.cfg"), re.MULTILINE):
            self.follow(Path(home[1]))
        for site in venv.glob("lib/python*/site-packages"):
            self._add_site(site)

    def _add_site(self, site: Path) -> None:
        self.site_packages.add(site)
        for folder in host_files.editable_folders(site):
            self._add_modules(self.follow(folder))
        for package in host_files.editable_packages(site):
            self.projects.add(self.follow(package))

    def _add_script(self, script: Path) -> None:
        self._add_node_modules(script)
        if "node_modules" in script.parts or is_venv(script.parent.parent):
            return
        folder = script.parent
        if script.suffix == ".py":
            while (folder / "__init__.py").is_file() and (folder.parent / "__init__.py").is_file():
                folder = folder.parent
        else:
            packages = (up for up in script.parents if not is_broad(up) and (up / "package.json").is_file())
            folder = next(packages, folder)
        if is_broad(folder):
            self._add_modules(folder)
        else:
            self.projects.add(folder)

    def _add_node_modules(self, script: Path) -> None:
        if script.suffix == ".py":
            return
        for modules in upwards(script.parent, "node_modules"):
            if modules in self._seen or not modules.is_dir():
                continue
            self._seen.add(modules)
            self.installed.add(real := self.follow(modules))
            for package in (*real.iterdir(), *real.glob("@*/*")):
                is_linked = package.is_symlink() and os.path.isfile(package / "package.json")
                if is_linked and not (target := self.follow(package)).is_relative_to(real):
                    self._add_script(target / "index.js")  # A workspace or a linked package.

    def _add_modules(self, folder: Path) -> None:
        """What can be imported from a folder, and nothing else in it."""
        broad = is_broad(folder)
        for entry in folder.iterdir() if os.access(folder, os.R_OK) else ():
            real = Path(os.path.realpath(entry))  # A symlink's name says nothing of what it leads to.
            may_hold_code = entry.name == "__pycache__" or (not broad and entry.name.isidentifier())
            is_package = os.path.isfile(real / "__init__.py") or (
                may_hold_code and os.path.isdir(entry) and not entry.is_symlink()
            )
            if is_package or real.suffix in host_files.MODULE_SUFFIXES or real.name == "package.json":
                self.projects.add(self.follow(entry))
