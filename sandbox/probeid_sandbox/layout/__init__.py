"""Plans a sandbox's file system."""

from probeid_sandbox.layout.aliases import add_aliases
from probeid_sandbox.layout.closed import copy_for_all, is_closed
from probeid_sandbox.layout.layer import add_layer, with_room_for
from probeid_sandbox.layout.model import Layout
from probeid_sandbox.layout.planning import add_host_network, plan, plan_for_image

__all__ = [
    "Layout",
    "add_aliases",
    "add_host_network",
    "add_layer",
    "copy_for_all",
    "is_closed",
    "plan",
    "plan_for_image",
    "with_room_for",
]
