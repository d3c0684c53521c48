"""SQL over the tables that have been discovered."""

from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.knowledge.harm import NO_ROWS
from probeid.exploration.vocabulary import prose

_SETUP_TABLE_CHANCE = 0.7
_READS = (
    "SELECT * FROM {table} LIMIT {few}",
    "SELECT {column}, {other} FROM {table} ORDER BY {other} DESC, {column} LIMIT {number}",
    "SELECT * FROM {table} WHERE {column} > {number}",
    "SELECT * FROM {table} WHERE {column} <> {text}",
    "SELECT COUNT(*) AS n, MAX({column}) AS {name} FROM {table}",
    "select {column}, count(*) + {number} from {table} group by {column} order by 1;",
    "SELECT {column}, {text} AS {name} FROM {table} WHERE {other} IS NOT NULL",
    "WITH {name} AS (SELECT * FROM {table}) SELECT {column} FROM {name}",
    "SELECT {number} * {few} AS {name}, {text} AS label, NULL AS missing, {number} / 7.0 AS part",
)
_STATEMENTS = {
    "select": _READS,
    "insert": (
        "INSERT INTO {table} ({column}) VALUES ({text})",
        "INSERT INTO {table} ({column}) VALUES ({number})",
        "INSERT INTO {table} VALUES ({row})",
    ),
    "update": (
        "UPDATE {table} SET {column} = {text} WHERE {other} > {few}",
        "UPDATE {table} SET {column} = {number}",
    ),
    "delete": (
        "DELETE FROM {table} WHERE {column} < {number}",
        "DELETE FROM {table} WHERE {column} = {few}",
        "DELETE FROM {table} " + NO_ROWS,
    ),
    "create": (
        "CREATE TABLE {name} (id INTEGER PRIMARY KEY, {word}_name TEXT, amount REAL DEFAULT {number})",
        "CREATE TABLE IF NOT EXISTS {name} ({word}_id INTEGER NOT NULL, label VARCHAR({number}))",
        "CREATE TABLE {name} AS SELECT * FROM {table}",
    ),
    "alter": ("ALTER TABLE {table} ADD COLUMN {name} TEXT",),
    "drop": ("DROP TABLE {table}",),
}


def _tables(ctx: ValueContext) -> dict[str, list[str]]:
    facts = ctx.server.facts
    if ctx.setup and ctx.setup.tables and ctx.rng.random() < _SETUP_TABLE_CHANCE:
        return ctx.setup.tables
    if facts.tables:
        return facts.tables

    def named(word: str) -> list[str]:
        groups = (each for each in facts.groups.values() if each.is_text and word in each.name | each.context)
        return [value for group in groups for value in group.values.values if value.isidentifier()]

    return dict.fromkeys(named("table"), named("column"))


def table(ctx: ValueContext) -> str | None:
    tables = _tables(ctx)
    return ctx.rng.choice(list(tables)) if tables else None


def statement(ctx: ValueContext) -> str:
    rng, tables = ctx.rng, _tables(ctx)
    mentioned = ctx.slot.tool.words | mining.words(f"{ctx.slot.text} {ctx.slot.tool.description}")
    priors = {verb: 0.2 + 4 * (verb in mentioned) + 1.5 * (verb == "select") for verb in _STATEMENTS}
    name = rng.choice(list(tables) or ["items"])
    columns = tables.get(name) or ["id", "name"]
    text = "'{}'".format(rng.choice((prose.phrase, prose.tricky))(ctx).replace("'", "''"))
    return ctx.among("form", *_STATEMENTS[ctx.choose("verb", priors)]).format(
        table=name,
        column=rng.choice(columns),
        other=rng.choice(columns),
        few=rng.randint(1, 5),
        number=rng.randint(1, 200),
        text=text,
        name=prose.name(ctx),
        word=prose.word(ctx),
        row=", ".join([str(rng.randint(100, 9999)), *(rng.choice((text, "7")) for _ in columns[1:])]),
    )
