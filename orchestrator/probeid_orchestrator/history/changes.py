"""Says what stands behind a change: a release, its dependencies, or the service."""

import re
from collections.abc import Sequence

from probeid.errors import UsageError
from probeid.launchers import ContainerRequest, NpmRequest, PythonRequest, parse
from probeid.model.launch import Launch
from probeid.model.report import PackageChange
from probeid_orchestrator.history.model import ChangeKind, ServerRecord


def kind_of_change(
    before: Launch, now: Launch, packages: Sequence[PackageChange], *, relabelled: bool, refused: bool
) -> ChangeKind | None:
    """`relabelled` says that a registry lists another version than it did."""
    (old_name, old_release), (name, release) = _release(before), _release(now)
    if old_name != name:
        return "new version" if relabelled else "launch"
    if relabelled or old_release != release or any(change.name == name for change in packages):
        return "new version"
    if (before.command, before.url, before.env) != (now.command, now.url, now.env):
        return "launch"
    if packages:
        return "dependencies"
    if not refused:
        return None
    return "service" if now.url is not None or now.network else "unexplained"


def is_new_drift(record: ServerRecord, previous: ServerRecord | None) -> bool:
    """`previous` is the last record that decided anything. Drift that merely goes on is not news."""
    if record.verdict != "refused":
        return False
    if previous is None or previous.verdict != "refused":
        return True
    same_release = (previous.version, previous.bank_digest) == (record.version, record.bank_digest)
    return not same_release or not record.refused_tools <= previous.refused_tools


def package_name(launch: Launch) -> str:
    return _release(launch)[0]


def _release(launch: Launch) -> tuple[str, str]:
    """The package or image that a launch asks for, and an image's tag. Installs report their own versions."""
    try:
        request = parse(launch.command)
    except UsageError:
        return "", ""
    match request:
        case NpmRequest():
            return request.packages[0][0], ""
        case PythonRequest():
            return request.requirements[0].name, ""
        case ContainerRequest():
            name = re.sub(r"(:[^/:@]+)?(@.+)?$", "", request.image, count=1)
            return name, request.image.removeprefix(name)
    return "", ""
