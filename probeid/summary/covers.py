"""Says how far a tool's entries run it: to an answer, as far as its requests, or only into errors."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from probeid.bank.model import Recording, Step
from probeid.compare.effects import ambient_of, without
from probeid.compare.outcome import is_empty, label
from probeid.model.calls import Observation
from probeid.model.upstream import REPLY, Covers, Reply, Upstream
from probeid.model.values import JsonObject, stable_json
from probeid.upstream.requests import matched_parts

REQUESTS_ONLY_HINT = "give it real replies with --replies, or working calls with --examples"

_DISTINCTIVE = re.compile(r"(?<!\d)\d{6}")  # Made-up values hold such numbers, as do real ids and times.


def with_covers(recording: Recording) -> Recording:
    """With each probed tool's profile saying what its entries cover."""
    steps = defaultdict(list)
    for entry in recording.entries:
        for step in entry.steps:
            if step.call.tool in entry.tools:
                steps[step.call.tool].append(step)
    labelled = {
        tool: replace(recording.profiles[tool], covers=covers(own, recording.upstream))
        for tool, own in steps.items()
    }
    return replace(recording, profiles=recording.profiles | labelled)


def covers(steps: Sequence[Step], upstream: Upstream | None) -> Covers:
    """`steps` are the calls to one tool."""
    real = [step for step in steps if is_real(step)]
    if any(_is_answer(step, upstream or Upstream()) for step in real):
        return "answers"
    if any(requests_of(step.expected) for step in real) or any(map(own_requests, steps)):
        return "requests only"
    return "answers" if real else "errors only"


def is_real(step: Step) -> bool:
    """The stored label is not enough: a bank of the first release has it on any call that sent a request."""
    return step.label == "real" and label(step.expected) == "real"


def own_part(step: Step) -> Observation:
    """Without the background effects that landed on it, which show nothing of its tool."""
    return without(step.expected, ambient_of(step.masks))


def own_requests(step: Step) -> list[JsonObject]:
    return requests_of(own_part(step))


def answer_of(observation: Observation) -> Observation:
    """What a call gave and wrote, without the requests behind it."""
    return observation.without(("network",))


def requests_of(observation: Observation) -> list[JsonObject]:
    return [event for event in observation.network if event.get("kind") == "http"]


def reply_to(request: JsonObject, upstream: Upstream) -> Reply | None:
    """None if it got none of the stored replies."""
    at = request.get(REPLY)
    return upstream.replies[at] if isinstance(at, int) and 0 <= at < len(upstream.replies) else None


def _is_answer(step: Step, upstream: Upstream) -> bool:
    """A tool may well say "Done" to a reply that it could not use."""
    if is_empty(answer_of(step.expected)):
        return False
    requests = requests_of(step.expected)
    return all(_is_traced(request, upstream) for request in requests) or _shows_reply(step, upstream)


def _is_traced(request: JsonObject, upstream: Upstream) -> bool:
    routes = (
        route
        for route in upstream.routes
        if request.get(REPLY) in (*route.usual, *route.rare, *route.pages)
        and matched_parts(route.path, str(request.get("path"))) is not None
    )
    return next((route.traced for route in routes), False)


def _shows_reply(step: Step, upstream: Upstream) -> bool:
    replies = (reply_to(request, upstream) for request in requests_of(step.expected))
    given = {number for reply in replies if reply for number in _DISTINCTIVE.findall(reply.body)}
    given -= set(_DISTINCTIVE.findall(stable_json(step.call.arguments)))
    return not given.isdisjoint(_DISTINCTIVE.findall(stable_json(answer_of(step.expected).tree())))
