"""Understands the launch of an MCP bundle: `FILE.mcpb` or `URL#sha256=DIGEST`, then `SETTING=VALUE` words."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from probeid.errors import UsageError

_FILE = re.compile(r".+\.(mcpb|dxt)", re.IGNORECASE)
_URL = re.compile(r"https?://", re.IGNORECASE)
_PINNED_URL = re.compile(r"(https?://[^\s#/][^\s#]*)#sha256=([0-9a-f]{64})", re.IGNORECASE)
_SETTING = re.compile(r"[\w.-]+=.*", re.DOTALL)


@dataclass(frozen=True)
class BundleRequest:
    """A bundle, and the values of its `user_config`."""

    source: str  # A path or a URL.
    sha256: str | None  # A URL has one, and a path has none.
    arguments: tuple[str, ...]

    @property
    def settings(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, _, value in (word.partition("=") for word in self.arguments):
            found.setdefault(name, []).append(value)
        return found


def bundle_command(url: str, sha256: str, settings: Iterable[tuple[str, str]] = ()) -> tuple[str, ...]:
    """The `Launch.command` for a registry's `mcpb` package, from its `identifier` and `fileSha256`.

    Nothing is fetched here. `UsageError` is raised unless the URL is http or https and the digest is whole.
    With `Launch.untrusted`, the download and its redirects reach public addresses only. With or without it,
    the manifest gets nothing of the host, and a worker needs `--allow-network`. A required setting that is
    not among `settings` gets a placeholder if it is a credential, and the fixture if it is a folder.
    """
    command = (f"{url}#sha256={sha256.lower()}", *(f"{name}={value}" for name, value in settings))
    if not _PINNED_URL.fullmatch(command[0]):
        raise UsageError("A bundle needs an http or https address, and a SHA-256 of 64 hex digits.")
    parse_bundle(command)
    return command


def parse_bundle(command: Sequence[str]) -> BundleRequest | None:
    source = command[0] if command else ""
    pinned = _PINNED_URL.fullmatch(source)
    if _URL.match(source) and not pinned:
        raise UsageError(
            "A URL is no command. Give a remote server to --url, and a bundle as URL#sha256=DIGEST."
        )
    if not pinned and not _FILE.fullmatch(source):
        return None
    if not all(map(_SETTING.fullmatch, command[1:])):
        raise UsageError("A bundle takes no arguments, only its settings, each as NAME=VALUE.")
    source, sha256 = (pinned[1], pinned[2].lower()) if pinned else (source, None)
    return BundleRequest(source, sha256, tuple(command[1:]))
