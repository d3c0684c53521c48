"""The executable lines of a JavaScript file, and which of them V8's block coverage says have run."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from probeid.code.coverage import bundles
from probeid.code.coverage.source import Line, MeasuredFile, Source, UnmeasurableError

_MINIFIED_LINE = 500  # Characters. A file is minified if most of its code is in longer lines.
_VENDORING_FILE = 200_000  # Characters. One so large that speaks the protocol itself holds an SDK.
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]|\\.|\$(?!\{))*+(?:`|\$\{)?", re.DOTALL)
_TOKEN = re.compile(
    r"""(?P<comment>//.*|/\*(?s:.*?)\*/|\A\#!.*)
    | "(?:[^"\\\n]|\\(?s:.))*+" | '(?:[^'\\\n]|\\(?s:.))*+'
    | (?:(?<=[(,=:\[!&|?{};>])|(?<=\breturn))\s*+/(?![/*])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/
    | [`{}]""",
    re.VERBOSE,
)
# Each finds the first word of a unit. Brackets and keywords that only continue a statement do not run.
_WORD = r"""(?!(?:else|finally|try|do)\b)(?<![\w$])[\w$"]"""
_LINE = re.compile(f"{_WORD}.*")
_STATEMENT = re.compile(f"{_WORD}[^;{{}}]*")

Range = tuple[int, int, int]  # Start and end in UTF-16 units, and how often it ran.


class Script:
    """One file: how it was built, and what processes reported of its functions and its start."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.run_at_start: set[tuple[int, int]] = set()
        self.functions: dict[tuple[int, int], str] = {}
        self.length = 0
        self.text = text = _ASTRAL.sub("__", source.text)  # V8 counts these as two.
        self.code = _code(text)
        self.line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        long_lines = (line for line in self.code.split("\n") if len(line) > _MINIFIED_LINE)
        self.is_minified = 2 * sum(line.count(";") for line in long_lines) > self.code.count(";")
        origins = []
        if self.is_minified or bundles.maps_dependencies(source.source_map):
            origins = bundles.mapped_origins(source.name, source.source_map, self.line_starts)
        self.origins = origins or bundles.commented_origins(text)
        is_vendoring = len(text) > _VENDORING_FILE and "notifications/initialized" in text
        self.is_bundle = bool(self.origins) or self.is_minified or is_vendoring

    def add(self, functions: Iterable[tuple[str, list[Range]]], *, is_start: bool) -> list[Range]:
        """Returns the stretches that ran, but for those of a bundle's dependencies."""
        ranges: list[Range] = []
        for name, own in functions:
            ranges += own
            self.length = max(self.length, own[0][1])
            if name:
                self.functions[own[0][:2]] = name
        run = [stretch for stretch in _innermost(ranges) if stretch[2]]
        if is_start:
            self.run_at_start.update(stretch[:2] for stretch in run)
        return [one for one in run if not (self.is_dependency(one[0]) and self.is_dependency(one[1] - 1))]

    @property
    def is_compiled(self) -> bool:
        return bool(self.length) and abs(self.length - len(self.text)) > 1  # V8 may count a byte order mark.

    def origin(self, offset: int) -> bundles.Origin | None:
        at = bisect_right(self.origins, offset, key=lambda one: one.offset)
        return self.origins[at - 1] if self.origins else None

    def is_dependency(self, offset: int) -> bool:
        origin = self.origin(offset)
        return bool(origin and origin.is_dependency)


def measure(script: Script, stretches: Iterable[tuple[int, int]]) -> MeasuredFile:
    source, text, line_starts, is_minified = (
        script.source,
        script.text,
        script.line_starts,
        script.is_minified,
    )
    if script.is_compiled:
        raise UnmeasurableError(f"{source.name} is compiled as it is loaded; admit the built server")
    run = _painted([*stretches, *script.run_at_start], len(text))
    left_out = _painted(script.run_at_start if script.is_bundle else (), len(text))
    named = _innermost([(*span, at) for at, span in enumerate(script.functions)])
    names = [*script.functions.values()]
    lines: dict[tuple[str, int, int | None], Line] = {}
    for match in (_STATEMENT if is_minified else _LINE).finditer(script.code):
        at = match.start()
        origin = script.origin(at)
        if left_out[at] or (origin and origin.is_dependency):
            continue
        if origin and origin.line:
            file, number, column = origin.module, origin.line, None
        else:
            file, number = source.name, bisect_right(line_starts, at)
            column = at - line_starts[number - 1] + 1 if is_minified else None
        nearest = bisect_right(named, at, key=lambda one: one[0]) - 1
        function = names[named[nearest][2]] if nearest >= 0 and at < named[nearest][1] else ""
        if run[at] or (file, number, column) not in lines:
            lines[file, number, column] = Line(file, number, bool(run[at]), function, column)
    return MeasuredFile(list(lines.values()), script.is_bundle, script.is_bundle and not script.origins)


def _innermost(ranges: list[Range]) -> list[Range]:
    """Nested ranges as stretches that do not overlap, in order, each with its innermost range's value."""
    stretches: list[Range] = []
    around: list[Range] = []
    at = 0

    def advance(to: int) -> None:
        nonlocal at
        while around and at < to:
            _, end, value = around[-1]
            if at < end:
                stretches.append((at, min(end, to), value))
                at = min(end, to)
            if end <= at:
                around.pop()
        at = to

    for one in sorted(ranges, key=lambda one: (one[0], -one[1])):
        advance(one[0])
        around.append(one)
    advance(max((end for _, end, _ in around), default=at))
    return stretches


def _painted(stretches: Iterable[tuple[int, int]], length: int) -> bytearray:
    marks = bytearray(length)
    for start, end in stretches:
        marks[start:end] = b"\1" * (end - start)
    return marks


def _code(text: str) -> str:
    """The text with comments blanked, and each literal blanked but for one quote. Offsets stay."""
    pieces, at = [], 0
    for start, end, mark in _not_code(text):
        blank = "\n".join(" " * len(line) for line in text[start:end].split("\n"))
        pieces += [text[at:start], mark + blank[len(mark) :]]
        at = end
    return "".join([*pieces, text[at:]])


def _not_code(text: str) -> Iterator[tuple[int, int, str]]:
    at = 0
    braces: list[bool] = []  # For each that is open, whether it is a template's.
    while token := _TOKEN.search(text, at):
        at = token.end()
        if token[0] == "{":
            braces.append(False)
        elif token[0] == "`" or (token[0] == "}" and braces and braces.pop()):
            rest = _TEMPLATE_TEXT.match(text, at)
            assert rest is not None
            at = rest.end()
            if rest[0].endswith("${"):
                braces.append(True)
            yield token.start(), at, '"' * (token[0] == "`")
        elif token[0] != "}":
            yield at - len(token[0].lstrip()), at, '"' * (not token["comment"])
