"""Values that are never sent, wherever they came from. A bank may later be used outside a sandbox."""

import re

from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.knowledge.reserved import is_safe_destination, names_a_host
from probeid.model.values import Json, leaves

NO_ROWS = "WHERE 1 = 0"

_DELETES_NOTHING = re.compile(rf"DELETE FROM \w+ {NO_ROWS}")
_DESTINATIONS = mining.words("host hostname domain ip url uri endpoint website href")
_WRITING = re.compile(
    r"\b(?:(?:insert|replace|merge)\s+into|update\s+\S+\s+set|delete\s+from)\b"
    r"|\b(?:drop|alter|create|truncate)\s+table\b"
    # A server's list of forbidden commands is among the literals that probes are made from.
    r"|(?:^|[;|&\n])[^\S\n]*"
    r"(?:(?:delete|drop|alter|create|truncate|grant|revoke|kill|del|rm|mv|dd|chmod|sudo)\s"
    r"|(?:flushall|flushdb|shutdown|reboot|vacuum|mkfs)\b)",
    re.IGNORECASE,
)


def is_safe(ctx: ValueContext, value: Json) -> bool:
    for path, text in leaves(value, (ctx.slot.name,)):
        if not isinstance(text, str):
            continue
        if names_a_host(text) or ctx.server.is_foreign(text):
            return False
        name = next(key for key in reversed(path) if isinstance(key, str))
        if _is_destination(name) and not is_safe_destination(text):
            return False
        # Such a tool may be probed on live data, and its claim may rest on nothing that is enforced.
        if ctx.slot.tool.is_read_only and is_write(text):
            return False
    return True


def is_write(text: str) -> bool:
    return bool(_WRITING.search(text)) and not _DELETES_NOTHING.fullmatch(text)


def _is_destination(name: str) -> bool:
    words = mining.words(name)
    return not words.isdisjoint(_DESTINATIONS) and words.isdisjoint({"id", "type", "path"})
