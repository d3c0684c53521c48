"""Values that a server is known to hold or to accept, grouped by where they were seen."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random

from probeid import limits
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.slot import Slot
from probeid.exploration.knowledge.weights import Pool
from probeid.model.calls import WORD, Call, Observation
from probeid.model.values import Json, JsonObject, leaves

_AFFINITY = {"any": 0.1, "named": 2, "id": 0.5, "around": 1.5, "related": 0.7}
_ENVELOPE = frozenset({"content", "text", "structuredContent", "result", "type", "mimeType", "annotations"})
_LABELLED = re.compile(r"([A-Za-z][\w ]{0,24})[:=] ?['\"]?([^\n'\",]{1,80})")
_ATTRIBUTE = re.compile(r'\b(\w{1,40})="([^"]{1,80})"')
_CREATE_TABLE = re.compile(
    r"CREATE TABLE (?:IF NOT EXISTS )?(?:public\.)?[\"`]?(\w+)[\"`]?\s*\(([^;]{1,2000})", re.I
)
_COLUMN = re.compile(
    r"(?:^|,)\s*[\"`]?(?!PRIMARY|FOREIGN|UNIQUE|CHECK|CONSTRAINT|KEY\b|INDEX\b)([A-Za-z_]\w*)"
)


@dataclass
class Group:
    """Values that were seen under the same field of the same tool or file."""

    name: frozenset[str]  # The words of the field that held the values.
    context: frozenset[str]  # Those of the fields around it, and of the tool or file.
    is_text: bool
    values: Pool[Json] = field(default_factory=Pool)

    def affinity(self, slot: Slot) -> float:
        named: float = len(self.name & slot.words)
        around = len(self.context & slot.words) + len(self.name & slot.tool.words)
        named += _AFFINITY["id"] * (slot.is_identifier and "id" in self.name)
        related = bool(self.context & slot.tool.words) + bool(self.name & mining.words(slot.text))
        score = _AFFINITY["named"] * named + _AFFINITY["around"] * around + _AFFINITY["related"] * related
        return _AFFINITY["any"] + score**2


@dataclass(frozen=True)
class Record:
    """Values that belong together: a call's arguments, or one object in an answer."""

    origin: str
    fields: JsonObject


class Facts:
    """The values, records and SQL tables that were found in calls, answers and files."""

    def __init__(self) -> None:
        self.groups: dict[str, Group] = {}
        self.accepted: dict[str, Pool[Json]] = defaultdict(lambda: Pool(repeats=True))  # By name.
        self.records: dict[tuple[str, frozenset[str]], Pool[Record]] = {}
        self.tables: dict[str, list[str]] = {}  # SQL tables, with their columns.

    def learn(self, call: Call, observation: Observation, *, is_example: bool = False) -> None:
        """From a call that worked. What the answer only echoes is not learned."""
        self.learn_arguments(call, is_example=is_example)
        echoes = {value for _, value in leaves(call.arguments) if isinstance(value, str)}
        self.read(call.tool, observation.output, echoes)

    def learn_arguments(self, call: Call, *, is_example: bool = False) -> None:
        for path, value in list(leaves(call.arguments))[: limits.MINED_VALUES]:
            if type(value) in (str, int, float):
                name = next(key for key in reversed(path) if isinstance(key, str))
                self.accepted[name].add(value)
        self._keep_record("" if is_example else call.tool, call.arguments)
        _FactReader(self, call.tool, "given to", set()).walk(call.arguments, ())

    def read(self, origin: str, value: Json, echoes: Iterable[str] = ()) -> None:
        _FactReader(self, origin, "from", set(echoes)).walk(value, ())

    def read_tables(self, sql: str) -> None:
        for table, columns in _CREATE_TABLE.findall(sql):
            if table in self.tables or len(self.tables) < limits.FACT_GROUPS:
                self.tables[table] = _COLUMN.findall(columns)

    def add(self, source: str, origin: str, keys: tuple[str, ...], value: Json) -> None:
        is_text = isinstance(value, str)
        if is_text and not 0 < len(value) <= limits.MINED_VALUE_CHARACTERS:
            return
        label = f"{source} {origin} {'.'.join(keys[-2:])} {is_text}"
        if label not in self.groups:
            if len(self.groups) >= limits.FACT_GROUPS:
                return
            context = mining.words(origin).union(*map(mining.words, keys[-2:-1]))
            self.groups[label] = Group(mining.words("".join(keys[-1:])), context, is_text)
        self.groups[label].values.add(value)

    def record_for(self, slot: Slot, rng: Random) -> Record | None:
        """One whose fields are much like the slot's own, from anywhere but the same call."""
        names = slot.fields.keys()
        options = [
            (pool, shared**2)
            for (origin, keys), pool in self.records.items()
            if (shared := len(keys & names)) >= min(2, len(names)) and (slot.name or origin != slot.tool.name)
        ]
        if not names or not options:
            return None
        return rng.choices([pool for pool, _ in options], [weight for _, weight in options])[0].pick(rng)

    def _keep_record(self, origin: str, fields: JsonObject) -> None:
        key = (origin, frozenset(fields))
        if fields and (key in self.records or len(self.records) < limits.FACT_GROUPS):
            self.records.setdefault(key, Pool(32)).add(Record(origin, fields))


class _FactReader:
    def __init__(self, facts: Facts, origin: str, source: str, echoes: set[str]) -> None:
        self._facts = facts
        self._origin = origin
        self._source = source
        self._echoes = echoes
        self._left = limits.MINED_VALUES

    def walk(self, value: Json, keys: tuple[str, ...]) -> None:
        if self._left <= 0:
            return
        if isinstance(value, dict):
            self._object(value, keys)
        elif isinstance(value, list | tuple):
            for child in value[: limits.MINED_VALUES]:
                self.walk(child, keys)
        elif isinstance(value, str):
            self._text(value, keys)
        elif _is_number(value):
            self._add(keys, value)

    def _object(self, value: JsonObject, keys: tuple[str, ...]) -> None:
        named = {key: child for key, child in value.items() if isinstance(key, str)}
        if keys and all(type(child) in (str, bool) or _is_number(child) for child in named.values()):
            self._facts._keep_record(self._origin, named)
        for key, child in named.items():
            if key.startswith("$") or (not keys and key in _ENVELOPE and self._source == "from"):
                if key not in ("type", "$blob"):
                    self.walk(child, keys)
                continue
            if self._source == "from":  # Keys are often data: sheets by name, sizes by path.
                self._add((*keys[-1:], "key"), key)
            self.walk(child, (*keys, key))

    def _text(self, text: str, keys: tuple[str, ...]) -> None:
        text = text[: limits.PROBE_CHARACTERS]
        if self._source == "from":
            self._facts.read_tables(text)
        if not keys and (literal := _python_literal(text)) is not None:
            self.walk(literal, ("row",))
            return
        self._add(keys, text)
        if self._source == "from" and (not keys or "\n" in text) and text not in self._echoes:
            for label, value in _LABELLED.findall(text)[:20]:
                self._add((*keys, label.split()[-1]), value.strip())
            for line in text.splitlines()[: limits.MINED_VALUES]:
                if len(attributes := dict(_ATTRIBUTE.findall(line))) > 1:
                    self._facts._keep_record(self._origin, attributes)
            for each in mining.quoted(text)[:20]:
                self._add((*keys, "quoted"), each)
            for word in WORD.findall(text)[:60]:
                self._add((*keys, "id" if looks_generated(word) else "word"), word)
                if word.isdecimal() and len(word) < 16:
                    self._add((*keys, "id"), int(word))

    def _add(self, keys: tuple[str, ...], value: Json) -> None:
        self._left -= 1
        if value not in self._echoes:
            self._facts.add(self._source, self._origin, keys, value)


def _is_number(value: Json) -> bool:
    """Whether it is one that can be sent back."""
    return type(value) in (int, float) and abs(value) <= limits.PROBE_INTEGER


def looks_generated(word: str) -> bool:
    """Whether it may be an id, a token or a hash."""
    return bool(re.search(r"\d|[a-z][A-Z].*[a-z][A-Z]|^[a-f]{6,}$", word))


def _python_literal(text: str) -> Json:
    """Many servers answer with `str(rows)`."""
    if not text.startswith(("[", "{")) or "\\u" in text.lower():
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
