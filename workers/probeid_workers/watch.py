"""The conditions of a new recording."""

from probeid.model.launch import Client, Target, Watch
from probeid.secrets.decoys import DECOY_VARIABLES


def watch_for(target: Target) -> Watch:
    """A real host would turn a decoy away, so those need isolation."""
    unset = (name for name in DECOY_VARIABLES if target.isolated and name not in target.launch.env)
    is_local = target.launch.url is None
    has_copy = is_local and target.sandbox != "none"
    return Watch(is_local, tuple(unset), Client(offers_input=True), writable_code=has_copy)
