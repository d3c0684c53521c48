"""The `programs` channel: what a server ran, under names that hold from one machine to the next."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from probeid.canonical.form import Redact, plain

_SHELLS = frozenset({"ash", "bash", "dash"})
# A version, a helper of the program or a distribution's wrapper: python3.12, git-upload-pack, ldconfig.real.
_VARIANT = re.compile(r"(?<=[a-z])(\d[\d.]*|\.real)$|(?<=^git)-.*")


def program_names(paths: Iterable[str], redact: Redact | None) -> list[str]:
    names = {_VARIANT.sub("", PurePosixPath(path).name) for path in paths}
    return sorted({"sh" if name in _SHELLS else plain(name or "(no name)", redact) for name in names})
