"""Paths in the fixture, and network names that are reserved for examples."""

import re
from pathlib import PurePosixPath
from urllib.parse import quote

from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.knowledge.reserved import HOST
from probeid.exploration.vocabulary import prose

_SUFFIXES_OFFERED = 24
_PARENT_PRIORS = {"top": 3, "folder": 2, "missing": 0.5, "outside": 0.15}
_FILE_PRIORS = {"existing": 3.0, "missing": 1.0}
_SPELLING_PRIORS = {"absolute": 3.0, "relative": 2.0, "dotted": 0.3}


def file(ctx: ValueContext) -> str | None:
    path = existing_file(ctx)
    return None if path is None else _spelled(ctx, path)


def existing_file(ctx: ValueContext) -> str | None:
    suffixes = list(ctx.server.files)[:_SUFFIXES_OFFERED]
    return ctx.rng.choice(ctx.server.files[_suffix(ctx, "suffix", suffixes)]) if suffixes else None


def new_file(ctx: ValueContext) -> str:
    text = " ".join([ctx.slot.text, ctx.slot.tool.description, *ctx.slot.errors.values])
    mentioned = re.findall(r"\.[a-z][a-z\d]{1,4}\b", text + " ".join(ctx.server.instructed))[:8]
    suffix = _suffix(ctx, "new suffix", [".txt", *mentioned, *list(ctx.server.files)[:_SUFFIXES_OFFERED]])
    return _spelled(ctx, _new_name(ctx) + suffix)


def folder(ctx: ValueContext) -> str:
    return _spelled(ctx, ctx.rng.choice(ctx.server.folders))


def new_folder(ctx: ValueContext) -> str:
    return _spelled(ctx, _new_name(ctx))


def _suffix(ctx: ValueContext, question: str, suffixes: list[str]) -> str:
    slot = ctx.slot
    near = slot.words | mining.words(" ".join([slot.text, *slot.errors.values]))
    far = mining.words(" ".join([slot.tool.description, *ctx.server.instructed]))
    priors = {each: 1 + 8 * (each[1:] in near) + 2 * (each[1:] in far) for each in suffixes}
    return ctx.choose(question, priors)


def _new_name(ctx: ValueContext) -> str:
    name = ctx.rng.choice((prose.name(ctx),) * 4 + (prose.phrase(ctx, 2), f"é{prose.name(ctx)}"))
    where = ctx.choose("parent", _PARENT_PRIORS)
    parents = {"folder": ctx.rng.choice(ctx.server.folders), "missing": prose.name(ctx), "outside": "../.."}
    return str(PurePosixPath(parents.get(where, ""), name))


def _spelled(ctx: ValueContext, path: str) -> str:
    bases = [base for base in map(ctx.server.relative, ctx.others) if base and path.startswith(f"{base}/")]
    priors = _SPELLING_PRIORS | {"within": 5.0 * bool(bases)}
    spelling = ctx.choose("spelling", priors)
    if spelling == "absolute":
        return f"{ctx.among('root', *ctx.server.roots)}/{path}".rstrip("/")
    if spelling == "within":
        return path.removeprefix(f"{bases[0]}/")
    return f"./{path}" if spelling == "dotted" else path or "."


def glob(ctx: ValueContext) -> str:
    path = PurePosixPath(existing_file(ctx) or "notes.txt")
    start = path.stem[: ctx.rng.randint(1, 4)]
    endings = (f"*{path.suffix}", f"{start}*", f"*{start[-1:]}*", path.name, "*", f"?{path.name[1:]}")
    ending = ctx.rng.choice(endings)
    return ctx.rng.choice(("", "**/")) + ending


def file_uri(ctx: ValueContext) -> str | None:
    path = existing_file(ctx) if ctx.choose("file", _FILE_PRIORS) == "existing" else _new_name(ctx)
    return path and f"file://{ctx.server.roots[0]}/{quote(path)}"


def host(ctx: ValueContext) -> str:
    return f"{prose.word(ctx).lower()}{ctx.rng.randrange(100)}.{HOST}"


def url(ctx: ValueContext) -> str:
    tail = ctx.rng.choice(("", ".html", ".json", f"?q={quote(prose.phrase(ctx))}", "/#top"))
    return f"{ctx.among('scheme', 'https', 'http')}://{host(ctx)}/{prose.name(ctx)}{tail}"


def address(ctx: ValueContext) -> str:
    forms = {
        "ipv4": f"{ctx.pick('192.0.2 198.51.100 203.0.113')}.{ctx.rng.randint(1, 254)}",
        "ipv6": f"2001:db8::{ctx.rng.randrange(65536):x}",
        "cidr": f"192.0.2.0/{ctx.rng.randint(24, 30)}",
    }
    declared = ctx.slot.schema.get("format", "")
    return forms.get(declared) or forms[ctx.among("family", *forms)]


def email(ctx: ValueContext) -> str:
    return f"{prose.name(ctx).lower()}{ctx.rng.choice(('', '', '+tag', '.b'))}@{HOST}"
