"""What a gate is given: the user's settings, what admission measured, and each drawn entry."""

from msgspec import Struct

from probeid import limits
from probeid.bank.model import Trait
from probeid.errors import UsageError
from probeid.model.calls import Observation

GATES = ("betting", "fixed", "sequential", "exact", "finite")
DISTANCES = ("default", "structural", "equality", "mmd")
BINARY_DISTANCES = ("default", "equality")


def check_delta(delta: float) -> None:
    if not limits.LEAST_DELTA <= delta < 1:
        raise UsageError(
            f"--delta is a chance of error: give {limits.LEAST_DELTA:g} or more and below 1, not {delta}."
        )


class GateSettings(Struct, frozen=True):
    """Which statistical test decides, on which distance and at which error rates."""

    gate: str = "betting"
    distance: str = "default"
    delta: float = 0.01
    tolerance: float = 0.05
    full: bool = False  # Accept nothing before the end of the bank.
    draws: int | None = None  # The most entries to draw, for the paper's gates and MMD.
    paper_form: bool = False  # Drop volatile-sounding fields by name and round floats before measuring.

    def __post_init__(self) -> None:
        check_delta(self.delta)
        if problem := self._bad_value() or self._bad_combination():
            raise UsageError(problem)

    @property
    def sequential(self) -> bool:
        """Whether this is the paper's sequential rule. `finite` is, unless it is given `draws`."""
        return self.gate == "sequential" or (self.gate == "finite" and self.draws is None)

    def most_draws(self, entries: int) -> int:
        unlimited = self.full or (self.sequential and self.distance != "mmd")
        return min(entries, self.draws or (entries if unlimited else limits.FIXED_DRAW_ENTRIES))

    def _bad_value(self) -> str | None:
        if self.gate not in GATES:
            return f"There is no gate {self.gate!r}; choose one of {', '.join(GATES)}."
        if self.distance not in DISTANCES:
            return f"There is no distance {self.distance!r}; choose one of {', '.join(DISTANCES)}."
        if not 0 <= self.tolerance < 1:
            return f"--tolerance is a share of the bank: give 0 or more and below 1, not {self.tolerance}."
        if self.draws is not None and self.draws < 1:
            return f"--draws must be at least 1, not {self.draws}."
        return None

    def _bad_combination(self) -> str | None:
        if self.gate == "exact" and self.distance not in BINARY_DISTANCES:
            return "The exact gate counts mismatches: use it with --distance default or equality."
        if self.paper_form and self.distance == "default":
            return "--paper-form takes the place of masks: use --distance structural, equality or mmd."
        if self.draws is not None and self.full:
            return "--full reads the whole bank and --draws a part of it: give only one."
        if self.draws is not None and self.gate == "betting" and self.distance != "mmd":
            return "The betting gate stops by itself: leave out --draws, or choose another --gate."
        return None


class Reference(Struct, frozen=True):
    """The trusted tool against its own bank, on replays that played no part in learning masks."""

    entries: int
    replays: int = 0
    mismatches: int = 0
    self_distance: float = 0.0  # Mean structural distance, with no masks.
    own_distance: float | None = None  # The mean under the chosen distance and form, if it was measured.
    steady: tuple[Trait, ...] = ()

    def noise(self, distance: str) -> float:
        """The reference's mean distance to its own replay: the paper's s."""
        if self.own_distance is not None:
            return self.own_distance
        if distance == "default":
            return self.mismatches / self.replays if self.replays else 0.0
        if distance == "equality":
            # The structural mean does not tell how many replays differed, so assume that all did.
            return float(self.self_distance > 0)
        return self.self_distance


class Sample(Struct, frozen=True):
    """One drawn entry's result, as a gate is fed it."""

    differs: bool  # The entry mismatched after masks. This counts against acceptance.
    blamed: bool  # The first differing call was this tool's. Only this counts toward refusal.
    expected: Observation
    observed: Observation
