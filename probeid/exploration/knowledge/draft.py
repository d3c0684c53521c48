"""Arguments in the making, with a record of each decision so that the answer can be credited to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random

from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.knowledge.slot import Slot
from probeid.exploration.knowledge.weights import SourceWeights
from probeid.exploration.knowledge.world import World
from probeid.model.values import JsonObject, JsonPath


@dataclass(frozen=True)
class Decision:
    path: JsonPath
    odds: SourceWeights
    option: str


@dataclass(frozen=True)
class Place:
    slot: Slot  # As declared: a union stays whole here.
    is_optional: bool = False


@dataclass(eq=False)
class Draft:
    arguments: JsonObject = field(default_factory=dict)
    places: dict[JsonPath, Place] = field(default_factory=dict)  # Fields that were left out are here too.
    filled: dict[JsonPath, Slot] = field(default_factory=dict)  # With the branch of a union that was taken.
    decisions: list[Decision] = field(default_factory=list)
    is_cut_short: bool = False  # Whether the schema demands more than a probe may hold.
    aim: str = ""  # The kind of answer that the draft it was made from got.
    is_repair: bool = False  # Whether it was revised where an error pointed.
    revised: tuple[JsonPath, ...] = ()  # Where it differs from the draft that it was made from.


@dataclass(eq=False)
class Draw:
    """What a source of values may look at while it fills one place."""

    slot: Slot
    path: JsonPath
    rng: Random
    world: World
    scene: Facts | None  # What the earlier calls of an episode gave and were given.
    others: list[str]  # The text in the call's other arguments.
    decisions: list[Decision]
    origin: str = ""  # The tool whose arguments the neighbouring fields were copied from.
    seeks_failure: bool = False

    def choose(self, question: str, priors: Mapping[str, float]) -> str:
        """Picks an option, favouring those that have worked in this place."""
        if question not in self.slot.odds:
            self.slot.odds[question] = SourceWeights(self.world.kin[self.slot.name, question])
        odds = self.slot.odds[question]
        option = (odds.pick_failing if self.seeks_failure else odds.pick)(priors, self.rng)
        self.decisions.append(Decision(self.path, odds, option))
        return option

    def among(self, question: str, *options: str) -> str:
        return self.choose(question, dict.fromkeys(options, 1.0))

    def pick(self, options: str, separator: str | None = None) -> str:
        """One of the words, with nothing learned from it."""
        return self.rng.choice(options.split(separator))
