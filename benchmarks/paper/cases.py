"""One tool's bank, and what its real server answered when asked again."""

from collections.abc import Callable
from random import Random
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from benchmarks.paper import SEEDS
from probeid.bank.model import Step, ToolProfile
from probeid.model.calls import Observation
from probeid.model.values import JsonObject

# A candidate: its answer to the entry with this number.
Responder: TypeAlias = Callable[[int], Observation]


class Case(Struct, frozen=True):
    """An episode stands here as its last call of the tool, and so counts as one probe."""

    server: str
    definition: JsonObject
    profile: ToolProfile
    steps: tuple[Step, ...]
    answers: tuple[Observation, ...]  # From a fresh sandbox, after admission.
    has_episodes: bool = False
    others: dict[str, tuple[Observation, ...]] = {}  # What real rivals answered to the same probes.

    @property
    def tool(self) -> str:
        return str(self.definition["name"])

    @property
    def name(self) -> str:
        return f"{self.server}/{self.tool}"

    @property
    def deterministic(self) -> bool:
        pairs = zip(self.steps, self.answers, strict=True)
        return not self.profile.mismatches and all(not s.masks and s.expected == a for s, a in pairs)

    def trusted(self, entry: int) -> Observation:
        return self.answers[entry]

    def random(self, *salt: object) -> Random:
        return Random(repr((self.name, *salt)))

    def draw(self, count: int, *salt: object) -> list[int]:
        return self.random("draw", *salt).sample(range(len(self.steps)), min(count, len(self.steps)))

    def cut(self, size: int, seed: int) -> "Case":
        kept = self.draw(size, "cut", seed)
        steps, answers = (tuple(whole[at] for at in kept) for whole in (self.steps, self.answers))
        return replace(self, steps=steps, answers=answers)

    def falls_to(self, seed: int) -> bool:
        """For costly experiments, the seeds divide the tools among them."""
        return self.random("turn").choice(SEEDS) == seed

    def sampled(self, share: float, *salt: object) -> bool:
        return self.random("sample", *salt).random() < share
