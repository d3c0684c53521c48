"""Finds the paths in a launch, and tells the server's code from the user's data."""

# ruff: noqa: PTH110, PTH113 - pathlib raises on a word too long to be a name, and os.path does not.

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from probeid import limits
from probeid.errors import UsageError
from probeid.secrets.credentials import names_credential
from probeid.secrets.placeholders import PLACEHOLDER
from probeid_sandbox.discovery.host_files import (
    SCRIPT_SUFFIXES,
    head_of,
    is_broad,
    is_program,
    is_runnable_folder,
)
from probeid_sandbox.discovery.private import holds_credentials
from probeid_sandbox.interface import DATA

_CODE_SUFFIXES = {*SCRIPT_SUFFIXES, ".jsx", ".tsx", ".php", ".pl", ".lua", ".dll", ".wasm"}
_SETTINGS = re.compile(r".+\.(ya?ml|toml|ini|cfg|conf|crt|proto|graphql)")
_DATABASE = re.compile(r".+\.(db|sqlite3?|duckdb|jsonl|ndjson|csv|parquet|xlsx)")
_SAYS_SETTINGS = re.compile(r"config|settings|schema|spec\b|openapi|cert|ca.bundle", re.IGNORECASE)
_SAYS_PATH = re.compile(r"(path|dir|director(y|ie)|folder|file|root|repo|repository|vault)s?$", re.IGNORECASE)
_SAYS_ROUTE = re.compile(r"endpoint|route|prefix|(url|http|api|sse|mcp).?path|pattern", re.IGNORECASE)
_SEARCH_PATHS = re.compile(r"(PYTHON|NODE_|CLASS|LD_LIBRARY_)PATH|VIRTUAL_ENV|-cp|-classpath")
_SOURCE_FLAGS = ("-c", "-lc", "-e", "--eval")
# The sandbox has its own of these.
_LEFT_ALONE = re.compile(rf"({DATA}|/usr(?!/src)|/s?bin|/lib|/dev|/proc|/etc/ssl)(/.*)?")
_FILE_URL = re.compile(r"((?:sqlite|duckdb)[\w+]*:///|file://(?=/))([^?]+)(.*)")
_WRITTEN_AS_PATH = re.compile(r"(~|\.\.?)(/.*)?|/.*")


def check_text(*texts: str) -> None:
    if any(re.search(r"[\0\ud800-\udfff]", text) for text in texts):
        raise UsageError("The launch holds a NUL character, or text that is not valid Unicode.")


def absolute(path: str | Path, cwd: Path) -> Path:
    """Links are kept: a virtual environment's Python is one, and means something else once followed."""
    check_text(str(path))
    return Path(os.path.normpath(cwd / os.path.expanduser(path)))  # noqa: PTH111 (`Path` raises on `~nobody`)


class PathSorter:
    """Sorts a launch's paths into code and data; each method returns its text with paths made absolute."""

    def __init__(self, cwd: Path, mounts: Sequence[str | Path], data: Sequence[str | Path]) -> None:
        self.cwd = cwd
        self._chosen_mounts = [absolute(path, cwd) for path in mounts]
        self._chosen_data = [absolute(path, cwd) for path in data]
        self.mounts = list(map(str, self._chosen_mounts))
        self.data: dict[str, Literal["folder", "file"]] = {}
        self.notes: list[str] = []
        for path in self._chosen_mounts:
            if not os.path.exists(path):
                raise UsageError(f"--mount {path} does not exist.")
            if path in self._chosen_data:
                raise UsageError(f"{path} is given to both --mount and --data: choose one.")
        for path in self._chosen_data:
            self.add_data(str(path), is_file(path))

    def add_data(self, path: str, file: bool, shown_as: str | None = None) -> None:
        if path in self.data or Path(path).is_relative_to(DATA):
            return
        self.data[path] = "file" if file else "folder"
        stand_in = f"the fixture's {Path(path).name}" if file else "the fixture"
        correction = "" if shown_as else " If it is code or settings, pass it to --mount."
        self.notes.append(f"{shown_as or path} is data: the server gets {stand_in} in its place.{correction}")

    def add_code(self, path: Path) -> str:
        """A home folder is not mounted for being on a search path: the sandbox picks out its modules."""
        if not is_broad(path) and not any(path.is_relative_to(mount) for mount in self.mounts):
            self.mounts.append(str(path))
        return str(path)

    def arguments(self, words: Sequence[str], *, first_is_code: bool = False) -> list[str]:
        result = []
        for before, word in zip(["", *words], words, strict=False):
            flag, equals, value = word.partition("=")
            if equals and re.fullmatch(r"[\w.-]+", flag):
                result.append(f"{flag}={self.value(flag, value)}")
            elif word.startswith("-") or before == "-m" or (before in _SOURCE_FLAGS and " " in word):
                result.append(word)
            elif first_is_code and self._is_entry(word, result):
                result.append(self.add_code(absolute(word, self.cwd)))
            else:
                result.append(self.value(before if re.fullmatch(r"-[\w-]+", before) else "", word))
        return result

    def value(self, name: str, text: str) -> str:
        """`name` is the flag or variable that holds `text`."""
        if name == "PATH" or "\n" in text or PLACEHOLDER.search(text):
            return text
        if _SEARCH_PATHS.fullmatch(name):
            paths = [absolute(part, self.cwd) for part in text.split(":") if part]
            return ":".join(self.add_code(path) if os.path.exists(path) else str(path) for path in paths)
        if url := _FILE_URL.fullmatch(text):
            return url[1] + self._path(name, url[2]) + url[3]
        if member := re.fullmatch(r"(.+\.py)(:\w+)", text):  # server.py:app
            return self._path(name, member[1]) + member[2]
        parts = re.split(r"([,:])", text)
        if all(map(_WRITTEN_AS_PATH.fullmatch, parts[::2])):
            parts[::2] = [self._path(name, part) for part in parts[::2]]
            return "".join(parts)
        return text if "://" in text else self._path(name, text)

    def _path(self, name: str, text: str) -> str:
        path = absolute(text, self.cwd)
        if not text or (text.startswith("/") and _LEFT_ALONE.fullmatch(str(path))):
            return text
        if path in self._chosen_data or path in self._chosen_mounts:
            return str(path)
        if not self._names_a_path(name, text, path):
            return text
        if any(path.is_relative_to(folder) for folder in self._chosen_data):
            self.add_data(str(path), is_file(path))
        elif (path.suffix in _CODE_SUFFIXES and is_file(path)) or is_program(path):
            if not os.path.exists(path):
                return text  # Perhaps in the fixture; if not, the server will say so.
            self.add_code(path)
        elif _is_settings(name, path):
            self.add_code(path)
            self.notes.append(f"{path} is mounted read-only, as settings. If it is data, pass it to --data.")
        else:
            self.add_data(str(path), is_file(path))
        return str(path)

    def _names_a_path(self, name: str, text: str, path: Path) -> bool:
        if _WRITTEN_AS_PATH.fullmatch(text):
            if os.path.exists(path):
                return not _SAYS_ROUTE.search(name)
            return not _SAYS_ROUTE.search(name) and bool(len(path.parts) > 2 or _SAYS_PATH.search(name))
        if _DATABASE.fullmatch(text) and " " not in text:
            return True
        if not os.path.exists(path):
            return False
        if "/" in text or path.suffix or holds_credentials(Path(text)) or _SAYS_PATH.search(name):
            return True
        if text not in ("stdio", "mcp"):
            self.notes.append(f"`{text}` is passed as a plain word. If it means {path}, write ./{text}.")
        return False

    def _is_entry(self, word: str, before: Sequence[str]) -> bool:
        """Whether an interpreter runs this. After an option, a plain folder may be that option's value."""
        path = absolute(word, self.cwd)
        if _LEFT_ALONE.fullmatch(word) or not all(option.startswith("-") for option in before):
            return False
        return is_runnable_folder(path) if before else os.path.exists(path)


def is_file(path: Path) -> bool:
    """Data that does not exist yet is judged by its name."""
    return not path.is_dir() if os.path.exists(path) else bool(re.fullmatch(r"\.[a-z]\w{0,6}", path.suffix))


def _is_settings(name: str, path: Path) -> bool:
    """A file that the server needs in order to start. Not a key: an echo of that could not be redacted."""
    if not os.path.isfile(path) or names_credential(name):
        return False
    if not (_SETTINGS.fullmatch(path.name) or _SAYS_SETTINGS.search(f"{name} {path.name}")):
        return False
    has_key = b"PRIVATE KEY-----" in head_of(path, limits.SNIFFED_FILE_BYTES)
    return not has_key and not holds_credentials(path.resolve())
