"""The command lines of other programs that start a server: `npx`, `uvx`, `docker run` and bundles."""

from collections.abc import Sequence

from probeid.launchers.bundles import BundleRequest, parse_bundle
from probeid.launchers.containers import ContainerRequest, parse_container
from probeid.launchers.packages import NpmRequest, PythonRequest, parse_npm, parse_python
from probeid.launchers.words import without_cmd

__all__ = ["BundleRequest", "ContainerRequest", "NpmRequest", "PythonRequest", "parse"]


def parse(command: Sequence[str]) -> NpmRequest | PythonRequest | ContainerRequest | BundleRequest | None:
    """What the command asks a package runner or container engine for; None for a plain command."""
    command = without_cmd(command)
    return parse_npm(command) or parse_python(command) or parse_container(command) or parse_bundle(command)
