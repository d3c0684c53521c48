"""Which of the registry's servers are measured: `python -m benchmarks.registry.sample LISTING NAMES...`.

The rule was fixed before any of them was run, and looks at nothing that a server does:

1. The listing is the official MCP registry's of 18 December 2025: `servers.json` at commit 5d6e951 of Joel
   Verhagen's github.com/joelverhagen/mcp-insights.
2. Of each active entry's latest version, the first package counts, if it is for stdio and on npm or PyPI.
3. The package is on the mirror in use, and is taken in the version listed there: it lacks many older ones.
   NAMES are its lists, `npm.tsv` and `pypi.tsv`, whose lines begin with a name and a version. The list for
   npm lacks most packages that are seldom downloaded.
4. The package is in no other benchmark, since ProbeID was developed on those, nor in an earlier entry.
5. In the order of the SHA-256 of the entries' names, the first 55 of each ecosystem are taken.

It prints `sample.tsv`. The entries themselves are their authors' work, and are read from the listing.
"""

import hashlib
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks import corpus
from probeid.launchers.packages import normalized
from probeid.model.values import JsonObject
from probeid_orchestrator.census.sources import registry, server_json
from probeid_orchestrator.census.sources.server_json import RegistryServer

SAMPLE = Path(__file__).with_name("sample.tsv")
_OF_EACH_ECOSYSTEM = 55


def entries(listing: str, sample: Path) -> list[JsonObject]:
    """The sample's entries as the listing has them, each with its first package alone."""
    listed = {(server.name, server.version): item for item, server in _servers(listing)}
    chosen = []
    for name, version, *_, release in (line.split("\t") for line in sample.read_text().splitlines()):
        if (name, version) not in listed:
            raise SystemExit(f"{listing} does not list {name} {version}: see {__file__}.")
        fields = server_json.server_fields(listed[name, version])
        package = fields["packages"][0] | {"version": release}
        chosen.append({**fields, "version": release, "packages": [package], "remotes": []})
    return chosen


def eligible(listing: str, mirrored: Mapping[str, Mapping[str, str]]) -> Iterator[RegistryServer]:
    known = (corpus.SERVERS, corpus.BRANCHY, corpus.WRAPPERS, corpus.HELD_OUT_WRAPPERS)
    pins = (pin for group in known for server in group.values() for pin in server.pins)
    taken = {normalized(re.split(r"(?<=.)[@=\[]", pin)[0]) for pin in pins}
    latest = (server for item, server in _servers(listing) if server_json.is_latest(item))
    for server in sorted(latest, key=lambda one: hashlib.sha256(one.name.encode()).digest()):
        if server.status != "active" or not server.packages:
            continue
        package = server.packages[0]
        name = normalized(package.identifier)
        is_mirrored = name in mirrored.get(package.registry_type, ())
        if package.transport.type == "stdio" and is_mirrored and name not in taken:
            taken.add(name)
            yield server


def line_of(server: RegistryServer, versions: Mapping[str, str]) -> str:
    package = server.packages[0]
    release = versions[normalized(package.identifier)]
    return "\t".join((server.name, server.version, package.registry_type, package.identifier, release))


def versions_in(file: Path) -> dict[str, str]:
    rows = (line.split("\t") for line in file.read_text().split("\n"))
    return {normalized(row[0]): row[1] for row in rows if len(row) > 1}


def _servers(listing: str) -> Iterator[tuple[JsonObject, RegistryServer]]:
    for _, item in registry.items(listing):
        if isinstance(item, dict):
            yield item, server_json.read_server(item)


def main() -> None:
    listing, *files = sys.argv[1:]
    mirrored = {Path(file).stem: versions_in(Path(file)) for file in files}
    servers = list(eligible(listing, mirrored))
    for ecosystem in sorted(mirrored):
        own = [server for server in servers if server.packages[0].registry_type == ecosystem]
        print(*(line_of(server, mirrored[ecosystem]) for server in own[:_OF_EACH_ECOSYSTEM]), sep="\n")


if __name__ == "__main__":
    main()
