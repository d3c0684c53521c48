"""What one tool's entries, taken together, show of each place that varies."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse, islice
from statistics import median, quantiles

from probeid.compare.shapes import EXACT_SHAPES, OPEN_SHAPES
from probeid.model.masks import Kind
from probeid.model.values import JsonObject

_MOST_CHOICES = 16
_DRAWS_OF_EACH_CHOICE = 4  # With the rarest value seen this often, one never seen is unlikely.
_DRAWS_FOR_A_CHOICE = 32
_OFTEN_AGREES = 0.25
_ENTRIES_FOR_A_BOUND = 8
_JITTER_MARGIN = 3  # Times the widest spread that was seen.
_SIGNAL_TO_JITTER = 4  # How far the inputs must move a number, in bounds, for its jitter to be bounded.
_INPUT_TO_NOISE = 4  # How much oftener entries must differ from each other than from their own replays.
_COMMONEST_VALUES = 2 * _MOST_CHOICES
_MOST_SHARED_KEYS = 64  # More are generated names, which no other entry will meet.
_TRAITS: tuple[Callable[[str], object], ...] = (
    *(one.fullmatch for one in (EXACT_SHAPES | OPEN_SHAPES).values()),
    str.isalpha,
    str.isascii,
    str.isdigit,
)
# A slower machine moves a timing by any amount, however steady it was.
_TIMING = re.compile(
    r"time|elapsed|duration|latency|took|sec|millis|nanos|[_ ](?:ms|us|ns)\b|(?-i:Ms\b)", re.I
)


@dataclass
class Site:
    """The values seen at one place, in the entries where it varied."""

    is_timing: bool = False
    seen: Counter[str] = field(default_factory=Counter)
    extremes: list[tuple[float, float]] = field(default_factory=list)  # Of each entry's numbers.
    pairs: int = 0
    agreeing_pairs: int = 0
    entries: list[Counter[str]] = field(default_factory=list)
    steady: list[str] = field(default_factory=list)  # The values of other entries, which might vary too.
    follows_input: bool = False

    def add(self, values: Sequence[str]) -> None:
        self.seen.update(values)
        self.entries.append(counts := Counter(values))
        if amounts := [amount for value in values if (amount := _amount(value)) is not None]:
            self.extremes.append((min(amounts), max(amounts)))
        self.pairs += len(values) * (len(values) - 1)
        self.agreeing_pairs += _agreeing_pairs(counts)

    def spreads_to(self, value: str) -> bool:
        """Whether an entry that gave `value` every time gets a mask all the same."""
        if not self.could_repeat(value):
            return False
        if self.follows_input:
            return self.bound([value]) is not None
        self.steady.append(value)
        return True

    def weigh_steady_entries(self) -> None:
        """Chance makes entries differ from each other as often as from their replays. Only inputs do more.

        Without this, one wrong count or flipped flag would leave that place unchecked in every entry.
        """
        count = len(self.entries) + len(self.steady)
        if self.is_timing or not self.steady or count < _ENTRIES_FOR_A_BOUND:
            return
        shares: dict[str, float] = defaultdict(float, Counter(self.steady).items())
        within = 0.0
        for counts in self.entries:
            draws = counts.total()
            within += 1 - _agreeing_pairs(counts) / (draws * (draws - 1))
            for value, times in counts.items():
                shares[value] += times / draws
        between = 1 - sum((share / count) ** 2 for share in shares.values())
        if between > _INPUT_TO_NOISE * within / count:
            self.follows_input = True
            self.extremes += [(amount, amount) for one in self.steady if (amount := _amount(one)) is not None]
            vars(self).pop("_jitter", None)

    def could_repeat(self, value: str) -> bool:
        """Whether an entry that gave `value` every time may have done so by chance."""
        amount = _amount(value)
        if amount is None or not self.range:
            return value in self.seen
        low, high = self.range
        if self.agreeing_pairs >= _OFTEN_AGREES * self.pairs:
            return self.is_timing or abs(amount - (low + high) / 2) <= _JITTER_MARGIN * (high - low)
        return len(self.witnesses) < self.witnesses.total() and low <= amount <= high

    def bound(self, values: Sequence[str]) -> float | None:
        """How far a number may stray from the first of `values`, if the input decides it up to some jitter.

        A number that owes nothing to the input, like a process id, may be anything on another day.
        """
        amounts = [_amount(value) for value in values]
        if self._jitter is None or amounts[0] is None:
            return None
        first, (absolute, relative) = amounts[0], self._jitter
        bound = float(f"{absolute + relative * abs(first):.3g}")
        return bound if all(other is not None and abs(other - first) <= bound for other in amounts) else None

    @cached_property
    def _jitter(self) -> tuple[float, float] | None:
        """An absolute and a relative part, of which one is zero: whichever fits more tightly."""
        if self.is_timing or not self.range or len(self.extremes) < _ENTRIES_FOR_A_BOUND:
            return None
        spreads = [_JITTER_MARGIN * (high - low) for low, high in self.extremes]
        sizes = [max(abs(low), abs(high), math.ulp(0)) for low, high in self.extremes]
        absolute = max(spreads)
        relative = max(spread / size for spread, size in zip(spreads, sizes, strict=True))
        low, _, high = quantiles(low for low, _ in self.extremes)
        proportional = relative * median(sizes)
        if not _SIGNAL_TO_JITTER * min(absolute, proportional) < high - low:
            return None
        return (absolute, 0.0) if absolute <= 2 * proportional else (0.0, relative)

    @cached_property
    def witnesses(self) -> Counter[str]:
        """A few of the values seen, which have the same shape and lengths as all of them."""
        odd = [value for trait in _TRAITS for value in islice(filterfalse(trait, self.seen), 1)]
        odd += [min(self.seen, key=len), max(self.seen, key=len)]
        return Counter(dict(self.seen.most_common(_COMMONEST_VALUES)) | {one: self.seen[one] for one in odd})

    @cached_property
    def range(self) -> tuple[float, float] | None:
        amounts = [amount for value in self.seen if (amount := _amount(value)) is not None]
        return (min(amounts), max(amounts)) if len(amounts) == len(self.seen) else None


@dataclass
class Sites:
    """The places where a tool's answers vary. A survey of the steps fills it."""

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
                if place not in self.values:
                    self.values[place] = Site(is_timing=bool(_TIMING.search(_names(place))))
                self.values[place].add(values)
        return next((self.values[place] for place in places if place in self.values), None)

    def find_inputs_at_work(self) -> bool:
        """Once the steady entries have been met too: whether noise was spread where the input decides."""
        for site in self.values.values():
            site.weigh_steady_entries()
        return any(site.follows_input for site in self.values.values())

    def add_optional(self, place: Hashable, children: JsonObject) -> None:
        known = self.optional.get(place, {}) | children
        self.optional[place] = dict(islice(known.items(), _MOST_SHARED_KEYS))

    def order(self, place: Hashable, seen: Kind | None) -> Kind | None:
        if seen and self.surveying:
            self.orders[place] = seen
        return seen or self.orders.get(place)


def is_whole_menu(seen: Counter[str]) -> bool:
    """Whether these look like all the values there are."""
    enough = seen.total() >= _DRAWS_FOR_A_CHOICE and min(seen.values()) >= _DRAWS_OF_EACH_CHOICE
    return enough and len(seen) <= _MOST_CHOICES


def _agreeing_pairs(counts: Counter[str]) -> int:
    return sum(count * (count - 1) for count in counts.values())


def _names(place: Hashable) -> str:
    """The keys and words that lead to a place. Its sets hold the keys of neighbours, and are left out."""
    if isinstance(place, tuple):
        return " ".join(map(_names, place))
    return place if isinstance(place, str) else ""


def _amount(text: str) -> float | None:
    """The value of a number, or of the number that a duration starts with."""
    number = EXACT_SHAPES["number"].match(text)
    if number and (number[0] == text or EXACT_SHAPES["duration"].fullmatch(text)):
        return float(number[0].replace(",", ""))
    return None
