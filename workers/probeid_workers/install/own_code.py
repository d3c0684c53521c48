"""Finds the source files of a server's own package, without its dependencies. Nothing is run."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path

from probeid import limits
from probeid.launchers import parse
from probeid.model.launch import Target
from probeid_workers.install import prepare
from probeid_workers.install.inventory import TooMuchCodeError, read_object

_JAVASCRIPT = (".js", ".mjs", ".cjs")
_TYPESCRIPT = (".ts", ".mts", ".cts", ".tsx")
_RUNNER = re.compile(r"python[\d.]*|node(js)?|tsx|ts-node|bun|deno")
_CODE = (*_JAVASCRIPT, *_TYPESCRIPT, ".py")
_DATA = (".json", ".yaml", ".yml", ".toml", ".wasm", ".node", ".so")
_FOREIGN_FOLDER = re.compile(r"\..*|node_modules|__pycache__|site-packages")
_OTHER_FOLDER = re.compile(
    rf"{_FOREIGN_FOLDER.pattern}|__\w+__|tests?|e2e|coverage|examples?|typings|_?vendor(ed)?"
)
_OTHER_FILE = re.compile(r".*\.(d|test|spec)\.\w+|test_.*\.py|.*_test\.py|conftest\.py")
_SCRIPT_IMPORT = re.compile(r"^from ([\w.]+) import .*\n(?s:.*)sys\.exit\(", re.MULTILINE)
_SHIM_TARGET = re.compile(r'"\$basedir/(\.\./[^"]+)" +"\$@"')  # pnpm writes a shell script, not a link.
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from +(\w+)|import +([\w., ]+))", re.MULTILINE)
_QUOTED_FILE = re.compile(r"""["'`]/?([\w./-]{0,200}\w\.\w{1,8})["'`]""")
_RELATIVE_IMPORT = re.compile(r"""(?:from|import|require) ?\(?["'](\.\.?/[^"'\n\0]{1,200})["']""")


def own_files(target: Target) -> dict[str, Path]:
    """Each file's path on the host, by its path in the sandbox. Empty for an image, a binary or a URL."""
    return _own_files(target, is_whole=False)


def project_files(target: Target) -> list[Path]:
    """Also what the server may load though it is not its source: data, tests and vendored code.

    Raises `TooMuchCodeError` sooner than leave any out.
    """
    return list(_own_files(target, is_whole=True).values())


def _own_files(target: Target, *, is_whole: bool) -> dict[str, Path]:
    launch = target.launch
    is_installed = bool(launch.command and parse(launch.command))
    if not launch.command or (launch.untrusted and not is_installed):
        return {}
    prepared = prepare(target)
    if prepared.image:
        return {}
    place = install = None
    if is_installed:
        _, place, install = prepared.install_folders()
    words = [_moved(word, place, install) for word in prepared.command]
    modules = (_moved(folder, place, install) for folder in prepared.env.get("PYTHONPATH", "").split(":"))
    env = prepared.env | {"PYTHONPATH": ":".join(modules)}
    hidden = [Path(path) for path in target.stores]
    search = _Search(install if launch.untrusted or prepared.untrusted else None, hidden, is_whole)
    try:
        found = list(islice(search.files(words, env), limits.OWN_FILES + 1))
        files = found[: limits.OWN_FILES]
        totals = accumulate(file.stat().st_size for file in files)
        files = [file for file, total in zip(files, totals, strict=True) if total <= limits.OWN_CODE_BYTES]
    except (OSError, RuntimeError, ValueError):  # A link that loops, or a word that can be no path.
        return {}
    if is_whole and len(files) < len(found):
        raise TooMuchCodeError
    return {_moved(str(file), install, place): file for file in sorted(files)}


def _moved(word: str, old: Path | None, new: Path | None) -> str:
    return f"{new}{word.removeprefix(str(old))}" if old and word.startswith(f"{old}/") else word


class _Search:
    def __init__(self, bound: Path | None, hidden: Sequence[Path], is_whole: bool) -> None:
        self._bound = bound  # Nothing outside it is read.
        self._hidden = hidden
        self._is_whole = is_whole
        self._skipped = _FOREIGN_FOLDER if is_whole else _OTHER_FOLDER

    def files(self, words: Sequence[str], env: dict[str, str]) -> Iterable[Path]:
        program = shutil.which(words[0], path=env.get("PATH")) or words[0]
        words = [program, *words[1:]]
        if words[1:2] == ["run"] or words[2:3] == ["run"]:  # A framework's command starts the script.
            scripts = [word.partition(".py")[0] + ".py" for word in words if re.search(r"\.py(:\w+)?$", word)]
            words = (
                [program, *scripts] if scripts and _RUNNER.fullmatch(Path(program).name) else scripts or words
            )
        folders = [Path(folder) for folder in env.get("PYTHONPATH", "").split(":") if folder.startswith("/")]
        for word, following in zip(words, [*words[1:], ""], strict=True):
            if word == "-m":
                return self._module(following, folders, Path(program))
            if word.startswith("/") and not _RUNNER.fullmatch(Path(word).name):
                return self._script(Path(word).resolve(), folders)
        return ()

    def _script(self, script: Path, folders: list[Path]) -> Iterable[Path]:
        text = self._text(script)
        first_line = text.partition("\n")[0]
        if not text:
            return ()
        if script.suffix in (*_JAVASCRIPT, *_TYPESCRIPT) or re.match(r"#!.*\bnode\b", first_line):
            return self._node_package(script)
        if (
            script.parent.name == "bin"
            and not script.suffix
            and (entry := _SCRIPT_IMPORT.search(text[:4096]))
        ):
            return self._module(entry[1], folders, script)
        if script.suffix == ".py" or re.match(r"#!.*python", first_line):
            packages = [*_while_packages(script.parent)]
            return self._under(packages[-1], (".py",)) if packages else self._with_imports(script)
        if script.parent.name == ".bin" and (shim := _SHIM_TARGET.search(text)):
            return self._node_package((script.parent / shim[1]).resolve())
        return ()

    def _node_package(self, script: Path) -> Iterable[Path]:
        if not self._is_readable(script):
            return ()
        for folder in script.parents:
            if folder.name == "node_modules" or Path.home().is_relative_to(folder):
                break
            manifest = folder / "package.json"
            # One that only sets the module type does not start a package.
            if self._is_readable(manifest) and read_object(manifest).keys() - {"type"}:
                # Beside a build, the TypeScript is not what runs.
                suffixes = _JAVASCRIPT + _TYPESCRIPT * (script.suffix in _TYPESCRIPT)
                return dict.fromkeys((script, *self._under(folder, suffixes)))
        return self._with_imports(script)

    def _module(self, name: str, folders: list[Path], program: Path) -> Iterable[Path]:
        parts = name.split(".")
        if not all(map(str.isidentifier, parts)):
            return ()
        sites = sorted(program.parent.parent.glob("lib/python*/*-packages"))
        for folder in (*folders, *sites, *(one for site in sites for one in self._editable(site))):
            folder = folder.resolve()
            module = folder.joinpath(*parts)
            for file in filter(
                self._is_readable, (module / "__init__.py", module / "__main__.py", module.with_suffix(".py"))
            ):
                if installed := self._distribution(folder, file):
                    return installed
                top = folder / parts[0]
                return self._under(top, (".py",)) if top.is_dir() else self._with_imports(file)
        return ()

    def _editable(self, site: Path) -> Iterator[Path]:
        """The folders that editable installs add to the module path."""
        for file in sorted(site.glob("*.pth")):
            yield from (Path(line) for line in self._text(file).splitlines() if line.startswith("/"))
        for file in sorted(site.glob("__editable__*.py")):
            yield from (Path(path).parent for path in re.findall(r"'\w+': '(/[^']+)'", self._text(file)))

    def _distribution(self, site: Path, module: Path) -> list[Path]:
        """The files that were installed with the module. Others may share its namespace package."""
        for record in sorted(site.glob("*.dist-info/RECORD")):
            names = [line.rsplit(",", 2)[0] for line in self._text(record).splitlines()]
            if str(module.relative_to(site)) in names:
                paths = (Path(name) for name in names if name.endswith(".py") and not name.startswith("/"))
                own = (path for path in paths if not any(map(_OTHER_FOLDER.fullmatch, path.parts[:-1])))
                return [site / path for path in own if self._is_source(site / path)]
        return []

    def _with_imports(self, script: Path) -> list[Path]:
        """A script in no package may lie among anything, so only what it imports is its own."""
        found, folder = [script], script.parent
        for file in islice(found, limits.OWN_FILES):
            text = self._text(file) if file == script or file.suffix in _CODE else ""
            if script.suffix in (*_JAVASCRIPT, *_TYPESCRIPT):
                paths = [os.path.normpath(file.parent / name) for name in _RELATIVE_IMPORT.findall(text)]
                files = [Path(path + end) for path in paths for end in ("", ".js", ".ts", "/index.js")]
                files = [one for one in files if one.suffix in (*_JAVASCRIPT, *_TYPESCRIPT)]
            else:
                lists = (",".join(match).split(",") for match in _PYTHON_IMPORT.findall(text))
                names = sorted({re.split("[. ]", one.strip())[0] for each in lists for one in each} - {""})
                files = [folder / f"{name}.py" for name in names]
                files += [one for name in names for one in self._under(folder / name, (".py",))]
            if self._is_whole:
                files += [Path(os.path.normpath(file.parent / name)) for name in _QUOTED_FILE.findall(text)]
            own = (
                one
                for one in files
                if one.is_relative_to(folder) and "node_modules" not in one.relative_to(folder).parts
            )
            found += [one for one in dict.fromkeys(own) if one not in found and self._is_source(one)]
        return found

    def _under(self, top: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
        if self._bound and not top.resolve().is_relative_to(self._bound):
            return
        left, suffixes = limits.OWN_FOLDER_ENTRIES, suffixes + _DATA * self._is_whole
        for folder, folders, names in os.walk(top):
            left -= len(folders) + len(names)
            if left < 0 and self._is_whole:
                raise TooMuchCodeError
            if left < 0:
                return
            folders[:] = sorted(name for name in folders if not self._skipped.fullmatch(name))
            if "pyvenv.cfg" in names:
                folders.clear()
            files = (Path(folder, name) for name in sorted(names) if name.endswith(suffixes))
            yield from filter(self._is_source, files)

    def _is_source(self, file: Path) -> bool:
        return (self._is_whole or not _OTHER_FILE.fullmatch(file.name)) and self._is_readable(file)

    def _is_readable(self, file: Path) -> bool:
        """A plain file of bounded size, with no link on the way to it."""
        if (self._bound and not file.is_relative_to(self._bound)) or any(
            map(file.is_relative_to, self._hidden)
        ):
            return False
        with suppress(OSError):
            return file.is_file() and file.resolve() == file and file.stat().st_size <= limits.OWN_FILE_BYTES
        return False

    def _text(self, file: Path) -> str:
        file = file.parent.resolve() / file.name
        return file.read_text("utf-8", "replace") if self._is_readable(file) else ""


def _while_packages(folder: Path) -> Iterator[Path]:
    for one in (folder, *folder.parents):
        if not (one / "__init__.py").is_file():
            return
        yield one
