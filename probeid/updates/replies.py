"""Stored replies, edited to hold what changed code looks for in them."""

import json
from contextlib import suppress

from msgspec.structs import replace

from probeid.model.comparison import Surroundings
from probeid.model.upstream import Reply, Upstream
from probeid.model.values import Json, JsonObject


def edited(upstream: Upstream | None, surroundings: Surroundings) -> Upstream | None:
    if upstream is None or not (surroundings.reply_fields or surroundings.reply_status):
        return upstream
    return replace(upstream, replies=tuple(_edited(reply, surroundings) for reply in upstream.replies))


def _edited(reply: Reply, surroundings: Surroundings) -> Reply:
    with suppress(ValueError, RecursionError):
        if surroundings.reply_fields:
            reply = replace(reply, body=json.dumps(_with(json.loads(reply.body), surroundings.reply_fields)))
    return replace(reply, status=surroundings.reply_status or reply.status)


def _with(value: Json, fields: JsonObject) -> Json:
    """Every object gets the fields, since it is not known which one is read. What holds others is kept."""
    if isinstance(value, list):
        return [_with(item, fields) for item in value]
    if not isinstance(value, dict):
        return value
    own = {key: _with(child, fields) for key, child in value.items()}
    return own | {key: new for key, new in fields.items() if not isinstance(own.get(key), dict | list)}
