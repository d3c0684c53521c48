"""What is the same in every sandbox, so that answers do not depend on the machine."""

from collections.abc import Mapping

HOME = "/home/user"
HOST_NAME = "sandbox"
USER_NAME = "user"
USER_ID = 1000
NOBODY = 65534  # Whom root runs commands as.
FILE_TIME_NS = 1_704_067_200 * 10**9  # 2024-01-01T00:00:00Z
PROGRAMS = "/opt/programs"  # Leads to programs that the host found on its own PATH.

FIXED_VARIABLES = {
    "HOME": HOME,
    "LANG": "C.UTF-8",
    "LC_ALL": "C.UTF-8",
    "LOGNAME": USER_NAME,
    "PATH": f"{PROGRAMS}:/usr/local/bin:/usr/bin:/bin",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "TZ": "UTC",
    "USER": USER_NAME,
}


def variables(own: Mapping[str, str]) -> dict[str, str]:
    """The command's whole environment. Nothing of ours is inherited."""
    merged = {**FIXED_VARIABLES, **own}
    if "PATH" in own:
        merged["PATH"] = f"{PROGRAMS}:{own['PATH']}"
    return merged


def identity_files(
    user_id: int = USER_ID, group_id: int = USER_ID, user: str = USER_NAME, host: str = HOST_NAME
) -> dict[str, bytes]:
    return {
        "/etc/passwd": f"{user}:x:{user_id}:{group_id}::{HOME}:/bin/sh\n".encode(),
        "/etc/group": f"{user}:x:{group_id}:\n".encode(),
        "/etc/hostname": f"{host}\n".encode(),
        "/etc/hosts": f"127.0.0.1 localhost {host}\n".encode(),
        "/etc/nsswitch.conf": b"passwd: files\ngroup: files\nhosts: files dns\n",
    }
