"""Understands `uv run`: its options, and the command that it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from probeid.errors import UsageError
from probeid.launchers.words import arguments_after, read_options

_VALUED = (
    *("--directory", "--project", "-p", "--python", "-w", "--with", "--env-file"),
    *("--extra", "--group", "--no-group", "--package"),
    *(
        "--with-requirements",
        "--with-editable",
        "--cache-dir",
        "--link-mode",
        "--color",
        "--python-preference",
    ),
)
_SWITCHES = (
    *("-q", "--quiet", "--frozen", "--locked", "--no-sync", "--offline", "--no-progress", "--no-env-file"),
    *("--dev", "--no-dev", "--all-extras", "--all-groups", "--all-packages", "--no-default-groups"),
    *("-s", "--script", "--no-project", "--active", "--isolated", "--no-editable", "--exact", "--no-config"),
    *("-n", "--no-cache", "--refresh", "--native-tls", "--system-certs", "--compile-bytecode", "-v"),
    *("--verbose", "--managed-python", "--no-managed-python", "--no-python-downloads"),
)


@dataclass(frozen=True)
class UvRun:
    """What a `uv run` line asks for."""

    options: tuple[tuple[str, str], ...]
    words: tuple[str, ...]  # A script or module has `python` before it.

    def values(self, *flags: str) -> list[str]:
        return [value for flag, value in self.options if flag in flags]

    def last(self, *flags: str) -> str:
        return next(reversed(self.values(*flags)), "")

    def has(self, *flags: str) -> bool:
        return bool(self.values(*flags))


def parse_uv_run(command: Sequence[str]) -> UvRun | None:
    arguments = arguments_after(command, "uv")
    if arguments is None or "run" not in arguments:
        return None
    before, rest = read_options("uv", arguments, _VALUED, _SWITCHES)
    if rest[:1] != ("run",):
        return None
    after, rest = read_options("uv run", rest[1:], _VALUED, (*_SWITCHES, "-m", "--module"))
    if not rest:
        raise UsageError("The `uv run` launch names nothing to run.")
    flags = {flag for flag, _ in before + after}
    if flags & {"-m", "--module"}:
        rest = ("python", "-m", *rest)
    elif rest[0].endswith(".py") or flags & {"-s", "--script"}:
        rest = ("python", *rest)
    return UvRun((*before, *after), rest)
