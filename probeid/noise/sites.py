"""What one tool's entries, taken together, show of each place that varies."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from probeid.noise.masks import Kind
from probeid.noise.shapes import EXACT_SHAPES
from probeid.values import JsonObject

_MOST_CHOICES = 16
_DRAWS_OF_EACH_CHOICE = 4  # With the rarest value seen this often, one never seen is unlikely.
_DRAWS_FOR_A_CHOICE = 32
_OFTEN_AGREES = 0.25


@dataclass
class Site:
    """The values seen at one place, in the entries where it varied."""

    seen: Counter[str] = field(default_factory=Counter)
    pairs: int = 0
    agreeing_pairs: int = 0

    def add(self, values: Sequence[str]) -> None:
        self.seen.update(values)
        self.pairs += len(values) * (len(values) - 1)
        self.agreeing_pairs += sum(count * (count - 1) for count in Counter(values).values())

    def could_repeat(self, value: str) -> bool:
        """Whether an entry that gave `value` every time may have done so by chance."""
        amount = _amount(value)
        if amount is None or not self.range:
            return value in self.seen
        if self.agreeing_pairs >= _OFTEN_AGREES * self.pairs:
            return True
        return len(self.seen) < self.seen.total() and self.range[0] <= amount <= self.range[1]

    @cached_property
    def range(self) -> tuple[float, float] | None:
        amounts = [amount for value in self.seen if (amount := _amount(value)) is not None]
        return (min(amounts), max(amounts)) if len(amounts) == len(self.seen) else None


@dataclass
class Sites:
    """Filled by a survey of all the steps, and then only read."""

    values: dict[Hashable, Site] = field(default_factory=dict)
    orders: dict[Hashable, Kind] = field(default_factory=dict)
    optional: dict[Hashable, JsonObject] = field(default_factory=dict)
    surveying: bool = True

    def __bool__(self) -> bool:
        return bool(self.values or self.orders or self.optional)

    def visit(self, places: Sequence[Hashable], values: Sequence[str]) -> Site | None:
        """The first of `places`, all names for where `values` were seen, at which something varied."""
        if self.surveying and len(set(values)) > 1:
            for place in places:
                self.values.setdefault(place, Site()).add(values)
        return next((self.values[place] for place in places if place in self.values), None)

    def order(self, place: Hashable, seen: Kind | None) -> Kind | None:
        if seen and self.surveying:
            self.orders[place] = seen
        return seen or self.orders.get(place)


def is_whole_menu(seen: Counter[str]) -> bool:
    """Whether these look like all the values there are."""
    enough = seen.total() >= _DRAWS_FOR_A_CHOICE and min(seen.values()) >= _DRAWS_OF_EACH_CHOICE
    return enough and len(seen) <= _MOST_CHOICES


def _amount(text: str) -> float | None:
    """The value of a number, or of the number that a duration starts with."""
    number = EXACT_SHAPES["number"].match(text)
    if number and (number[0] == text or EXACT_SHAPES["duration"].fullmatch(text)):
        return float(number[0].replace(",", ""))
    return None
