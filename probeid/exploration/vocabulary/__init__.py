"""Built-in kinds of text, each with the words that call for it in a name, a description or an error."""

import re
from collections.abc import Callable

from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.knowledge.slot import Slot
from probeid.exploration.vocabulary import codes, documents, languages, places, prose, sql, times

_ARITHMETIC_CUES = "expression expr math mathematical calculate arithmetic evaluate calc"
_KINDS: dict[str, tuple[str, Callable[[ValueContext], str | None]]] = {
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
    "arithmetic": (_ARITHMETIC_CUES, languages.arithmetic),
    "algebra": ("equation expression expr polynomial derivative integral symbolic solve", languages.algebra),
    "variable": ("variable var symbol", codes.listed("x|x|x|y|z|t")),
    "formula": ("formula", languages.formula),
    "regex": ("regex regexp regularexpression pattern", languages.regex),
    "code": ("code script snippet program python javascript", languages.code),
    "command": ("command cmd shell bash", languages.command),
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
_FORMATS = {  # The kind of text for each `format` of JSON Schema.
    **{name: name for name in ("date", "time", "duration", "uuid", "email", "regex")},
    **dict.fromkeys(("uri", "url", "uri-reference"), "url"),
    **dict.fromkeys(("ipv4", "ipv6"), "address"),
    "date-time": "moment",
    "hostname": "host",
    "byte": "base64",
}
_SHAPES = {  # An example in a description shows its kind.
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
_UNCUED_PRIOR = 0.01
_CUE_WEIGHTS = {"name": 8.0, "format": 8.0, "text": 3.0, "error": 1.5, "tool name": 5.0, "tool text": 0.4}
_SHAPE_WEIGHTS = {"text": 8.0, "error": 3.0}
_LAYOUT_PRIOR = 25.0
_FORMAT_PRIOR = 150


def priors(slot: Slot) -> dict[str, float]:
    errors = " ".join(slot.errors.values)
    evidence = {
        "name": slot.words | {slot.name},
        "format": mining.words(f"{slot.schema.get('format', '')} {slot.schema.get('contentEncoding', '')}"),
        "text": mining.words(slot.text),
        "error": mining.words(errors),
        "tool name": slot.tool.words,
        "tool text": mining.words(slot.tool.description),
    }
    found = {}
    for name, cues in _CUES.items():
        cued = sum(_CUE_WEIGHTS[where] for where, words in evidence.items() if cues & words)
        found[name] = _ALWAYS.get(name, _UNCUED_PRIOR) + cued
    texts = {"text": slot.text, "error": errors}
    for name, shape in _SHAPES.items():
        found[name] += sum(_SHAPE_WEIGHTS[where] for where, text in texts.items() if re.search(shape, text))
    found["layout"] = _LAYOUT_PRIOR * bool(times.layouts(slot))
    if kind := _FORMATS.get(slot.schema.get("format", "")):
        found[kind] += _FORMAT_PRIOR
    return found


def make(ctx: ValueContext, kind: str) -> str | None:
    return _KINDS[kind][1](ctx)
