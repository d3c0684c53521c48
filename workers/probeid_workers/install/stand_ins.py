"""Puts the fixture where the server expects the user's data."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from probeid_sandbox.interface import DATA
from probeid_workers.install.prepared import Prepared

# Every sandbox needs its own of these, so the fixture cannot take their place.
_RESERVED = re.compile(
    r"/(tmp|var|var/tmp|run|opt|home|root|(usr(?!/src/)|bin|sbin|lib\w*|etc|dev|proc|sys)(/.*)?)?"
)


def with_stand_ins(prepared: Prepared, data_paths: Mapping[str, str]) -> Prepared:
    """A folder becomes the fixture, and a file the fixture's file of that name.

    The path stays as the user wrote it where it can. Where the fixture would hide code there, or nothing
    can be mounted, the launch is pointed at the fixture instead.
    """
    if not data_paths:
        return prepared
    code = [] if prepared.image else _code(prepared)
    aliases: dict[str, str] = {}
    moved: dict[str, str] = {}
    # A file's whole folder is replaced, since databases write journals beside themselves.
    for path in sorted(data_paths, key=lambda path: (path.count("/") - (data_paths[path] == "file"), path)):
        is_file = data_paths[path] == "file"
        folder = PurePosixPath(path).parent if is_file else PurePosixPath(path)
        stand_in = f"{DATA}/{PurePosixPath(path).name}" if is_file else DATA
        if any(folder.is_relative_to(covered) for covered in (DATA, *aliases)):
            continue
        if prepared.backend == "none":
            moved[path] = stand_in
        elif prepared.image and is_file:
            aliases[path] = stand_in
        elif _RESERVED.fullmatch(str(folder)) or any(place.is_relative_to(folder) for place in code):
            moved[path] = stand_in
            if is_file and Path(path).is_file() and not _RESERVED.fullmatch(str(folder)):
                aliases[path] = stand_in  # Hides the user's own copy, which is shown with the code.
        else:
            aliases[str(folder)] = DATA
    return replace(
        prepared,
        command=(*prepared.command[:1], *(_pointed(word, moved, code) for word in prepared.command[1:])),
        env={name: _pointed(value, moved, code) for name, value in prepared.env.items()},
        aliases=aliases,
    )


def _code(prepared: Prepared) -> list[Path]:
    program = Path(shutil.which(prepared.command[0]) or prepared.command[0])
    return [program, program.resolve(), *map(Path, (*prepared.mounts, *prepared.binds))]


def _pointed(text: str, moved: Mapping[str, str], code: list[Path]) -> str:
    if not moved or Path(text) in code:
        return text
    paths = "|".join(map(re.escape, moved))
    return re.sub(rf"(^|[=,:]|:///?)({paths})(?=$|[,?]|:/)", lambda found: found[1] + moved[found[2]], text)
