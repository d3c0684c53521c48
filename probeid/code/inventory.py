"""The digests of a server's code, and what differs between two sets of them."""

from collections.abc import Mapping

from msgspec import Struct

from probeid.code.install_code import InstallStep, new_steps
from probeid.model.report import CodeReport, Evidence

_FILES_NAMED = 2


class Inventory(Struct, frozen=True, omit_defaults=True):
    """SHA-256 digests of a server's code, which are the same wherever it lies."""

    files: dict[str, str] = {}  # Its own, by path within its package.
    packages: dict[str, str] = {}  # Its dependencies, by name.
    image: str = ""
    mounted: dict[str, str] = {}  # Other code that its launch mounts, by the name of the file or folder.
    install_code: tuple[InstallStep, ...] | None = None  # None for an image, and in earlier banks.
    platform: dict[str, str] = {}  # The versions of its interpreters and machine, which are not its code.


def compare_install_code(admitted: Inventory | None, found: Inventory | None) -> tuple[Evidence, ...]:
    """What would run at install or interpreter start and was not admitted, by package."""
    if admitted is None or admitted.install_code is None or found is None:
        return ()
    return new_steps(admitted.install_code, found.install_code or ())


def compare_code(admitted: Inventory, found: Inventory | None) -> CodeReport:
    if found is None:
        return CodeReport(state="unknown", summary="The code could not be compared with what was admitted.")
    # A lone script or binary is the same code under any name.
    renamed = len(admitted.files) == 1 and [*admitted.files.values()] == [*found.files.values()]
    files = () if renamed else _differing(admitted.files, found.files)
    packages = _differing(admitted.packages, found.packages)
    # A candidate inherits the admitted mounts, with the admitted server in them, so more of them say nothing.
    mounted = admitted.mounted.keys() & _differing(admitted.mounted, found.mounted)
    packages = tuple(sorted({*packages, *mounted}))
    parts = ["the image"] if admitted.image != found.image else []
    parts += sorted(files, key=lambda name: ".dist-info/" in name)[:_FILES_NAMED]  # Source before metadata.
    if more := len(files[_FILES_NAMED:]):
        parts.append(f"{more} more file{'s' * (more > 1)}")
    if packages:
        parts.append(f"{len(packages)} packages" if packages[1:] else f"the package {packages[0]}")
    if not parts:
        return CodeReport(state="same", summary="The code is what was admitted.")
    named = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
    summary = f"The code differs from what was admitted ({named})."
    return CodeReport(state="different", summary=summary, files=files, packages=packages)


def _differing(before: Mapping[str, str], now: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(sorted(name for name in {*before, *now} if before.get(name) != now.get(name)))
