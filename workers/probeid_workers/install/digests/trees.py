"""Sorts the files of a `node_modules`, a `site-packages` or a folder of source into packages."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from probeid import limits
from probeid.launchers.packages import normalized
from probeid_sandbox.discovery.host_files import MODULE_SUFFIXES, head_of
from probeid_workers.install.inventory import TooMuchCodeError

SITES = ("site-packages", "dist-packages")
# What installers and interpreters write, which differs between two installs of the same packages.
_INCIDENTAL_FOLDER = re.compile(r".*/(__pycache__|\.git|node_modules/\.(bin|cache))")
_RECEIPT = re.compile(
    r"[^/]+\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)|__editable__[^/]*"
)
_NODE_PACKAGE = re.compile(r"(?:.*/node_modules/)?((?:@[^/]+/)?[^./][^/]*)/")


@dataclass(frozen=True)
class Package:
    """One copy of a package. Its files are named from `root`."""

    name: str
    root: str
    files: dict[str, os.stat_result]


class Scanner:
    """Lists plain files, within the limits of one inventory. It follows no link."""

    def __init__(self, hidden: Collection[str]) -> None:
        self._hidden = hidden
        self._entries = self._bytes = 0

    def packages(self, tree: Path) -> list[Package]:
        if tree.name == "node_modules":
            return self._node_packages(tree)
        if tree.name in SITES:
            return self._distributions(tree)
        if tree.is_file():
            return [Package(tree.name, str(tree.parent), {tree.name: tree.stat()})]
        files = dict(self._walk(tree, lambda name: name.endswith(MODULE_SUFFIXES), _is_source_folder))
        return [Package(tree.name, str(tree), files)] if files else []

    def _node_packages(self, tree: Path) -> list[Package]:
        found: defaultdict[tuple[str, str], dict[str, os.stat_result]] = defaultdict(dict)
        for name, status in self._walk(tree, lambda name: name != ".package-lock.json"):
            if package := _NODE_PACKAGE.match(name):
                found[package[1], package[0]][name[package.end() :]] = status
        return [Package(name, f"{tree}/{place[:-1]}", files) for (name, place), files in found.items()]

    def _distributions(self, site: Path) -> list[Package]:
        """A file that no distribution lists, such as a `sitecustomize.py`, goes by its top-level name."""
        files = dict(self._walk(site))
        owners = {}
        for record in sorted(name for name in files if name.endswith(".dist-info/RECORD")):
            lines = head_of(site / record, limits.OWN_FILE_BYTES).decode(errors="replace").splitlines()
            owner = normalized(record.partition("-")[0])
            owners.update({line.rsplit(",", 2)[0]: owner for line in lines})
        found: defaultdict[str, dict[str, os.stat_result]] = defaultdict(dict)
        for name, status in files.items():
            if not _RECEIPT.fullmatch(name):
                found[owners.get(name) or name.partition("/")[0]][name] = status
        return [Package(name, str(site), files) for name, files in found.items()]

    def _walk(
        self, top: Path, keeps: Callable[[str], bool] = bool, enters: Callable[[str], bool] = bool
    ) -> Iterator[tuple[str, os.stat_result]]:
        waiting, start = [str(top)], len(str(top)) + 1
        while waiting:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    self._entries += 1
                    if entry.is_dir(follow_symlinks=False):
                        is_skipped = _INCIDENTAL_FOLDER.fullmatch(entry.path) or entry.path in self._hidden
                        if not is_skipped and enters(entry.name):
                            waiting.append(entry.path)
                    elif entry.is_file(follow_symlinks=False) and keeps(entry.name):
                        status = entry.stat(follow_symlinks=False)
                        self._bytes += status.st_size
                        yield entry.path[start:], status
                    if self._entries > limits.INVENTORY_ENTRIES or self._bytes > limits.INVENTORY_BYTES:
                        raise TooMuchCodeError


def _is_source_folder(name: str) -> bool:
    return not name.startswith(".") and name not in ("node_modules", "site-packages")
