"""What one version did with a list of inputs."""

from dataclasses import dataclass, field
from typing import TypeAlias

from probeid.code.coverage.source import Branch
from probeid.model.calls import Call, Observation
from probeid.model.listing import Listing, Moment

Input: TypeAlias = tuple[Call, ...]  # One call or an episode. Files are restored before each.


@dataclass
class Run:
    """One new process in a new sandbox. It may have been stopped before its last input."""

    began: float  # By its own clock, in seconds since 1970.
    ended: float = 0.0
    answers: list[tuple[Observation, ...]] = field(default_factory=list)
    # What it listed and did outside any call. A failure to start leaves it empty.
    moments: list[tuple[Moment, Listing, Observation]] = field(default_factory=list)
    # If it was watched: what each call of each input ran, and whether that call succeeded.
    branches: list[tuple[tuple[frozenset[Branch], bool], ...]] = field(default_factory=list)
    outside_calls: frozenset[Branch] = frozenset()
