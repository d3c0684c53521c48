"""A local project as it was at a git revision, in a temporary folder."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import replace as replace_field
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from probeid import limits
from probeid.errors import UsageError
from probeid.launchers import parse
from probeid.model.launch import Target
from probeid_orchestrator.engine.check import Subject
from probeid_workers.install.inventory import TooMuchCodeError
from probeid_workers.install.own_code import own_files, project_files

PREFIX = "git:"


@contextmanager
def at_revision(subject: Subject, revision: str) -> Iterator[Subject]:
    """The same launch on the files of that revision. Installed dependencies are the present ones."""
    launch = subject.launch
    files = [] if parse(launch.command) else list(own_files(Target(subject.name, launch, "")).values())
    if not files:
        raise UsageError(
            f"--from {PREFIX}{revision} needs a Python or JavaScript project in a git repository."
        )
    top = Path(_git(files[0].parent, "rev-parse", "--show-toplevel"))
    with TemporaryDirectory(prefix="probeid-revision-") as folder:
        copy = Path(folder, top.name).resolve()
        copy.parent.chmod(0o755)  # A sandbox that root starts runs as nobody.
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        tree = _git(top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
        _git(top, "read-tree", tree, **index)
        _git(top, "checkout-index", "--all", f"--prefix={copy}/", **index)
        for parent in {parent for file in files for parent in file.parents if parent.is_relative_to(top)}:
            link = copy / parent.relative_to(top) / "node_modules"
            if (parent / "node_modules").is_dir() and link.parent.is_dir() and not os.path.lexists(link):
                link.symlink_to(parent / "node_modules")
        _copy_ignored(top, copy, set(_project_files(subject)) - set(files))

        def moved(text: str) -> str:
            paths = ((part, f"{copy}{part.removeprefix(str(top))}") for part in text.split(":"))
            return ":".join(
                new if f"{old}/".startswith(f"{top}/") and Path(new).exists() else old for old, new in paths
            )

        old = replace(
            launch,
            command=tuple(map(moved, launch.command)),
            env={name: moved(value) for name, value in launch.env.items()},
            mounts=tuple(map(moved, launch.mounts)),
        )
        found = own_files(Target(subject.name, old, "")).values()
        if not found or not all(file.is_relative_to(copy) for file in found):
            raise UsageError(
                f"The code that {subject.name} runs is not in the revision {revision}: it is built, or "
                "installed from the working tree. Build that revision in another folder, and give its "
                "command to --from."
            )
        yield replace_field(subject, launch=old)


def _project_files(subject: Subject) -> list[Path]:
    try:
        return project_files(Target(subject.name, subject.launch, ""))
    except TooMuchCodeError:
        return []


def _copy_ignored(top: Path, copy: Path, data: Set[Path]) -> None:
    """Settings that git ignores are part of neither version, so both get the present ones."""
    listed = _git(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    ignored = {top / name for name in listed.split("\0") if name}
    for file in data:
        if (
            not ignored.isdisjoint((file, *file.parents))
            and not (to := copy / file.relative_to(top)).exists()
        ):
            to.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, to)


def _git(folder: Path, *words: str, **env: str) -> str:
    try:
        done = subprocess.run(
            ["git", "-C", folder, *words],
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=limits.INSTALL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"git could not be run: {error}") from None
    if done.returncode:
        raise UsageError(f"git could not give that revision of {folder}.", done.stderr)
    return done.stdout.removesuffix("\n")
