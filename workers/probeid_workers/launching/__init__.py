"""Turns a launch into what a sandbox starts."""

from probeid.launch import Target
from probeid_workers.launching.prepared import Prepared

__all__ = ["Prepared", "prepare"]


def prepare(target: Target) -> Prepared:
    launch = target.launch
    return Prepared(launch.command, dict(launch.env), launch.mounts, backend=target.sandbox)
