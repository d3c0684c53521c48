"""Where a container's programs come from when the launch names no image."""

import os
import re
from pathlib import Path

from probeid_sandbox.backends.containers.images import IMAGE_VARIABLE, image_of, is_in_virtual_machine
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.discovery.host_files import is_system
from probeid_sandbox.layout import Layout

_SETTINGS = Path("/etc")  # A symlink on macOS.
_RUNTIME = re.compile(r"(?P<python3>python[\d.]*)|(?P<node>node(js)?)")


def runtime_image(required: CommandFiles) -> str | None:
    """None where the host's own programs can run in a container, which is on Linux."""
    if chosen := os.environ.get(IMAGE_VARIABLE):
        return chosen
    if not is_in_virtual_machine():
        return None
    runtimes = {_runtime(path) for path in (Path(required.command[0]), *required.installed)}
    return image_of("node" if "node" in runtimes else "python")


def on_image(required: CommandFiles, layout: Layout) -> tuple[str, ...]:
    """Leaves the server's own code in the layout, and returns the command for the image's interpreter."""
    runtimes = {path for path in (*layout.shown, *required.installed) if _runtime(path) and path.is_file()}
    prefixes = {path.parents[1] for path in runtimes if path.parent.name == "bin"}

    def is_replaced(path: Path) -> bool:
        return is_system(path) or any(map(path.is_relative_to, (_SETTINGS, _SETTINGS.resolve(), *prefixes)))

    layout.shown = {path for path in layout.shown if not is_replaced(path)} - runtimes
    layout.links = {path: target for path, target in layout.links.items() if not is_replaced(path)}
    program = Path(required.command[0])
    if any(map(program.is_relative_to, layout.binds)):  # An install, which was made for the image.
        return required.command
    name = _runtime(program) or (program.name if is_system(program) else required.command[0])
    return name, *required.command[1:]


def _runtime(path: Path) -> str | None:
    found = _RUNTIME.fullmatch(path.name)
    return found.lastgroup if found else None
