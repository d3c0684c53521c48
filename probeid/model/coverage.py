"""How much of the trusted server's own code its bank runs, as measured at admission."""

from typing import Literal

from msgspec import Struct


class CodePart(Struct, frozen=True, omit_defaults=True):
    """A stretch of code that no entry runs."""

    file: str  # Relative to the package.
    line: int
    last_line: int
    size: int  # In the coverage's unit.
    function: str = ""  # The nearest enclosing one that has a name.
    column: int | None = None  # Only in minified code.


class CodeCoverage(Struct, frozen=True, omit_defaults=True):
    """The share of the code that ran and the largest parts that did not, or why that is not known."""

    share: float | None = None
    run: int = 0
    total: int = 0
    unit: Literal["lines", "statements"] = "lines"  # Minified code has no lines to speak of.
    not_run: tuple[CodePart, ...] = ()
    after_start: bool = False  # What a bundle runs as it starts is in neither count.
    with_dependencies: bool = False  # A bundle did not say which of its code is its own.
    reason: str = ""  # Why there is no share.
