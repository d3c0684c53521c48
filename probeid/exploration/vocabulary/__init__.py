"""Built-in kinds of text, each with the words that call for it in a name, a description or a complaint."""

import re
from collections.abc import Callable

from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import Draw
from probeid.exploration.knowledge.slot import Slot
from probeid.exploration.vocabulary import codes, documents, languages, places, prose, sql, times

_LONG_SHOT = 0.01

_KINDS: dict[str, tuple[str, Callable[[Draw], str | None]]] = {
    "name": ("name key id label tag identifier slug variable symbol title branch user username", prose.name),
    "word": ("query search keyword term word category topic type filter", prose.word),
    "sentence": ("text message content description body comment note prompt title summary", prose.sentence),
    "awkward": ("text message content string input value data", prose.awkward),
    "lines": ("text content body document", prose.lines),
    "person": ("author person owner fullname firstname lastname assignee", codes.listed(codes.PEOPLE)),
    "file": ("path file filepath filename source destination src dest document image", places.file),
    "new file": ("path file filepath filename destination dest output target", places.new_file),
    "folder": ("path dir directory folder root repo repository cwd workspace project", places.folder),
    "new folder": ("dir directory folder", places.new_folder),
    "glob": ("glob pattern wildcard exclude include ignore", places.glob),
    "url": ("url uri link href endpoint website urireference iri", places.url),
    "file uri": ("uri url", places.file_uri),
    "data uri": ("uri datauri dataurl", documents.data_uri),
    "host": ("host hostname domain", places.host),
    "address": ("ip ipv4 ipv6 cidr subnet", places.address),
    "email": ("email mail recipient cc bcc sender", places.email),
    "date": ("date day since until birthday deadline due start end before after", times.date),
    "moment": ("datetime timestamp time iso8601 iso when since until", times.moment),
    "time": ("time clock", times.time_of_day),
    "layout": ("", times.as_described),
    "time zone": ("timezone tz zone iana", codes.listed(times.ZONES)),
    "duration": ("duration interval period ttl", times.duration),
    "date format": ("dateformat strftime timeformat", codes.listed(times.FORMATS)),
    "cron": ("cron crontab schedule", times.cron),
    "arithmetic": (
        "expression expr math mathematical calculate arithmetic evaluate calc",
        languages.arithmetic,
    ),
    "algebra": ("equation expression expr polynomial derivative integral symbolic solve", languages.algebra),
    "variable": ("variable var symbol", codes.listed("x|x|x|y|z|t")),
    "formula": ("formula", languages.formula),
    "regex": ("regex regexp regularexpression pattern", languages.regex),
    "code": ("code script snippet program python javascript", languages.code),
    "selector": ("selector xpath jsonpath jmespath jq css pointer", languages.selector),
    "sql": ("sql sqlite statement database select postgres mysql", sql.statement),
    "table": ("table tablename", sql.table),
    "cell": ("cell at anchor topleft", codes.cell),
    "range": ("range cellrange a1 area block", codes.cell_range),
    "column": ("column col letter", codes.listed("A|B|C|D|E")),
    "colour": ("color colour hex rgb fill background", codes.colour),
    "version": ("version semver release", codes.version),
    "revision": ("revision rev ref commit branch sha", codes.listed(codes.REVISIONS)),
    "uuid": ("uuid guid", codes.uuid),
    "digest": ("hash sha checksum digest hex token secret password", codes.digest),
    "jwt": ("jwt bearer", codes.web_token),
    "numeral": ("number amount price quantity decimal integer numeric", codes.numeral),
    "unit": ("unit", codes.unit),
    "currency": ("currency", codes.listed("USD|EUR|GBP|JPY|CHF|INR|BRL|CAD")),
    "country": ("country region", codes.listed("US|DE|JP|BR|IN|GB|France|Kenya|Canada")),
    "city": ("city location place address origin", codes.listed(codes.CITIES)),
    "language": ("language lang locale", codes.listed("en|de|fr|ja|es|en-US|pt-BR|python|javascript")),
    "encoding": ("encoding charset", codes.listed("utf-8|ascii|latin-1|utf-16|base64|hex")),
    "algorithm": ("algorithm algo", codes.listed("sha256|md5|sha1|sha512")),
    "format": ("format extension", codes.listed("json|csv|text|markdown|html|yaml|xml|png")),
    "delimiter": ("delimiter separator sep", codes.listed(",|;|\t| |-|:")),
    "phone": ("phone tel mobile", codes.phone),
    "json": ("json payload", documents.json_text),
    "html": ("html markup", documents.html),
    "xml": ("xml svg", documents.xml),
    "markdown": ("markdown md", documents.markdown),
    "csv": ("csv tsv", documents.csv_text),
    "yaml": ("yaml yml toml config", documents.settings),
    "base64": ("base64 b64 encoded byte binary", documents.base64_text),
}
_CUES = {kind: frozenset(cues.split()) for kind, (cues, _) in _KINDS.items()}
_FORMATS = {
    "date-time": "moment",
    "date": "date",
    "time": "time",
    "duration": "duration",
    "uuid": "uuid",
    "email": "email",
    "hostname": "host",
    "ipv4": "address",
    "ipv6": "address",
    "regex": "regex",
    "uri": "url",
    "url": "url",
    "uri-reference": "url",
    "byte": "base64",
}
_SHAPES = {  # An example in a description tells its kind.
    "range": r"\b[A-Z]{1,2}\$?\d+:\$?[A-Z]{1,2}\$?\d",
    "cell": r"['\"][A-Z]\d{1,2}['\"]",
    "colour": r"#[0-9A-Fa-f]{6}\b",
    "moment": r"\d{4}-\d\d-\d\d[T ]\d\d:",
    "date": r"\d{4}-\d\d-\d\d(?![T ]\d)",
    "time zone": r"\b(?:America|Europe|Asia)/[A-Z]",
    "version": r"\b\d+\.\d+\.\d+\b",
    "url": r"https?://",
    "data uri": r"\bdata:",
    "sql": r"\bSELECT\b",
    "glob": r"\*\.\w|\*\*/",
}
_ALWAYS = {"name": 1.5, "word": 0.7, "sentence": 1.5, "awkward": 1.5, "lines": 0.3}


def priors(slot: Slot) -> dict[str, float]:
    complaints = " ".join(slot.complaints.values)
    evidence = (
        (slot.words | {slot.name}, 8.0),
        (mining.words(f"{slot.schema.get('format', '')} {slot.schema.get('contentEncoding', '')}"), 8.0),
        (mining.words(slot.text), 3.0),
        (mining.words(complaints), 1.5),
        (slot.tool.words, 5.0),
        (mining.words(slot.tool.description), 0.4),
    )
    found = {
        kind: _ALWAYS.get(kind, _LONG_SHOT) + sum(weight for words, weight in evidence if cues & words)
        for kind, cues in _CUES.items()
    }
    for shaped, shape in _SHAPES.items():
        found[shaped] += 8.0 * bool(re.search(shape, slot.text)) + 3.0 * bool(re.search(shape, complaints))
    found["layout"] = 25.0 * bool(times.layouts(slot))
    if kind := _FORMATS.get(slot.schema.get("format", "")):
        found[kind] += 150
    return found


def make(draw: Draw, kind: str) -> str | None:
    return _KINDS[kind][1](draw)
