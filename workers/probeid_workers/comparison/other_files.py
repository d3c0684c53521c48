"""Which changes to a package's files, other than its source, could change what it does."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from probeid_workers.install.digests.content import file_digest
from probeid_workers.install.inventory import read_object

_INERT_FOLDER = re.compile(r"(__)?(tests?|e2e|examples?|docs?|coverage)(__)?|\.[^/]+", re.IGNORECASE)
_PAPERWORK = re.compile(r"(licen[cs]e|notice|authors|changelog|readme|dockerfile|tsconfig)[^/]*", re.I)
# What describes a package or tests it. Such a file counts only if the source names it, or its folder.
_INERT = re.compile(
    rf"(?i)(.*/)?({_INERT_FOLDER.pattern})/.*|(.*/)?\.[^/]*"
    r"|.*\.(md|rst|map|[cm]?tsx?|pyi|lock|tsbuildinfo|(test|spec)\.\w+)|(.*/)?(test_.*|conftest)\.py"
    rf"|(.*/)?{_PAPERWORK.pattern}"
)
# As far as any of the names in it. A list in brackets may take many lines.
_IMPORT = r"import(\s*\([^)]{0,4000}|([^\n]|(?<=\\)\n){0,1000})"
_METADATA = re.compile(r"(.*/)?package-lock\.json|.*\.(dist|egg)-info/.*")
_BUILD_OUTPUT = (".map", ".ts", ".mts", ".cts", ".tsx", ".pyi", ".tsbuildinfo")
_RESOLVING_KEYS = frozenset({"main", "exports", "imports", "bin", "type"})
_DESCRIBING_KEY = re.compile(
    r"name|version|description|keywords|author|contributors|license|homepage|bugs|repository|files|scripts"
    r"|engines|\w*[dD]ependencies"
)


def changed_files(old: Mapping[str, Path], new: Mapping[str, Path], source: str) -> Iterator[str]:
    """`source` is the text of the code that might load them."""
    for name in sorted({*old, *new}):
        before, after = old.get(name), new.get(name)
        if _METADATA.fullmatch(name) or (before and after and file_digest(before) == file_digest(after)):
            continue
        if PurePosixPath(name).name == "package.json":
            matters = _settings(before, source) != _settings(after, source)
        else:
            matters = not _INERT.fullmatch(name) or _is_named(PurePosixPath(name), source)
        if matters:
            yield os.fsencode(name).decode(errors="backslashreplace")


def inert_folders(name: str) -> list[str]:
    """Those around a file that hold tests, examples or the like."""
    return list(filter(_INERT_FOLDER.fullmatch, PurePosixPath(name).parts[:-1]))


def names_folder(folder: str, source: str) -> bool:
    """As the start of a path, or as a module. Outside a path, a quoted "test" is too common a word."""
    name = re.escape(folder)
    before = r"(/ |(join|resolve|Path)\([^\n]{0,200})" if _INERT_FOLDER.fullmatch(folder) else ""
    paths = rf"""(["'`]/?|[.}}]/){name}/|\./{name}["'`]|{before}["'`]{name}["'`]"""
    return folder in source and bool(re.search(rf"{paths}|(from [\w.]*|{_IMPORT})\b{name}\b", source))


def entry_points(manifest: Path) -> str:
    """The paths that a package.json loads, in quotes."""
    return json.dumps(_settings(manifest, ""))


def _is_named(file: PurePosixPath, source: str) -> bool:
    stem = re.escape(re.sub(r"\.(py|[cm]?js)$", "", file.name))
    named = rf"""[/"'`]{stem}(\.[cm]?js)?["'`]|{_IMPORT}\b{stem}\b|\.{stem} import"""
    if re.search(named, source):
        return True
    is_beside_code = file.suffix in _BUILD_OUTPUT or _PAPERWORK.fullmatch(file.name)
    return not is_beside_code and any(names_folder(folder, source) for folder in file.parent.parts)


def _settings(manifest: Path | None, source: str) -> dict[str, object]:
    """What decides which file is loaded, and what the source itself may read."""
    is_read = "package.json" in source
    return {
        key: value
        for key, value in (read_object(manifest) if manifest else {}).items()
        if key in _RESOLVING_KEYS or (is_read and key in source and not _DESCRIBING_KEY.fullmatch(key))
    }
