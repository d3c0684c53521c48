"""Which workers are alive. Each keeps a short-lived key, so finding out takes no broadcast and no wait."""

from collections import Counter
from contextlib import suppress
from typing import cast

import redis
from msgspec import Struct

from probeid import limits
from probeid.bank import codec
from probeid_workers.fleet import wire

_LIFE_MILLISECONDS = int(limits.LEASE_SECONDS * 1000)
# Kombu gives its routing tables no expiry. While any worker lives, it renews theirs.
_EXCHANGES = (wire.BATCHES, wire.ADMISSIONS, "celery.pidbox", "reply.celery.pidbox", "celeryev")
_ROUTING_KEYS = (
    "_kombu.binding_deadlines",
    *(f"_kombu.{table}.{name}" for table in ("binding", "binding_permanent") for name in _EXCHANGES),
)


class Presence(Struct, frozen=True):
    """What a running worker announces about itself."""

    name: str
    queues: tuple[str, ...]
    concurrency: int


def announce(client: redis.Redis, presence: Presence) -> None:
    pipeline = client.pipeline()
    pipeline.set(wire.key("worker", presence.name), codec.encode(presence), px=_LIFE_MILLISECONDS)
    pipeline.sadd(wire.WORKERS_KEY, presence.name)
    for key in (wire.WORKERS_KEY, *(wire.CELERY_PREFIX + key for key in _ROUTING_KEYS)):
        pipeline.expire(key, limits.BROKER_KEY_SECONDS)
    pipeline.execute()


def withdraw(client: redis.Redis, presence: Presence) -> None:
    client.delete(wire.key("worker", presence.name))
    client.srem(wire.WORKERS_KEY, presence.name)


def slots(client: redis.Redis) -> Counter[str]:
    """How many processes serve each queue."""
    names = list(cast(set[bytes], client.smembers(wire.WORKERS_KEY)))
    keys = [wire.key("worker", name.decode(errors="replace")) for name in names]
    values = cast(list[bytes | None], client.mget(keys)) if keys else []
    if gone := [name for name, value in zip(names, values, strict=True) if value is None]:
        client.srem(wire.WORKERS_KEY, *gone)
    counts: Counter[str] = Counter()
    for value in filter(None, values):
        with suppress(ValueError):
            presence = codec.decode(value, Presence)
            counts.update(dict.fromkeys(presence.queues, presence.concurrency))
    return counts
