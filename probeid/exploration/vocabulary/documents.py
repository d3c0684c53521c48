"""Small documents in common formats."""

import base64
import csv
import io
import json
from html import escape
from urllib.parse import quote

from probeid.exploration.files.binary import png, workbook
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.vocabulary import places, prose

_INLINE_TAGS = "b i em strong u s del ins code sub sup mark small span kbd q"
_CONTENT_PRIORS = {"whole": 4.0, "damaged": 1.0, "unknown": 0.5}
_MENTIONED_PRIOR = 8  # Added for a media type that the tool or the slot names.
_HTML_BLOCKS = (
    "<p>{0} {1}</p>",
    "<p>{0}<br>{1}</p>",
    "<h1>{0}</h1>",
    "<h3>{0}</h3>",
    "<ul><li>{0}</li><li>{1}</li></ul>",
    "<ol><li>{0}<ul><li>{1}</li></ul></li></ol>",
    "<blockquote>{0}</blockquote><hr>",
    "<pre>{0}</pre>",
    '<p><a href="{url}">{0}</a> <img src="{url}" alt="picture"></p>',
    "<table><tr><th>Name</th><th>Note</th></tr><tr><td>{0}</td><td>{1}</td></tr></table>",
)
_MARKDOWN_BLOCKS = (
    *("# {0}", "## {0}", "{0} **{1}**", "*{0}* ~~{1}~~"),
    *("- {0}\n- {1}", "1. {0}\n2. {1}", "> {0}", "- [ ] {0}"),
    *("```\n{0}\n```", "[{0}]({url})", "| a | b |\n|---|---|\n| {0} | {1} |"),
)


def _text(ctx: ValueContext) -> str:
    return ctx.rng.choice((prose.phrase, prose.phrase, prose.tricky))(ctx)


def html(ctx: ValueContext) -> str:
    def inline() -> str:
        tag = ctx.pick(_INLINE_TAGS)
        return f"{prose.word(ctx)} <{tag}>{escape(_text(ctx))}</{tag}>"

    blocks = ctx.rng.sample(_HTML_BLOCKS, ctx.rng.randint(1, 4))
    body = "\n".join(block.format(inline(), inline(), url=places.url(ctx)) for block in blocks)
    page = f"<html><head><title>{prose.phrase(ctx)}</title></head><body>{body}</body></html>"
    return ctx.rng.choice((body, page))


def markdown(ctx: ValueContext) -> str:
    blocks = ctx.rng.sample(_MARKDOWN_BLOCKS, ctx.rng.randint(1, 5))
    return "\n\n".join(block.format(_text(ctx), _text(ctx), url=places.url(ctx)) for block in blocks)


def _rows(ctx: ValueContext) -> list[list[str | float]]:
    rng = ctx.rng
    rows: list[list[str | float]] = [["name", "title", "amount"]]
    return rows + [[prose.name(ctx), _text(ctx), rng.randrange(999) / 4] for _ in range(rng.randint(1, 4))]


def csv_text(ctx: ValueContext) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(_rows(ctx))
    return buffer.getvalue()


def json_text(ctx: ValueContext) -> str:
    header, *rows = _rows(ctx)
    items = [dict(zip(header, row, strict=True)) for row in rows]
    whole = {"id": ctx.rng.randrange(999), "name": _text(ctx), "tags": [prose.word(ctx), None]}
    amounts = [row[2] for row in rows]
    shapes = {"object": whole | {"items": items}, "flat": items[0], "rows": items, "numbers": amounts}
    shape = shapes[ctx.among("json", *shapes)]
    return json.dumps(shape, ensure_ascii=False, indent=ctx.rng.choice((None, 2)))


def xml(ctx: ValueContext) -> str:
    rows = _rows(ctx)[1:]
    items = "".join(f'<item id="{row[0]}"><name>{escape(str(row[1]))}</name></item>' for row in rows)
    return f'<?xml version="1.0"?><items>{items}</items>'


def settings(ctx: ValueContext) -> str:
    forms = ("name: {}\nport: {}\ntags:\n  - {}\n", 'name = "{}"\nport = {}\ntags = ["{}"]\n')
    form = ctx.among("settings", *forms)
    return form.format(prose.name(ctx), ctx.rng.randrange(9999), prose.word(ctx))


def _document(ctx: ValueContext) -> tuple[str, bytes]:
    texts = {
        "text/plain": prose.lines,
        "text/html": html,
        "text/csv": csv_text,
        "text/markdown": markdown,
        "application/json": json_text,
        "application/xml": xml,
    }
    sheet = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    mentioned = ctx.slot.words | mining.words(f"{ctx.slot.text} {ctx.slot.tool.description}")
    priors = {kind: 1.0 + _MENTIONED_PRIOR * (kind.partition("/")[2] in mentioned) for kind in texts}
    priors["text/html"] += 1.5
    priors["image/png"] = 0.5 + _MENTIONED_PRIOR * bool(mentioned & {"image", "png", "picture"})
    priors[sheet] = 0.5 + _MENTIONED_PRIOR * bool(mentioned & {"xlsx", "workbook", "spreadsheet"})
    kind = ctx.choose("media type", priors)
    if kind == sheet:
        rows = [[cell if isinstance(cell, float) else prose.name(ctx) for cell in row] for row in _rows(ctx)]
        return kind, workbook({prose.name(ctx): rows})
    if kind == "image/png":
        return kind, png(ctx.rng.randint(1, 12), ctx.rng.randint(1, 12), ctx.rng.randrange(256))
    return kind, texts[kind](ctx).encode()


def base64_text(ctx: ValueContext) -> str:
    return base64.b64encode(_document(ctx)[1]).decode()


def data_uri(ctx: ValueContext) -> str:
    kind, data = _document(ctx)
    if (content := ctx.choose("content", _CONTENT_PRIORS)) != "whole":
        data = data[: len(data) // 2] + b"\xff" if content == "damaged" else ctx.rng.randbytes(12)
        kind = kind if content == "damaged" else "application/octet-stream"
    if kind.startswith("text/") and ctx.among("transfer", "percent", "base64") == "percent":
        return f"data:{kind};charset=utf-8,{quote(data)}"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
