"""Arguments in the making, with a record of each decision so that the answer can be credited to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random

from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Slot
from probeid.exploration.knowledge.weights import SourceWeights
from probeid.model.values import JsonObject, JsonPath, value_at, with_value


@dataclass(frozen=True)
class Decision:
    """One option that was taken at a path, with the weights that the answer will adjust."""

    path: JsonPath
    weights: SourceWeights
    option: str


@dataclass(frozen=True)
class Place:
    """A field or item of a draft that can be given a new value."""

    slot: Slot  # As declared: a union stays whole here.
    is_optional: bool = False


@dataclass(eq=False)
class Draft:
    """One call's arguments, with how they were made."""

    arguments: JsonObject = field(default_factory=dict)
    places: dict[JsonPath, Place] = field(default_factory=dict)  # Fields that were left out are here too.
    filled: dict[JsonPath, Slot] = field(default_factory=dict)  # With the branch of a union that was taken.
    decisions: list[Decision] = field(default_factory=list)
    is_cut_short: bool = False  # Whether the schema demands more than a probe may hold.
    base_kind: str = ""  # The kind of answer that the draft it was made from got.
    is_repair: bool = False  # Whether it was revised where an error pointed.
    revised: tuple[JsonPath, ...] = ()  # Where it differs from the draft that it was made from.

    def text_at(self, path: JsonPath) -> str:
        """Empty if there is none."""
        value = value_at(self.arguments, path) if path in self.filled else None
        return value if isinstance(value, str) else ""

    def without(self, path: JsonPath) -> JsonObject:
        """The arguments, less the field at `path`."""
        rest = {key: each for key, each in value_at(self.arguments, path[:-1]).items() if key != path[-1]}
        return dict(with_value(self.arguments, path[:-1], rest))


@dataclass(eq=False)
class ValueContext:
    """What a source of values may look at while it fills one place."""

    slot: Slot
    path: JsonPath
    rng: Random
    server: ServerKnowledge
    setup: Facts | None  # What the earlier calls of an episode gave and were given.
    others: list[str]  # The text in the call's other arguments.
    decisions: list[Decision]
    origin: str = ""  # The tool whose arguments the neighbouring fields were copied from.
    seeks_failure: bool = False
    seeks_known: bool = False  # Whether text is to name something that exists.

    def choose(self, question: str, priors: Mapping[str, float]) -> str:
        """Picks an option, favouring those that have worked in this place. One of weight 0 is left out."""
        priors = {option: prior for option, prior in priors.items() if prior}
        if question not in self.slot.weights:
            self.slot.weights[question] = SourceWeights(self.server.shared_weights[self.slot.name, question])
        weights = self.slot.weights[question]
        option = (weights.pick_failing if self.seeks_failure else weights.pick)(priors, self.rng)
        self.decisions.append(Decision(self.path, weights, option))
        return option

    def among(self, question: str, *options: str) -> str:
        return self.choose(question, dict.fromkeys(options, 1.0))

    def pick(self, options: str, separator: str | None = None) -> str:
        """One of the words, with nothing learned from it."""
        return self.rng.choice(options.split(separator))
