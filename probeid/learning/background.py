"""Requests that may land on any call cannot be held to one recording, so they are held to a shape."""

from collections.abc import Iterator, Sequence

from probeid.compare.answers import Comparison
from probeid.compare.effects import Ambient, endpoint, is_known
from probeid.learning.masks.learn import StepReplays, learn_masks
from probeid.learning.masks.present import Present
from probeid.model.calls import SIDE_EFFECTS, Observation
from probeid.model.masks import Mask
from probeid.model.values import JsonObject

_FEWEST_SIGHTINGS = 16
_MOST_SIGHTINGS = 256


def background_masks(ambient: Ambient, seen: Sequence[Observation], present: Present) -> tuple[Mask, ...]:
    """The masks that every step of the server shares. `seen` is all that admission observed."""
    anytime = [
        Mask((channel,), "ambient", "background", values=tuple(sorted(patterns)))
        for channel, patterns in sorted(ambient.items())
        if patterns
    ]
    return (*anytime, *_request_shapes(ambient, seen, present))


def sightings(ambient: Ambient, seen: Sequence[Observation]) -> Observation:
    """The names of the background effects, which a server may also show outside any call."""
    files, network, decoys = (ambient.get(channel, ()) for channel in SIDE_EFFECTS)
    events = {endpoint(event): event for one in seen for event in one.network}
    return Observation(
        "ok",
        files={path: "" for one in seen for path in one.files if is_known(path, files)},
        network=[event for name, event in events.items() if is_known(name, network)],
        decoys=sorted(decoys),
    )


def _request_shapes(ambient: Ambient, seen: Sequence[Observation], present: Present) -> Iterator[Mask]:
    requests = [event for one in seen for event in one.network if event.get("kind") == "http"]
    for pattern in sorted(ambient.get("network", ())):
        events = [event for event in requests if is_known(endpoint(event), (pattern,))]
        events = events[:: len(events) // _MOST_SIGHTINGS + 1]
        # A shape that half of the sightings teach must hold for the rest, or there is none to rely on.
        if len(events) >= _FEWEST_SIGHTINGS and _holds(_shape(pattern, events[::2], present), events):
            shape = _shape(pattern, events, present)
            if _holds(shape, events):
                yield shape


def _shape(pattern: str, events: Sequence[JsonObject], present: Present) -> Mask:
    model, *others = (Observation("ok", network=[event]) for event in events)
    (masks,) = learn_masks([StepReplays({}, model, others)], present)
    return Mask(("network", pattern), "request", "background", values=(events[0],), masks=masks)


def _holds(shape: Mask, events: Sequence[JsonObject]) -> bool:
    comparison = Comparison(shape.masks)
    return all(comparison.matches(("network", 0), shape.values[0], event) for event in events)
