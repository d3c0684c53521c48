"""What the readers of each language make of a file."""

from typing import NamedTuple


class UnmeasurableError(Exception):
    """There is no share to give. The message says why, and follows "could not be measured:"."""


class Branch(NamedTuple):
    """One way in which a piece of a server's own code ran."""

    path: str  # In the sandbox.
    start: int  # In Python a line, and in JavaScript an offset in UTF-16 units.
    end: int  # In Python the same line.
    way: int  # In Python the line that ran before it. In JavaScript 1, or 2 if it ran more than once.

    @property
    def is_line(self) -> bool:
        return self.start == self.end


class Line(NamedTuple):
    """An executable line, or in minified code a statement."""

    file: str
    number: int
    has_run: bool
    function: str = ""
    column: int | None = None


class Source(NamedTuple):
    """One of the server's own files."""

    name: str  # Relative to the package.
    text: str
    source_map: str = ""


class MeasuredFile(NamedTuple):
    """The lines of one file, in order."""

    lines: list[Line]
    is_bundle: bool = False
    with_dependencies: bool = False
