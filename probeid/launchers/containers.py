"""Understands `docker run`. The line is never passed on: the sandbox starts the image under its own rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from probeid.errors import UsageError
from probeid.launchers.words import arguments_after, program_name, read_options

_SWITCHES = ("-i", "--interactive", "-t", "--tty", "--rm", "--init", "--read-only", "-q", "--quiet")
_UNDERSTOOD = (
    "-e",
    "--env",
    "--env-file",
    "-v",
    "--volume",
    "--mount",
    "--entrypoint",
    "-w",
    "--workdir",
    "--platform",
)
# The sandbox decides these itself.
_DROPPED = (
    *("--name", "--pull", "-l", "--label", "--log-driver", "--log-opt", "-h", "--hostname"),
    *("--network", "--net", "-p", "--publish", "--add-host", "--dns", "-u", "--user", "--userns", "--tmpfs"),
    *("-m", "--memory", "--cpus", "--pids-limit", "--shm-size", "--ulimit", "--cap-drop", "--security-opt"),
    *("--restart", "--stop-timeout", "-a", "--attach"),
)
# A server that needs one of these would not behave as itself without it.
_REFUSED = ("--cap-add", "--device", "--gpus", "--pid", "--ipc", "--uts", "--cgroupns", "--volumes-from")


@dataclass(frozen=True)
class ContainerRequest:
    """What a `docker run` or `podman run` line asks for."""

    engine: Literal["docker", "podman"]
    image: str
    arguments: tuple[str, ...]
    env: dict[str, str | None]  # None passes on the variable of that name.
    env_files: tuple[str, ...]
    volumes: dict[str, str]  # Where it appears in the container, and its source.
    entrypoint: str | None
    workdir: str | None
    dropped: tuple[str, ...]
    platform: str | None = None


def parse_container(command: Sequence[str]) -> ContainerRequest | None:
    forms = ("docker run", "docker container run", "podman run", "podman container run")
    arguments = arguments_after(command, *forms)
    if arguments is None:
        if arguments_after(command, "docker mcp") is not None:
            raise UsageError(
                "`docker mcp` starts a gateway to other servers, and needs the engine's socket. Check each "
                "server behind it: `docker mcp server ls` names them, and `docker run -i mcp/NAME` starts "
                "one."
            )
        if (
            arguments_after(command, "docker compose", "docker exec", "podman compose", "podman exec")
            is not None
        ):
            raise UsageError(
                f"Only `{program_name(command[0])} run IMAGE` can be started in isolation: launch that "
                "container's image, followed by the server's command."
            )
        if arguments_after(command, "docker", "podman") is not None:
            raise UsageError(f"Only `{program_name(command[0])} run IMAGE` can be started in isolation.")
        return None
    engine: Literal["docker", "podman"] = "docker" if program_name(command[0]) == "docker" else "podman"
    valued = (*_UNDERSTOOD, *_DROPPED, *_REFUSED)
    options, rest = read_options(f"{engine} run", arguments, valued, (*_SWITCHES, "--privileged"))
    if not rest:
        raise UsageError(f"The `{engine} run` launch names no image.")
    for flag, _ in options:
        if flag in (*_REFUSED, "--privileged"):
            raise UsageError(f"{flag} would break the sandbox's isolation: remove it from the launch.")

    def values(*flags: str) -> list[str]:
        return [value for flag, value in options if flag in flags]

    assignments = (text.partition("=") for text in values("-e", "--env"))
    return ContainerRequest(
        engine=engine,
        image=rest[0],
        arguments=rest[1:],
        env={name: value if equals else None for name, equals, value in assignments},
        env_files=tuple(values("--env-file")),
        volumes=dict([*map(_volume, values("-v", "--volume")), *map(_mount, values("--mount"))]),
        entrypoint=next(reversed(values("--entrypoint")), None),
        workdir=next(reversed(values("-w", "--workdir")), None),
        dropped=tuple(dict.fromkeys(flag for flag, _ in options if flag in _DROPPED)),
        platform=next(reversed(values("--platform")), None),
    )


def _volume(text: str) -> tuple[str, str]:
    source, colon, place = text.rpartition(":/")
    return _checked(f"/{place}".partition(":")[0], source) if colon else _checked(text, "")


def _mount(text: str) -> tuple[str, str]:
    fields = dict(field.partition("=")[::2] for field in text.split(","))
    place = fields.get("dst") or fields.get("target") or fields.get("destination", "")
    return _checked(place, fields.get("src") or fields.get("source", ""))


def _checked(place: str, source: str) -> tuple[str, str]:
    if source.endswith(".sock"):
        raise UsageError(f"The socket {source} would break the sandbox's isolation: remove that volume.")
    if not place.startswith("/") or not place.strip("/"):
        raise UsageError(f"The volume {source or place} needs an absolute path in the container, below /.")
    return place.rstrip("/"), source
