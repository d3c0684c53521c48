"""Tells a failure of this machine, its network or a registry from a package's failure to install."""

import re
import shutil
from http import HTTPStatus
from pathlib import Path

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid_sandbox.own_folders import cache_folder

# Only what npm or uv says itself counts: a package's script or build may print anything after that.
_NPM_CODE = re.compile(r"^npm (?:error|ERR!) code (\S+)", re.MULTILINE)
_NPM_DISK = re.compile(r"ENOSPC|EDQUOT|EROFS|EIO")
_NPM_NETWORK = re.compile(
    r"ENOTFOUND|EAI_\w+|ECONN\w+|E(HOST|NET)(UNREACH|DOWN)|E\w*TIMEOUT|E(SOCKET)?TIMEDOUT|ERR_SOCKET_\w+|EPIPE"
    r"|EPROTO|FETCH_ERROR|E(401|407|408|429|5\d\d)|\w*CERT\w*|UNABLE_TO_\w+"
)
_UV_BUILD = re.compile(r"The build backend returned an error|\[std(out|err)\]")
_UV_DISK = re.compile(r"(No space left on device|quota exceeded|Read-only file system) \(os error \d+\)")
_UV_NETWORK = re.compile(
    r"error sending request for url|error decoding response body|due to network timeout"
    r"|HTTP status (server error \(5\d\d|client error \((401|407|408|429))[^)]*\)|\(401 Unauthorized\)"
)
_HOST = re.compile(r"https?://(?:[^\s/@]*@)?([\w.:\[\]-]+)")


def raise_if_own(output: str | None, folder: Path) -> None:
    """`output` is that of a step that failed. On a full disk, npm may leave files out and still succeed."""
    said = _UV_BUILD.split(output or "")[0]
    code = found[1] if (found := _NPM_CODE.search(said)) else None
    of_disk = _NPM_DISK.fullmatch(code) if code else _UV_DISK.search(said)
    if of_disk or shutil.disk_usage(folder).free < limits.FULL_DISK_BYTES:
        raise cache_error(of_disk[0] if of_disk else "the disk is full", output or "")
    if of_network := _NPM_NETWORK.fullmatch(code) if code else _UV_NETWORK.search(said):
        raise network_error(said, of_network[0], output or "")


def is_outage(status: int) -> bool:
    """Whether a host's answer says nothing of the file that was asked for."""
    return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS


def network_error(naming_url: str, reason: str, detail: str = "") -> CouldNotRunError:
    host = found[1] if (found := _HOST.search(naming_url)) else "the package registry"
    return CouldNotRunError(f"Could not download from {host} ({reason}): check it, and the network.", detail)


def cache_error(reason: str | None, detail: str = "") -> CouldNotRunError:
    message = f"Could not install into {cache_folder()} ({reason}): make room there, or set PROBEID_CACHE."
    return CouldNotRunError(message, detail)
