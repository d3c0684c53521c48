"""Installs a Python package on a version of Python that it can run on."""

from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from probeid import limits
from probeid.errors import InstallError, UsageError
from probeid.launchers import PythonRequest
from probeid.model.launch import Target
from probeid_workers.install.cache import key_of
from probeid_workers.install.installers.in_image import runtime_image, within
from probeid_workers.install.installers.installer import Installer
from probeid_workers.install.installers.interpreters import installed_python, python_for
from probeid_workers.install.installers.python import OtherPythonError, PythonInstaller
from probeid_workers.install.installs import Install, ensure_installed

_chosen: dict[str, str] = {}  # The versions of Python that each request has turned out to need.


def forget_choices() -> None:
    _chosen.clear()


def install_on_fitting_python(
    request: PythonRequest,
    target: Target,
    wrap: Callable[[Installer], Installer] = lambda one: one,
    declared: str | None = None,
) -> tuple[Installer, Install]:
    """Tries ours first. `declared` are the versions that a project allows, if these are its dependencies."""
    key = key_of(repr(request), declared, target.packages, target.of_first_release)
    versions = _chosen.get(key, request.python or declared or "")
    seeks_newest = request.python is None and declared is None and not target.of_first_release
    for _ in range(limits.PYTHON_CHOICES):
        image = runtime_image("python", target.sandbox, versions or None)
        seeks_newest = seeks_newest and image is None  # It compares the host's Pythons.
        python = image.program if image else python_for(versions)
        installer = within(image, wrap(PythonInstaller(request, target.launch, python, seeks_newest)))
        try:
            install = ensure_installed(installer, target)
        except OtherPythonError as error:
            # The launch's own word is never passed over.
            if request.python or (image is None and _python_asked_by(error) == python):
                raise
            versions = error.versions
            continue
        allowed = _declared_versions(install.folder, request) if seeks_newest else ""
        with suppress(UsageError):  # What a package declares may be no range at all.
            # uv pays no heed to an upper bound.
            both = ",".join(filter(None, (versions, allowed)))
            if seeks_newest and installed_python(both) not in (None, python):
                versions = both
                continue
        _chosen[key] = versions
        return installer, install
    raise InstallError("The packages agree on no version of Python: name one, as in `uvx --python 3.13 …`.")


def _python_asked_by(error: OtherPythonError) -> Path:
    try:
        return python_for(error.versions)
    except InstallError as lacking:
        raise InstallError(f"{error} {lacking}", lacking.detail) from None


def _declared_versions(install: Path, request: PythonRequest) -> str:
    sites = [str(site) for site in install.glob("lib/*/site-packages")]
    found = distributions(name=request.requirements[0].name, path=sites)
    return next((text for one in found for text in one.metadata.get_all("Requires-Python", [])), "")
