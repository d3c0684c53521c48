"""A launch, ready for a sandbox."""

from dataclasses import dataclass, field

from probeid.launch import SandboxName


@dataclass(frozen=True)
class Prepared:
    """`command` and `env` still hold their secrets as placeholders."""

    command: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    mounts: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    image: str | None = None
    backend: SandboxName | None = None
    packages: dict[str, str] = field(default_factory=dict)
