"""The images that stand in for the host's Node and Python, where those cannot run in a container."""

import os
import sys
from typing import Literal

Language = Literal["node", "python"]

IMAGE_VARIABLE = "PROBEID_IMAGE"  # For the user's own code, in either language.
VARIABLES: dict[Language, str] = {"node": "PROBEID_NODE_IMAGE", "python": "PROBEID_PYTHON_IMAGE"}
PYTHON_VERSION = "3.12"
_DEFAULTS: dict[Language, str] = {
    "node": "docker.io/library/node:22-slim",
    "python": "docker.io/library/python:{version}-slim",
}


def is_in_virtual_machine() -> bool:
    """Whether containers run on another system than ours, which sees only some of our folders."""
    return sys.platform != "linux"


def image_of(language: Language, version: str = PYTHON_VERSION) -> str:
    return (os.environ.get(VARIABLES[language]) or _DEFAULTS[language]).replace("{version}", version)
