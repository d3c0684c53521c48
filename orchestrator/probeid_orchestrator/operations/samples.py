"""Some entries of one tool, for a person to see what was admitted. All text here is printable."""

from collections import Counter

from msgspec import Struct

from probeid.bank.model import Bank, Entry, Label, Step
from probeid.compare.outcome import answer_kind
from probeid.errors import UsageError
from probeid.model.upstream import REPLY, UNMATCHED, Upstream
from probeid.model.values import JsonObject, stable_json
from probeid.summary.covers import answer_of, is_real, reply_to, requests_of
from probeid_orchestrator.reports import summary
from probeid_orchestrator.reports.findings import answer_text, call_text
from probeid_orchestrator.reports.text import shorten

WARNING = "These are probes: a server that learns them can pass by answering just those. Keep them private."

_WIDTH = 400  # Characters of one call, request, reply or answer.
_REQUESTS_SHOWN = 10  # For one call.


class SampleRequest(Struct, frozen=True):
    """A request that a call sent, and the reply that it got."""

    request: str
    status: int | None  # None if the bank stores no reply for it, and `reply` says why.
    reply: str


class SampleCall(Struct, frozen=True):
    """One call of an entry."""

    call: str
    label: Label
    requests: tuple[SampleRequest, ...]
    more_requests: int
    answer: str


class Sample(Struct, frozen=True):
    """One entry, under the number that `probeid replay` takes."""

    entry: int
    calls: tuple[SampleCall, ...]


class Samples(Struct, frozen=True, kw_only=True):
    """What `probeid show --samples` prints."""

    schema: str = "probeid.samples/1"
    name: str
    tool: str
    warning: str = WARNING
    entries: int  # All that the tool has.
    samples: tuple[Sample, ...]


def samples(bank: Bank, tool: str, most: int) -> Samples:
    recording = bank.recording
    if tool not in recording.listing.tools:
        known = summary.sentence(", ".join(recording.listing.tools))
        raise UsageError(f"{bank.name} has no tool named {tool!r}. It has {known}.")
    own = {at: entry for at, entry in enumerate(recording.entries) if tool in entry.tools}
    upstream = recording.upstream or Upstream()
    chosen = (
        Sample(at, tuple(_call(step, upstream) for step in own[at].steps)) for at in _ranked(tool, own)[:most]
    )
    return Samples(name=bank.name, tool=summary.name(tool), entries=len(own), samples=tuple(chosen))


def _ranked(tool: str, entries: dict[int, Entry]) -> list[int]:
    """Real answers first. No answer, and then no kind of answer, comes twice before another comes once."""
    answers: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    ranks = {}
    for at, entry in entries.items():
        step = entry.steps[entry.last_call_of(tool)]
        answer = stable_json(answer_of(step.expected).tree())
        kind = answer_kind(step.expected, step.call.arguments, ())
        ranks[at] = (not is_real(step), answers[answer], kinds[kind])
        answers[answer] += 1
        kinds[kind] += 1
    return sorted(ranks, key=ranks.__getitem__)


def _call(step: Step, upstream: Upstream) -> SampleCall:
    sent = requests_of(step.expected)
    return SampleCall(
        call=call_text(step.call, _WIDTH),
        label="error" if step.label == "real" and not is_real(step) else step.label,
        requests=tuple(_request(event, upstream) for event in sent[:_REQUESTS_SHOWN]),
        more_requests=len(sent[_REQUESTS_SHOWN:]),
        answer=shorten(answer_text(answer_of(step.expected).tree()), _WIDTH),
    )


def _request(event: JsonObject, upstream: Upstream) -> SampleRequest:
    carried = (f" {part}={stable_json(event[part])}" for part in ("query", "body") if part in event)
    text = shorten(f"{event.get('method')} {event.get('host')}{event.get('path')}{''.join(carried)}", _WIDTH)
    if reply := reply_to(event, upstream):
        return SampleRequest(text, reply.status, shorten(reply.body, _WIDTH))
    return SampleRequest(text, None, UNMATCHED if event.get(REPLY) == UNMATCHED else "no reply is stored")
