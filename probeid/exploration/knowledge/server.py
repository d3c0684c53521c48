"""All that is known of a server apart from its tools' definitions: its files, its launch and its answers."""

import csv
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from html import unescape
from itertools import islice
from pathlib import PurePosixPath

from probeid import limits
from probeid.bank.fixture import Member
from probeid.canonical.file_content import file_content
from probeid.canonical.form import as_text, canonical
from probeid.databases.seeds import seed
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.knowledge.weights import SourceWeights
from probeid.model.launch import Launch
from probeid.model.upstream import DatabaseKind
from probeid.model.values import Json, leaves

DATA = "/data"

_SYSTEM_FOLDERS = "bin dev etc home lib opt proc root run sbin sys tmp usr var Users"
_PROGRAM = re.compile(r".*\.(?:py|[cm]?[jt]s|sh|jar)|-.*|.*\$\{.*", re.DOTALL)
_REDIS_KEY = re.compile(r"^\w+ +[\"']?([^\s\"']+)", re.MULTILINE)
_XML_NAME = re.compile(r"<(?:\w+:)?(\w{1,40}) [^<>]{0,200}?\b(name|id)=\"([^\"]{1,80})\"")
_XML_TEXT = re.compile(r">([^<>\n]{1,80})</")


class ServerKnowledge:
    """What all of a server's tools take values from, and the weights that they share."""

    def __init__(
        self,
        fixture: Mapping[str, Member],
        launch: Launch,
        instructions: str = "",
        databases: Sequence[DatabaseKind] = (),
    ) -> None:
        self.facts = Facts()
        # By parameter name and decision.
        self.shared_weights: dict[tuple[str, str], SourceWeights] = defaultdict(SourceWeights)
        self.roots = [DATA, *(path for path, kind in launch.data_paths.items() if kind == "folder")]
        self.instructed = mining.suggested(instructions)
        self.files: dict[str, list[str]] = defaultdict(list)  # By suffix.
        self.contents: dict[str, Facts] = {}
        self.texts: dict[str, str] = {}
        self.paths = frozenset(f"{root}/{path}" for root in self.roots for path in fixture)

        visible = [path for path in fixture if not any(part[0] == "." for part in path.split("/")[:-1])]
        visible.sort(key=lambda path: (path.count("/"), path))
        folders = {str(parent) for path in visible for parent in PurePosixPath(path).parents} - {"."}
        folders |= {path for path in visible if fixture[path].kind == "folder" and "/." not in f"/{path}"}
        self.folders = ["", *sorted(folders)]
        files = [path for path in visible if fixture[path].kind == "file"]
        for path in files:
            self.files[PurePosixPath(path).suffix].append(path)
        for path in files[: limits.MINED_FILES]:
            if len(fixture[path].data) <= limits.MINED_FILE_BYTES:
                self._read(path, fixture[path].data)
        if databases:
            self._read_seeds({kind: seed(kind, fixture) for kind in databases})

        tops = {word.split("/")[1] for word in (*launch.command, *launch.mounts) if word.startswith("/")}
        self._own = tuple(f"{path}/" for path in (*self.roots, *launch.data_paths))
        self._foreign = tuple(f"/{top}/" for top in tops.union(_SYSTEM_FOLDERS.split()))
        settings = [word.partition("=")[2] if word.startswith("--") else word for word in launch.command[1:]]
        settings += launch.env.values()
        self.launched = [word for word in settings if word and not _PROGRAM.fullmatch(word)]

    def is_foreign(self, text: str) -> bool:
        """Whether it names a file of the machine, which would differ wherever the bank is used."""
        path = text.removeprefix("file://")
        if path.startswith("~/."):  # Where settings and credentials are kept.
            return True
        path = (posixpath.normpath(posixpath.join(DATA, path)) if "../" in path else path) + "/"
        is_root = bool(text) and not path.strip("/")
        return not path.startswith(self._own) and (path.startswith(self._foreign) or is_root)

    def relative(self, text: str) -> str:
        """The name within the fixture that a path or file URI would have."""
        path = text.removeprefix("file://")
        root = next((root for root in self.roots if f"{path}/".startswith(f"{root}/")), ".")
        return path.removeprefix(f"{root}/") if path != root else ""

    def _read_seeds(self, seeds: Mapping[DatabaseKind, str]) -> None:
        if seeds.keys() - {"redis"}:  # SQL goes to that database, and not to the fixture's files.
            for facts in (self.facts, *self.contents.values()):
                facts.tables.clear()
        for kind, script in seeds.items():
            if kind == "redis":
                for key in _REDIS_KEY.findall(script)[: limits.MINED_VALUES]:
                    self.facts.add("from", kind, ("key",), key)
                continue
            self.facts.read_tables(script)
            for table, columns in self.facts.tables.items():
                self.facts.add("from", kind, ("table",), table)
                for column in columns:
                    self.facts.add("from", kind, ("column",), column)

    def _read(self, path: str, data: bytes) -> None:
        text = as_text(data)
        if text is not None:
            self.texts[path] = text[: limits.PROBE_CHARACTERS]
        content = _unpacked(file_content(data)) if text is None else _parsed(path, text)
        self.contents[path] = Facts()
        for facts in (self.facts, self.contents[path]):
            facts.read(PurePosixPath(path).suffix, content)


def _parsed(path: str, text: str) -> Json:
    lines = text[: limits.PROBE_CHARACTERS].splitlines()
    with suppress(ValueError, RecursionError, csv.Error):
        if path.endswith((".csv", ".tsv")) and lines:
            header, *rows = islice(csv.reader(lines, delimiter=max(",;\t", key=lines[0].count)), 30)
            return {"column": header, "row": [dict(zip(header, row, strict=False)) for row in rows]}
        if path.endswith((".jsonl", ".ndjson")):
            return {"row": canonical([json.loads(line) for line in lines[:30] if line.endswith("}")])}
    return canonical(text)


def _unpacked(content: Json) -> Json:
    """Office files are archives of XML, whose names and texts are what tools ask for."""
    if "$zip" not in content:
        return content
    found: dict[str, list[Json]] = defaultdict(list)
    for _, xml in leaves(content):
        if isinstance(xml, str):
            for tag, attribute, value in _XML_NAME.findall(xml)[:30]:
                found[tag].append({attribute: unescape(value)})
            found["column field"] += map(unescape, _XML_TEXT.findall(xml.partition("</row>")[0])[:12])
            found["cell value"] += map(unescape, _XML_TEXT.findall(xml)[:40])
    return dict(found)
