"""Where ProbeID keeps what belongs to the user, and not to one store."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    """Holds keys, tokens and verdicts."""
    folder = os.environ.get("PROBEID_HOME") or platformdirs.user_config_dir("probeid")
    return Path(os.path.expanduser(folder))  # noqa: PTH111 (`Path` raises on `~nobody`)


def cache_folder() -> Path:
    """Holds what can be made again: installs, and the clock's library."""
    return Path(os.environ.get("PROBEID_CACHE") or platformdirs.user_cache_dir("probeid")).resolve()
