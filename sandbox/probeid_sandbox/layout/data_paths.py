"""Puts the fixture where the server expects the user's data."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from probeid_sandbox.interface import DATA

# Every sandbox needs its own of these, so the fixture cannot take their place.
_RESERVED = re.compile(
    r"/(tmp|var|var/tmp|run|opt|home|root|(usr(?!/src/)|bin|sbin|lib\w*|etc|dev|proc|sys)(/.*)?)?"
)


def place_data(
    data_paths: Mapping[str, str], code: Sequence[Path], *, can_mount: bool, in_image: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """The aliases to mount, and the paths that `redirected` must replace because they cannot be mounted.

    A folder becomes the fixture, and a file the fixture's file of that name. The path stays as the user
    wrote it, unless the fixture would hide `code` there.
    """
    aliases: dict[str, str] = {}
    moved: dict[str, str] = {}
    # A file's whole folder is replaced, since databases write journals beside themselves.
    for path in sorted(data_paths, key=lambda path: (path.count("/") - (data_paths[path] == "file"), path)):
        is_file = data_paths[path] == "file"
        folder = PurePosixPath(path).parent if is_file else PurePosixPath(path)
        in_fixture = f"{DATA}/{PurePosixPath(path).name}" if is_file else DATA
        if any(folder.is_relative_to(covered) for covered in (DATA, *aliases)):
            continue
        if not can_mount:
            moved[path] = in_fixture
        elif in_image and is_file:
            aliases[path] = in_fixture
        elif _RESERVED.fullmatch(str(folder)) or any(place.is_relative_to(folder) for place in code):
            moved[path] = in_fixture
            if is_file and Path(path).is_file() and not _RESERVED.fullmatch(str(folder)):
                aliases[path] = in_fixture  # Hides the user's own copy, which is shown with the code.
        else:
            aliases[str(folder)] = DATA
    return aliases, moved


def redirected(text: str, moved: Mapping[str, str], code: Sequence[Path]) -> str:
    if not moved or Path(text) in code:
        return text
    paths = "|".join(map(re.escape, moved))
    return re.sub(rf"(^|[=,:]|:///?)({paths})(?=$|[,?]|:/)", lambda found: found[1] + moved[found[2]], text)
