"""Unpacks a bundle, beside the packages that it needs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from probeid.errors import InstallError
from probeid_workers.install.bundles.archive import Archive
from probeid_workers.install.bundles.manifest import Manifest
from probeid_workers.install.bundles.project import Project
from probeid_workers.install.cache import BuildFolder, inside
from probeid_workers.install.installers.installer import SYSTEM_PATH, Installer, Resolution
from probeid_workers.install.prepared import BUNDLE_FOLDER, Prepared

_DIGEST_CHARACTERS = 16  # In its version, so that a bundle that was packed anew shows as another release.


class BundleInstaller:
    """Installs a bundle. `packages` installs what it does not carry itself."""

    def __init__(
        self,
        archive: Archive,
        manifest: Manifest,
        packages: Installer | None = None,
        project: Project | None = None,
    ) -> None:
        self._archive, self._packages, self._project = archive, packages, project
        # In the characters that a pin may hold.
        self._name = re.sub(r"[^\w.-]+", "-", manifest.name, flags=re.ASCII).strip(".-")[:100] + ".mcpb"
        self._name = self._name if self._name[0] != "." else "bundle.mcpb"
        version = re.search(r"\d[\w.-]{0,40}", manifest.version, re.ASCII)
        self._version = f"{version[0] if version else 0}+{archive.sha256[:_DIGEST_CHARACTERS]}"

    @property
    def identity(self) -> Sequence[object]:
        return self._archive.sha256, self._packages.identity if self._packages else None

    def resolve(self, build: BuildFolder, pins: Mapping[str, str]) -> Resolution:
        if pins.get(self._name, self._version) != self._version:
            raise InstallError("The bundle is no longer the admitted one: give the earlier file to --from.")
        others = {name: version for name, version in pins.items() if name != self._name}
        found = self._packages.resolve(build, others) if self._packages else Resolution({}, "")
        return Resolution(
            {self._name: self._version} | found.packages, f"{self._archive.sha256}\n{found.content}"
        )

    def install(self, build: BuildFolder) -> None:
        if self._packages:
            self._packages.install(build)
        if self._project and self._packages:
            self._project.write_metadata(inside(build.folder, build.tree / "bin").parent)
        self._archive.unpack(inside(build.folder, build.tree) / BUNDLE_FOLDER)

    def entry(self, install: Path, place: Path) -> Prepared:
        """With no command, unless its packages give one."""
        if self._packages:
            return self._packages.entry(install, place)
        return Prepared((), {"PATH": f"{place / 'bin'}:{SYSTEM_PATH}"})
