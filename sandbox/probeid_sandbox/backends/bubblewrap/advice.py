"""Names the setting that keeps bubblewrap from working, and the command that changes it."""

import shlex
from contextlib import suppress
from pathlib import Path

_SWITCHES = (  # A kernel setting that turns user namespaces off at 0, and a value that allows them.
    ("kernel.unprivileged_userns_clone", 1),
    ("user.max_user_namespaces", 15000),
)
_RESTRICTION = "kernel.apparmor_restrict_unprivileged_userns"
_PROFILES = "/etc/apparmor.d"
# Ubuntu ships it from 25.04. It denies capabilities to all that bubblewrap starts, even our init process.
_STOCK_PROFILE = "bwrap-userns-restrict"


def explain_failure(failure: str, bwrap: Path, root: Path = Path("/")) -> str:
    """`bwrap` is the program's real path. `root` holds /proc and /etc."""
    return f"{failure.removesuffix(' Run `probeid doctor`.')} {_advice(bwrap, root)}"


def _advice(bwrap: Path, root: Path) -> str:
    for name, value in _SWITCHES:
        if _setting(root, name) == "0":
            return f"User namespaces are off: run `sudo sysctl {name}={value}`."
    profile = shlex.quote(f'abi <abi/4.0>, profile bwrap "{bwrap}" flags=(unconfined) {{ userns, }}')
    adding = f"echo {profile} | sudo tee {_PROFILES}/bwrap && sudo apparmor_parser -r {_PROFILES}/bwrap"
    profiles, stock = root / _PROFILES.lstrip("/"), f"{_PROFILES}/{_STOCK_PROFILE}"
    if (profiles / _STOCK_PROFILE).exists() and not (profiles / "disable" / _STOCK_PROFILE).is_symlink():
        return (
            f"The AppArmor profile {_STOCK_PROFILE} keeps a sandbox from mounting its disk. Replace it: "
            f"`sudo apparmor_parser -R {stock}; sudo ln -s {stock} {_PROFILES}/disable/ && {adding}`."
        )
    if _setting(root, _RESTRICTION) == "1":
        return (
            "Ubuntu's AppArmor rule forbids user namespaces to programs without a profile. "
            f"Give bubblewrap one: `{adding}`."
        )
    return (
        "In a container, allow user namespaces with "
        "`--security-opt seccomp=unconfined --security-opt systempaths=unconfined`."
    )


def _setting(root: Path, name: str) -> str | None:
    with suppress(OSError):
        return root.joinpath("proc", "sys", *name.split(".")).read_text().strip()
    return None
