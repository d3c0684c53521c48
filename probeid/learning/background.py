"""Learns which side effects belong to no one call. Such requests are held to a shape, not to a recording."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeAlias

from probeid.canonical.form import BLOB
from probeid.compare import effects
from probeid.compare.answers import Comparison
from probeid.compare.effects import Ambient, endpoint, is_known, names_in, pattern_of
from probeid.compare.outcome import label
from probeid.compare.shapes import outline
from probeid.learning.masks.learn import StepReplays, learn_masks
from probeid.learning.masks.present import Present
from probeid.model.calls import SIDE_EFFECTS, Observation
from probeid.model.masks import Mask
from probeid.model.values import JsonObject, stable_json

_Effect: TypeAlias = tuple[str, str]  # A channel, and a name in it.
_TIED_PER_LOOSE = 4
_FEWEST_REQUESTS = 16
_MOST_REQUESTS = 256


def background_masks(ambient: Ambient, seen: Sequence[Observation], present: Present) -> tuple[Mask, ...]:
    """The masks that every step of the server shares. `seen` is all that admission observed."""
    anytime = [
        Mask((channel,), "ambient", "background", values=tuple(sorted(patterns)))
        for channel, patterns in sorted(ambient.items())
        if patterns
    ]
    return (*anytime, *_request_shapes(ambient, seen, present))


def background_effects(ambient: Ambient, seen: Sequence[Observation]) -> Observation:
    """The names of the background effects, which a server may also show outside any call."""
    files, network, decoys, programs = (ambient.get(channel, ()) for channel in SIDE_EFFECTS)
    events = {endpoint(event): event for one in seen for event in one.network}
    return Observation(
        "ok",
        files={path: "" for one in seen for path in one.files if is_known(path, files)},
        network=[event for name, event in events.items() if is_known(name, network)],
        decoys=sorted(decoys),
        programs=sorted(programs),
    )


def _request_shapes(ambient: Ambient, seen: Sequence[Observation], present: Present) -> Iterator[Mask]:
    requests = [event for one in seen for event in one.network if event.get("kind") == "http"]
    for pattern in sorted(ambient.get("network", ())):
        events = [event for event in requests if is_known(endpoint(event), (pattern,))]
        sample = events[:: len(events) // _MOST_REQUESTS + 1]
        # A shape that half of the requests teach must hold for the rest, or there is none to rely on.
        if len(events) >= _FEWEST_REQUESTS and _holds(_shape(pattern, sample[::2], present), sample):
            shape = _shape(pattern, sample, present)
            if _holds(shape, events):
                yield shape


def _shape(pattern: str, events: Sequence[JsonObject], present: Present) -> Mask:
    model, *others = (Observation("ok", network=[event]) for event in events)
    (masks,) = learn_masks([StepReplays({}, model, others)], present)
    return Mask(("network", pattern), "request", "background", values=(events[0],), masks=masks)


def _holds(shape: Mask, events: Sequence[JsonObject]) -> bool:
    comparison = Comparison(shape.masks)
    return all(comparison.matches(("network", 0), shape.values[0], event) for event in events)


def learn_ambient(
    replays: Iterable[Sequence[Observation]], idle: Iterable[Observation], late: Collection[str] = ()
) -> Ambient:
    """`replays` holds the observations of each step, and `idle` what was seen outside any call.

    `late` has the endpoints that the server contacts after it has answered.
    """
    groups = list(_by_answer(replays))
    intermittent: set[_Effect] = set()
    loose: Counter[_Effect] = Counter()
    tied: Counter[_Effect] = Counter()
    for group in groups:
        garbled = {("files", path) for path in _garbled(group)}
        for channel in SIDE_EFFECTS:
            names = [names_in(seen, channel) for seen in group]
            found = {(channel, name) for name in _intermittent(names)}
            intermittent |= found
            loose.update(found)
            tied.update({(channel, name) for name in set(names[0]).intersection(*names)} - garbled)
        loose.update(garbled)
    for seen in idle:  # What a server does unasked, it may do a moment later, in the middle of a call.
        intermittent |= {
            (channel, name)
            for channel in SIDE_EFFECTS
            if channel != "files"
            for name in names_in(seen, channel)
        }
    # An effect that mostly comes with its call stays compared there. Its lapses count in the tool's own rate.
    ambient = {effect for effect in intermittent if tied[effect] <= _TIED_PER_LOOSE * loose[effect]}
    ambient |= {("network", name) for name in late} | {("files", path) for path in _late_logs(groups)}
    learned = {}
    for channel in SIDE_EFFECTS:
        patterns = effects.patterns_of([name for kind, name in ambient if kind == channel], channel)
        # The pattern of a temporary name must not swallow the file that the call is there to write.
        own = (name for kind, name in tied.keys() - ambient if kind == channel and is_known(name, patterns))
        learned[channel] = patterns | {
            effects.EXCEPT + name for name in own if pattern_of(name) not in patterns
        }
    return learned


def _by_answer(replays: Iterable[Sequence[Observation]]) -> Iterator[list[Observation]]:
    """Observations of one step that answered alike. An effect that goes with another answer is its doing."""
    for observations in replays:
        if any(seen.has_side_effects for seen in observations):
            alike = defaultdict(list)
            for seen in observations:
                alike[outline(stable_json([seen.status, seen.output]))].append(effects.essential(seen))
            yield from (group for group in alike.values() if len(group) > 1)


def _garbled(group: Sequence[Observation]) -> Iterator[str]:
    """Binary files whose bytes vary, so that nothing of them could be compared anyway."""
    for path, content in group[0].files.items():
        is_binary = isinstance(content, dict) and BLOB in content
        if is_binary and any(seen.files.get(path, content) != content for seen in group):
            yield path


def _late_logs(groups: Sequence[Sequence[Observation]]) -> set[str]:
    """Files that even failed calls write, and whose last lines sometimes come only after the answer."""
    on_failure, uneven = set[str](), set[str]()
    for group in groups:
        lines = list(map(_lines_by_pattern, group))
        uneven |= {name for name in lines[0] if len({one[name] for one in lines if name in one}) > 1}
        if lines[0] and label(group[0]) != "real":
            on_failure |= lines[0].keys()
    paths = {path for group in groups for seen in group for path in seen.files}
    return {path for path in paths if pattern_of(path) in on_failure & uneven}


def _lines_by_pattern(seen: Observation) -> Counter[str]:
    lines: Counter[str] = Counter()
    for path, content in seen.files.items():
        lines[pattern_of(path)] += content.count("\n") if isinstance(content, str) else 1
    return lines


def _intermittent(names: Sequence[Sequence[str]]) -> set[str]:
    """Names that come and go. One that is only ever replaced by another like it is a varying name."""
    sets = [set(seen) for seen in names]
    unsteady = set.union(*sets) - set.intersection(*sets)
    families = [Counter(_family(name) for name in seen & unsteady) for seen in sets]
    return {name for name in unsteady if len({seen[_family(name)] for seen in families}) > 1}


def _family(name: str) -> tuple[str, int]:
    return "/".join(name.split("/", 2)[: 2 if name.startswith("/") else 1]), name.count("/")
