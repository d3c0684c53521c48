"""Which module each place in a bundle came from, by its source map or its bundler's comments."""

import posixpath
import re
from collections.abc import Iterator
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple

import msgspec

_BASE64 = {digit: at for at, digit in enumerate(f"{ascii_uppercase}{ascii_lowercase}{digits}+/")}
# As esbuild and Bun, Rolldown, and webpack write them.
_MODULE_COMMENT = re.compile(
    r'^(?:[ \t]*// |//#region |;// (?:CONCATENATED MODULE: )?|/\*\*\*/ ")'
    r'([\w.@+/-]+\.[cm]?[jt]s(?:x|on)?)"?:?$',
    re.MULTILINE,
)


class Origin(NamedTuple):
    """Where the code from an offset onward was written."""

    offset: int
    module: str
    line: int | None = None  # Only a source map gives it.

    @property
    def is_dependency(self) -> bool:
        return not self.module or "node_modules/" in self.module


class _SourceMap(msgspec.Struct):
    sources: list[str | None]
    mappings: str


def commented_origins(text: str) -> list[Origin]:
    """Empty unless a dependency is among them. What precedes the first is the bundler's own."""
    found = [Origin(match.start(), match[1]) for match in _MODULE_COMMENT.finditer(text)]
    return [Origin(0, ""), *found] if any(origin.is_dependency for origin in found) else []


def maps_dependencies(source_map: str) -> bool:
    return any("node_modules/" in (name or "") for name in _parsed(source_map).sources)


def mapped_origins(name: str, source_map: str, line_starts: list[int]) -> list[Origin]:
    """Empty if there is no map, or a damaged one."""
    parsed = _parsed(source_map)
    modules = [_module_name(name, source) if source else "" for source in parsed.sources]
    origins = [Origin(0, "")]
    module = line = 0
    try:
        for start, segments in zip(line_starts, parsed.mappings.split(";"), strict=False):
            offset = start
            for segment in filter(None, segments.split(",")):
                steps = [*_numbers(segment)]
                offset += steps[0]
                if len(steps) > 1:
                    module, line = module + steps[1], line + steps[2]
                place = (modules[module], line + 1) if len(steps) > 1 else ("", None)
                if place != origins[-1][1:]:
                    origins.append(Origin(offset, *place))
    except LookupError:
        return []
    return origins if len(origins) > 1 else []


def _parsed(source_map: str) -> _SourceMap:
    try:
        return msgspec.json.decode(source_map, type=_SourceMap)
    except msgspec.DecodeError:
        return _SourceMap([], "")


def _module_name(bundle: str, source: str) -> str:
    if "://" in source:
        return posixpath.normpath(source.partition("://")[2].partition("/")[2])
    return posixpath.normpath(posixpath.join(posixpath.dirname(bundle), source))


def _numbers(segment: str) -> Iterator[int]:
    """Base64 VLQ: five bits a digit, the sixth to continue, and the sign in the lowest."""
    value = shift = 0
    for digit in segment:
        bits = _BASE64[digit]
        value |= (bits & 31) << shift
        shift += 5
        if bits < 32:
            yield -(value >> 1) if value & 1 else value >> 1
            value = shift = 0
