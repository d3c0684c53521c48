"""The order in which a server's possible changes are taken. It owes nothing to any bank."""

import random
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import get_args

from benchmarks.corpus import CorpusServer
from benchmarks.mutants.sandboxed import target_of
from benchmarks.mutants.sites import Change, Kind, changes
from probeid_workers.install.own_code import own_files

SEED = 1
# Packages that ship a second build, which the launch never loads.
_LOADED = {"time-mcp": "dist/index.js", "godot": "bin/cli.mjs"}
# The bytes of a bundle that are not its dependencies', found by reading it.
_OWN_BYTES = {
    "calc": [range(515444, 537297), range(562520, 572956), range(573536, 583558), range(923333, 938545)]
}


def packages_of(server: CorpusServer) -> Path:
    (folder,) = server.installed().glob(
        "node_modules" if server.ecosystem == "npm" else "lib/*/site-packages"
    )
    return folder.resolve()


def drawn(server: CorpusServer) -> Iterator[Change]:
    """The kinds take turns, or strings would outnumber the rest. Within a kind, each site is as likely."""
    packages, spans = packages_of(server), _OWN_BYTES.get(server.name)
    found = [
        change
        for file in own_files(target_of(server, server.command())).values()
        if str(file).endswith(_LOADED.get(server.name, ""))
        for change in changes(str(file.relative_to(packages)), file.read_bytes())
        if spans is None or any(change.offset in span for span in spans)
    ]
    random.Random(f"{SEED} {server.name}").shuffle(found)
    kinds = [[change for change in found if change.kind == kind] for kind in get_args(Kind)]
    return filter(None, chain.from_iterable(zip_longest(*kinds)))
