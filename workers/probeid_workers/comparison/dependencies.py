"""Which of a server's dependencies changed, and what each can do that it could not before."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path

from probeid import limits
from probeid.code.changes.capabilities import capabilities_in
from probeid.model.comparison import Capability, ChangedPackage
from probeid_sandbox.discovery.host_files import head_of
from probeid_workers.comparison.other_files import entry_points, inert_folders, names_folder
from probeid_workers.install.digests.content import file_digest
from probeid_workers.install.digests.take import Code
from probeid_workers.install.inventory import read_object

_SOURCE = (".py", ".pth", ".js", ".cjs", ".mjs")
_NATIVE = (".so", ".node", ".wasm")


def changed_packages(old: Code, new: Code) -> Iterator[ChangedPackage]:
    """A package that was removed brings nothing, so it is left out."""
    for name, digest in new.inventory.packages.items():
        if old.inventory.packages.get(name) != digest:
            before, after = _files(old, name), _files(new, name)
            known = {(inner, file_digest(path)) for inner, path in before}
            changed = [(inner, path) for inner, path in after if (inner, file_digest(path)) not in known]
            gained = _capabilities(changed, after) - {"hash"}
            gained = gained and gained - _capabilities(before, before)
            if install_scripts(changed) - install_scripts(before):
                gained.add("install script")
            yield ChangedPackage(name, len(changed), tuple(sorted(gained)))


def install_scripts(files: Iterable[tuple[str, Path]]) -> set[str]:
    """What npm would run on the user's machine. No sandbox shows what that does."""
    manifests = (read_object(path).get("scripts") for inner, path in files if inner == "package.json")
    return {
        f"{stage}: {scripts[stage]}"
        for scripts in manifests
        for stage in ("preinstall", "install", "postinstall")
        if isinstance(scripts, dict) and stage in scripts
    }


def _files(code: Code, name: str) -> list[tuple[str, Path]]:
    return [(inner, Path(copy.root, inner)) for copy in code.packages.get(name, ()) for inner in copy.files]


def _capabilities(
    files: Iterable[tuple[str, Path]], package: Collection[tuple[str, Path]]
) -> set[Capability]:
    """A file among tests or examples counts only if the rest of its package names that folder."""

    @cache
    def is_named(folder: str) -> bool:
        others = (path for inner, path in package if path.suffix in _SOURCE and not inert_folders(inner))
        manifests = (entry_points(path) for inner, path in package if inner == "package.json")
        return any(names_folder(folder, text) for text in chain(manifests, map(_text, others)))

    found: set[Capability] = set()
    for inner, path in files:
        if path.suffix in _NATIVE:
            found.add("native code")
        elif path.suffix in _SOURCE and all(map(is_named, inert_folders(inner))):
            found |= capabilities_in(_text(path), is_python=path.suffix in (".py", ".pth"), beside=found)
    return found


def _text(path: Path) -> str:
    return head_of(path, limits.OWN_FILE_BYTES).decode(errors="replace")
