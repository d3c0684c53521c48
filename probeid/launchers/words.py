"""Reads the options of another program's command line, up to its first operand."""

import re
import shlex
from collections.abc import Collection, Sequence

from probeid.errors import UsageError

_VERSION_MANAGERS = ("nvm exec", "fnm exec", "mise exec", "mise x", "asdf exec", "volta run")
_RUNTIME_CHOICE = re.compile(
    r"((--(using|node|npm|silent)\S*|v?\d[\d.]*|lts\S*|default) )*(((node|uv|python|bun|pnpm)(@\S+)? )*-- )?"
)


def program_name(word: str) -> str:
    """`npx` for `/usr/bin/npx` and for `C:\\nodejs\\npx.cmd`."""
    return re.sub(r"\.(exe|cmd|bat)$", "", re.split(r"[/\\]", word)[-1].lower())


def split_line(line: str) -> list[str]:
    """Splits at spaces outside quotes. A backslash escapes only a space, so Windows paths survive."""
    try:
        words = shlex.split(re.sub(r"\\ ", "\0", line).replace("\\", "\1"))
    except ValueError as error:
        raise UsageError("The command line has a quote that is never closed.") from error
    return [word.replace("\0", " ").replace("\1", "\\") for word in words]


def without_cmd(command: Sequence[str]) -> tuple[str, ...]:
    """Windows configs wrap a launch in `cmd /c`. No launch goes through a shell."""
    rest = list(arguments_after(command, "cmd") or ())
    while rest and rest[0].lower() in ("/d", "/s", "/q"):
        rest.pop(0)
    if len(rest) < 2 or rest[0].lower() not in ("/c", "/k"):
        return tuple(command)
    return tuple(split_line(rest[1]) if len(rest) == 2 else rest[1:])


def without_env(command: tuple[str, ...]) -> tuple[tuple[str, ...], dict[str, str]]:
    """`env NAME=value PROGRAM`, or the same as typed in a shell, is a way to set variables."""
    rest = list(command[1:] if command and program_name(command[0]) in ("env", "cross-env") else command)
    assigned = {}
    while rest and (pair := re.fullmatch(r"([A-Za-z_]\w*)=(.*)", rest[0], re.DOTALL)):
        assigned[pair[1]] = pair[2]
        rest.pop(0)
    return (tuple(rest), assigned) if rest and not rest[0].startswith("-") else (command, {})


def without_prefixes(command: tuple[str, ...]) -> tuple[tuple[str, ...], dict[str, str]]:
    """Also without a version manager that only picks the runtime for `npx` or `uvx`."""
    command, assigned = without_env(without_cmd(command))
    if arguments_after(command, *_VERSION_MANAGERS) is not None:
        starts = (at for at, word in enumerate(command) if word in ("npx", "uvx", "uv", "bunx", "pnpm"))
        start = next(starts, 0)
        if _RUNTIME_CHOICE.fullmatch("".join(f"{word} " for word in command[2:start])):
            command = command[start:]
    return command, assigned


def arguments_after(command: Sequence[str], *forms: str) -> Sequence[str] | None:
    """What follows the first of `forms`, such as `uv tool run`, that the command starts with."""
    words = [program_name(command[0]), *command[1:]] if command else []
    for form in map(str.split, forms):
        if words[: len(form)] == form:
            return command[len(form) :]
    return None


def read_options(
    program: str, arguments: Sequence[str], valued: Collection[str], switches: Collection[str]
) -> tuple[list[tuple[str, str]], tuple[str, ...]]:
    """The options with their values, and the rest. To guess at an unknown one could run the wrong thing."""
    options: list[tuple[str, str]] = []
    rest = list(arguments)
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        if word == "--":
            break
        flag, equals, value = word.partition("=")
        if flag in valued and not equals:
            if not rest:
                raise UsageError(f"The {program} option {flag} needs a value.")
            options.append((flag, rest.pop(0)))
        elif flag in valued or flag in switches:
            options.append((flag, value))
        elif word[:2] in valued:  # -eNAME=value
            options.append((word[:2], word[2:]))
        elif word[:2] in switches and word[2:3].isalpha():  # -it
            rest.insert(0, f"-{word[2:]}")
        else:
            raise UsageError(f"The {program} option {flag} is not supported: remove it from the launch.")
    return options, tuple(rest)
