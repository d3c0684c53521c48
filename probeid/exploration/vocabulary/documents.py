"""Small documents in common formats."""

import base64
import csv
import io
import json
from html import escape
from urllib.parse import quote

from probeid.exploration.files.binary import png, workbook
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import Draw
from probeid.exploration.vocabulary import places, prose

_INLINE_TAGS = "b i em strong u s del ins code sub sup mark small span kbd q"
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
    *(
        "# {0}",
        "## {0}",
        "{0} **{1}**",
        "*{0}* ~~{1}~~",
        "- {0}\n- {1}",
        "1. {0}\n2. {1}",
        "> {0}",
        "- [ ] {0}",
    ),
    *("```\n{0}\n```", "[{0}]({url})", "| a | b |\n|---|---|\n| {0} | {1} |"),
)


def _text(draw: Draw) -> str:
    return draw.rng.choice((prose.phrase, prose.phrase, prose.spiced))(draw)


def html(draw: Draw) -> str:
    def inline() -> str:
        tag = draw.pick(_INLINE_TAGS)
        return f"{prose.word(draw)} <{tag}>{escape(_text(draw))}</{tag}>"

    blocks = draw.rng.sample(_HTML_BLOCKS, draw.rng.randint(1, 4))
    body = "\n".join(block.format(inline(), inline(), url=places.url(draw)) for block in blocks)
    page = f"<html><head><title>{prose.phrase(draw)}</title></head><body>{body}</body></html>"
    return draw.rng.choice((body, page))


def markdown(draw: Draw) -> str:
    blocks = draw.rng.sample(_MARKDOWN_BLOCKS, draw.rng.randint(1, 5))
    return "\n\n".join(block.format(_text(draw), _text(draw), url=places.url(draw)) for block in blocks)


def _rows(draw: Draw) -> list[list[str | float]]:
    rng = draw.rng
    rows: list[list[str | float]] = [["name", "title", "amount"]]
    return rows + [[prose.name(draw), _text(draw), rng.randrange(999) / 4] for _ in range(rng.randint(1, 4))]


def csv_text(draw: Draw) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(_rows(draw))
    return buffer.getvalue()


def json_text(draw: Draw) -> str:
    header, *rows = _rows(draw)
    items = [dict(zip(header, row, strict=True)) for row in rows]
    whole = {
        "id": draw.rng.randrange(999),
        "name": _text(draw),
        "tags": [prose.word(draw), None],
        "items": items,
    }
    shapes = {"object": whole, "flat": items[0], "rows": items, "numbers": [row[2] for row in rows]}
    return json.dumps(
        shapes[draw.among("json", *shapes)], ensure_ascii=False, indent=draw.rng.choice((None, 2))
    )


def xml(draw: Draw) -> str:
    items = "".join(
        f'<item id="{row[0]}"><name>{escape(str(row[1]))}</name></item>' for row in _rows(draw)[1:]
    )
    return f'<?xml version="1.0"?><items>{items}</items>'


def settings(draw: Draw) -> str:
    form = draw.among(
        "settings", "name: {}\nport: {}\ntags:\n  - {}\n", 'name = "{}"\nport = {}\ntags = ["{}"]\n'
    )
    return form.format(prose.name(draw), draw.rng.randrange(9999), prose.word(draw))


def _document(draw: Draw) -> tuple[str, bytes]:
    texts = {
        "text/plain": prose.lines,
        "text/html": html,
        "text/csv": csv_text,
        "text/markdown": markdown,
        "application/json": json_text,
        "application/xml": xml,
    }
    sheet = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    told = draw.slot.words | mining.words(f"{draw.slot.text} {draw.slot.tool.description}")
    priors = {kind: 1.0 + 8 * (kind.partition("/")[2] in told) for kind in texts}
    priors["text/html"] += 1.5
    priors["image/png"] = 0.5 + 8 * bool(told & {"image", "png", "picture"})
    priors[sheet] = 0.5 + 8 * bool(told & {"xlsx", "workbook", "spreadsheet"})
    kind = draw.choose("media type", priors)
    if kind == sheet:
        rows = [
            [cell if isinstance(cell, float) else prose.name(draw) for cell in row] for row in _rows(draw)
        ]
        return kind, workbook({prose.name(draw): rows})
    if kind == "image/png":
        return kind, png(draw.rng.randint(1, 12), draw.rng.randint(1, 12), draw.rng.randrange(256))
    return kind, texts[kind](draw).encode()


def base64_text(draw: Draw) -> str:
    return base64.b64encode(_document(draw)[1]).decode()


def data_uri(draw: Draw) -> str:
    kind, data = _document(draw)
    if kind.startswith("text/") and draw.among("transfer", "percent", "base64") == "percent":
        return f"data:{kind};charset=utf-8,{quote(data)}"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
