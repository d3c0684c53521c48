"""Tells a failure of this machine, its network or a registry from a package's failure to install."""

import re
import shutil
import tempfile
from http import HTTPStatus
from pathlib import Path

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid_sandbox.own_folders import cache_folder

# Only what npm or uv says itself counts: a package's script or build may print anything after that.
# Only the end of a long output is kept, so one that opens with anything else is the package's.
_NPM_CODE = re.compile(r"(?:(?:npm warn |\(node:|\(Use ).*\n)*npm (?:error|ERR!) code (\S+)")
_NPM_DISK = re.compile(r"ENOSPC|EDQUOT|EROFS|EIO")
_NPM_NETWORK = re.compile(
    r"ENOTFOUND|EAI_\w+|ECONN\w+|E(HOST|NET)(UNREACH|DOWN)|E\w*TIMEOUT|E(SOCKET)?TIMEDOUT|ERR_SOCKET_\w+|EPIPE"
    r"|EPROTO|FETCH_ERROR|E(401|407|408|429|5\d\d)|\w*CERT\w*|UNABLE_TO_\w+"
)
_UV_OPENING = re.compile(r"(error:|warning:|\N{MULTIPLICATION SIGN}) ")
_UV_QUOTATION = re.compile(r"The build backend returned an error|\[std(out|err)\]|\byanked\b")
_UV_DISK = re.compile(r"(No space left on device|quota exceeded|Read-only file system) \(os error \d+\)")
_UV_NETWORK = re.compile(
    r"(?m)^\W*(?:(?:error|cause|Caused by): )?(error sending request for url|error decoding response body"
    r"|Failed to download distribution due to network timeout"
    r"|HTTP status (server error \(5\d\d|client error \((401|407|408|429))[^)]*\))"
    r"|^\W*hint: .*\((401 Unauthorized)\)"
)
_HOST = re.compile(r"https?://(?:[^\s/@]*@)?([\w.:\[\]-]+)")


def raise_if_own(output: str | None, folder: Path) -> None:
    """`output` is that of a step that failed. On a full disk, npm may leave files out and still succeed."""
    output = output or ""
    code = found[1] if (found := _NPM_CODE.match(output)) else ""
    by_uv = _UV_QUOTATION.split(output)[0] if _UV_OPENING.match(output) else ""
    blames_disk = _NPM_DISK.fullmatch(code) or _UV_DISK.search(by_uv)
    # An installer that ran out of room has since removed what it wrote.
    if shutil.disk_usage(folder).free < (limits.CACHE_FREE_BYTES if blames_disk else limits.FULL_DISK_BYTES):
        raise cache_error("the disk is full", output)
    if blames_disk:
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(bytes(limits.FULL_DISK_BYTES))
        except OSError as error:
            raise cache_error(error.strerror, output) from None
    if _NPM_NETWORK.fullmatch(code):
        raise network_error(output, code, output)
    if of_network := _UV_NETWORK.search(by_uv):
        raise network_error(by_uv, of_network[1] or of_network[4], output)


def is_outage(status: int) -> bool:
    """Whether a host's answer says nothing of the file that was asked for."""
    return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS


def network_error(naming_url: str, reason: str, detail: str = "") -> CouldNotRunError:
    host = found[1] if (found := _HOST.search(naming_url)) else "the package registry"
    return CouldNotRunError(f"Could not download from {host} ({reason}): check it, and the network.", detail)


def cache_error(reason: str | None, detail: str = "") -> CouldNotRunError:
    message = f"Could not install into {cache_folder()} ({reason}): make room there, or set PROBEID_CACHE."
    return CouldNotRunError(message, detail)
