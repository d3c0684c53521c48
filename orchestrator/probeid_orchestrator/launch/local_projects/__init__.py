"""Launches that lean on their working folder, which is another one in a sandbox."""

from probeid_orchestrator.launch.local_projects import (
    installed_copies,
    node,
    package_scripts,
    python,
    uv_files,
)
from probeid_orchestrator.launch.local_projects.command import LocalCommand
from probeid_workers.install.package_scripts import STAMP

__all__ = ["DERIVED_VARIABLES", "LocalCommand", "spell_out"]

# These point at one command's own project, so they pass to no other command.
DERIVED_VARIABLES = (STAMP, *node.TSCONFIG_VARIABLES.values())


def spell_out(command: LocalCommand) -> None:
    """Makes it the command that would in fact run, with all that it would find in its folder named."""
    package_scripts.expand(command)
    uv_files.take_in(command)
    installed_copies.prefer(command)
    node.spell_out(command)
    python.spell_out(command)
