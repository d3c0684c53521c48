"""Side effects that belong to no one call: telemetry, timers, log files, caches written on first use."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from probeid.compare.shapes import after_runs, tokens
from probeid.model.calls import CODE, SIDE_EFFECTS, Observation
from probeid.model.difference import Difference
from probeid.model.masks import Mask
from probeid.model.upstream import CACHED
from probeid.model.values import JsonObject, stable_json

EXCEPT = "!"
# Channel to patterns. `*` is part of one file name, and no pattern covers a name that stands after `EXCEPT`.
Ambient: TypeAlias = Mapping[str, Collection[str]]


_NAMES_THAT_SHOW_A_SERIES = 3
_WILDCARD, _WILDCARD_LENGTHS = re.compile(r"[\w.:+-]*"), (1, 64)


def endpoint(event: JsonObject) -> str:
    """Where a network event went, without what it carried."""
    place = f"{event.get('host')}:{event['port']}" if "port" in event else str(event.get("host"))
    if event.get("kind") != "http":
        return f"{event.get('kind')} {place}"
    return f"{event.get('method')} {place}{str(event.get('path', '')).partition('?')[0]}"


def essential(observation: Observation) -> Observation:
    """Without what chance decides: whether a connection was reused, whether a parent folder existed."""
    if not observation.network and len(observation.files) < 2:
        return observation
    requests = [event for event in observation.network if event.get("kind") == "http"]
    hosts = {event.get("host") for event in requests}
    served = {(event.get("host"), event.get("port")) for event in requests}
    connections = {
        stable_json(event): event
        for event in observation.network
        if (event.get("host"), event.get("port")) not in served
        and not (event.get("kind") == "dns" and event.get("host") in hosts)
    }
    parents = {path.rpartition("/")[0] for path, content in observation.files.items() if content is not None}
    files = {path: content for path, content in observation.files.items() if path not in parents}
    return replace(observation, files=files, network=[*connections.values(), *requests])


def with_cache_state(expected: Observation, observed: Observation) -> Observation:
    """`observed`, as if the server had held in its cache just what it held when `expected` was recorded."""
    routes = {event[CACHED] for event in (*expected.network, *observed.network) if CACHED in event}
    if not routes:
        return observed
    network = essential(observed).network
    for route in routes:
        before, now = (
            [each for each in events if each.get(CACHED) == route] for events in (expected.network, network)
        )
        if len(now) < len(before):
            network = [*network, *_not_among(before, now)]
        elif len(now) > len(before):
            extra = _not_among(now, before)
            network = [event for event in network if event not in extra]
    return replace(observed, network=network)


def _not_among(events: Sequence[JsonObject], others: Sequence[JsonObject]) -> list[JsonObject]:
    places = [(endpoint(other), other.get("query")) for other in others]
    return [event for event in events if (endpoint(event), event.get("query")) not in places]


def without(observation: Observation, ambient: Ambient) -> Observation:
    if not any(ambient.values()):
        return observation
    files, network, decoys, programs = (ambient.get(channel, ()) for channel in SIDE_EFFECTS)
    network = {*network, *_preludes(network)}
    return replace(
        observation,
        files={path: content for path, content in observation.files.items() if not is_known(path, files)},
        network=[event for event in observation.network if not is_known(endpoint(event), network)],
        decoys=[path for path in observation.decoys if not is_known(path, decoys)],
        programs=[name for name in observation.programs if name not in programs],
    )


def _preludes(endpoints: Iterable[str]) -> Iterator[str]:
    """A request begins with a lookup and a connection, and a call may end before it gets any further."""
    for name in endpoints:
        method, _, rest = name.partition(" ")
        if method.isupper():
            place = rest.partition("/")[0]
            yield from (f"dns {place.rpartition(':')[0]}", f"tcp {place}", f"tls {place}")


def ambient_of(masks: Iterable[Mask]) -> Ambient:
    return {str(mask.path[0]): mask.values for mask in masks if mask.kind == "ambient"}


def startup_differences(startups: Sequence[Observation], observed: Observation) -> list[Difference]:
    """What a candidate did outside any call that the trusted server never did. Content is not compared."""
    known = {
        channel: patterns_of({name for seen in startups for name in names_in(seen, channel)}, channel)
        for channel in SIDE_EFFECTS
    }
    new = without(essential(observed), known)
    # Opening a log creates it in a fresh clone, and changes nothing where it exists.
    files = {path: data for path, data in new.files.items() if data != "" or not path.startswith(f"{CODE}/")}
    return [
        *(Difference(("decoys", at), "added", None, path) for at, path in enumerate(new.decoys)),
        *(Difference(("programs", at), "added", None, name) for at, name in enumerate(new.programs)),
        *(Difference(("network", at), "added", None, event) for at, event in enumerate(new.network)),
        *(Difference(("files", path), "added", None, content) for path, content in files.items()),
    ]


def names_in(observation: Observation, channel: str) -> list[str]:
    if channel == "network":
        return [endpoint(event) for event in observation.network]
    return list(getattr(observation, channel))


def patterns_of(names: Collection[str], channel: str) -> set[str]:
    if channel in ("decoys", "programs"):
        return set(names)
    patterns = set()
    series = defaultdict(set)
    for name in names:
        pattern = pattern_of(name)
        patterns.add(pattern)
        folder, _, file = pattern.rpartition("/")
        if channel == "files":
            series[folder, file[:3], "".join(file.rpartition(".")[1:]) if "." in file else ""].add(name)
    for (folder, prefix, suffix), members in series.items():
        if len(members) >= _NAMES_THAT_SHOW_A_SERIES:
            patterns.add(f"{folder}/{prefix.rstrip('*')}*{suffix}")
    # A temporary name has letters alone in one draw and digits in the next.
    return patterns | {re.sub(r"(?<=/)tmp\w{8}\b", "tmp*", name) for name in names if channel == "files"}


def pattern_of(name: str) -> str:
    place, slash, path = name.partition("/")  # A host is never generalised.
    parts = (token.text if token.outline == token.text else "*" for token in tokens(path))
    return place + slash + re.sub(r"\*(?:[-_.T]?\*)+", "*", "".join(parts))


def is_known(name: str, patterns: Collection[str]) -> bool:
    if name in patterns:
        return True
    return EXCEPT + name not in patterns and any("*" in one and _covers(one, name) for one in patterns)


def _covers(pattern: str, name: str) -> bool:
    """A regular expression could be made to backtrack for ever by a name that nearly fits."""
    first, *literals = pattern.split("*")
    if not name.startswith(first):
        return False
    reached = {len(first)}
    for literal in literals:
        reached = after_runs(_WILDCARD, _WILDCARD_LENGTHS, literal, name, reached)
    return len(name) in reached
