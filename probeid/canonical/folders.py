"""Fixed places for the folders that hold a server's code, which stack traces and messages quote."""

import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from probeid.model.values import JsonObject, leaves, with_value

# They are paths so that a URL stays a URL, and so that exploration takes them for what they stand for.
SERVER_PLACE = "/opt/server"  # Where `npx` and `uvx` installs really are.
RUNTIME_PLACE = "/opt/runtime"

_KEPT_IN_URLS = "/!$&'()*+,:;=@[]"  # By Node. Python escapes them.


class FixedFolders:
    """Turns each folder into its place, and back. The longest match wins, so a path may be kept as it is."""

    def __init__(self, places: Mapping[str, str]) -> None:
        self._places = {each: place for folder, place in places.items() for each in _spellings(folder)}
        self._places |= {each: each for each, place in self._places.items() if places.get(place) == place}
        self._folders = {place: folder for folder, place in reversed(list(places.items()))}
        self._any_folder, self._any_place = _any_path(self._places), _any_path(self._folders)

    def fixed(self, text: str) -> str:
        return self._any_folder.sub(lambda found: self._places[found[0]], text) if "/" in text else text

    def real(self, arguments: JsonObject) -> JsonObject:
        """An argument may come from an answer, and must lead to this copy's file."""
        for path, value in list(leaves(arguments)):
            if isinstance(value, str) and self._any_place.search(value):
                real = self._any_place.sub(lambda found: self._folders[found[0]], value)
                arguments = with_value(arguments, path, real)
        return arguments


def quotes_a_place(content: bytes) -> bool:
    return any(place.encode() in content for place in (SERVER_PLACE, RUNTIME_PLACE))


def _spellings(folder: str) -> set[str]:
    in_urls = (quote(folder, safe, errors="surrogateescape") for safe in ("/", _KEPT_IN_URLS))
    return {folder, json.dumps(folder)[1:-1], *in_urls}


def _any_path(paths: Iterable[str]) -> re.Pattern[str]:
    """Neither the end of a longer path nor the start of a longer name. An escaped line break may precede."""
    longest_first = "|".join(map(re.escape, sorted(paths, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?=/)(?:(?<![\w.-])|(?<=\\[nt]))(?:{longest_first})(?![\w-]|\.\w)")
