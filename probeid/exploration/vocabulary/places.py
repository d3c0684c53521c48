"""Paths in the fixture, and network names that are reserved for examples."""

import re
from pathlib import PurePosixPath
from urllib.parse import quote

from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import Draw
from probeid.exploration.knowledge.reserved import HOST
from probeid.exploration.vocabulary import prose

_SUFFIXES_OFFERED = 24


def file(draw: Draw) -> str | None:
    path = existing_file(draw)
    return None if path is None else _spelled(draw, path)


def existing_file(draw: Draw) -> str | None:
    suffixes = list(draw.world.files)[:_SUFFIXES_OFFERED]
    return draw.rng.choice(draw.world.files[_suffix(draw, "suffix", suffixes)]) if suffixes else None


def new_file(draw: Draw) -> str:
    told = " ".join([draw.slot.text, draw.slot.tool.description, *draw.slot.complaints.values])
    mentioned = re.findall(r"\.[a-z][a-z\d]{1,4}\b", told + " ".join(draw.world.instructed))[:8]
    suffix = _suffix(draw, "new suffix", [".txt", *mentioned, *list(draw.world.files)[:_SUFFIXES_OFFERED]])
    return _spelled(draw, _new_name(draw) + suffix)


def folder(draw: Draw) -> str:
    return _spelled(draw, draw.rng.choice(draw.world.folders))


def new_folder(draw: Draw) -> str:
    return _spelled(draw, _new_name(draw))


def _suffix(draw: Draw, question: str, suffixes: list[str]) -> str:
    slot = draw.slot
    near = slot.words | mining.words(" ".join([slot.text, *slot.complaints.values]))
    far = mining.words(" ".join([slot.tool.description, *draw.world.instructed]))
    return draw.choose(
        question, {each: 1 + 8 * (each[1:] in near) + 2 * (each[1:] in far) for each in suffixes}
    )


def _new_name(draw: Draw) -> str:
    name = draw.rng.choice((prose.name(draw),) * 4 + (prose.phrase(draw, 2), f"é{prose.name(draw)}"))
    where = draw.choose("parent", {"top": 3, "folder": 2, "missing": 0.5, "outside": 0.15})
    parents = {"folder": draw.rng.choice(draw.world.folders), "missing": prose.name(draw), "outside": "../.."}
    return str(PurePosixPath(parents.get(where, ""), name))


def _spelled(draw: Draw, path: str) -> str:
    bases = [base for base in map(draw.world.relative, draw.others) if base and path.startswith(f"{base}/")]
    priors = {"absolute": 3.0, "relative": 2.0, "dotted": 0.3} | ({"within": 5.0} if bases else {})
    spelling = draw.choose("spelling", priors)
    if spelling == "absolute":
        return f"{draw.among('root', *draw.world.roots)}/{path}".rstrip("/")
    if spelling == "within":
        return path.removeprefix(f"{bases[0]}/")
    return f"./{path}" if spelling == "dotted" else path or "."


def glob(draw: Draw) -> str:
    path = PurePosixPath(existing_file(draw) or "notes.txt")
    start = path.stem[: draw.rng.randint(1, 4)]
    ending = draw.rng.choice(
        (f"*{path.suffix}", f"{start}*", f"*{start[-1:]}*", path.name, "*", f"?{path.name[1:]}")
    )
    return draw.rng.choice(("", "**/")) + ending


def file_uri(draw: Draw) -> str | None:
    path = existing_file(draw)
    return path and f"file://{draw.world.roots[0]}/{quote(path)}"


def host(draw: Draw) -> str:
    return f"{prose.word(draw).lower()}{draw.rng.randrange(100)}.{HOST}"


def url(draw: Draw) -> str:
    tail = draw.rng.choice(("", ".html", ".json", f"?q={quote(prose.phrase(draw))}", "/#top"))
    return f"{draw.among('scheme', 'https', 'http')}://{host(draw)}/{prose.name(draw)}{tail}"


def address(draw: Draw) -> str:
    forms = {
        "ipv4": f"{draw.pick('192.0.2 198.51.100 203.0.113')}.{draw.rng.randint(1, 254)}",
        "ipv6": f"2001:db8::{draw.rng.randrange(65536):x}",
        "cidr": f"192.0.2.0/{draw.rng.randint(24, 30)}",
    }
    declared = draw.slot.schema.get("format", "")
    return forms.get(declared) or forms[draw.among("family", *forms)]


def email(draw: Draw) -> str:
    return f"{prose.name(draw).lower()}{draw.rng.choice(('', '', '+tag', '.b'))}@{HOST}"
