"""Calls in flight together: which tools allow them, and how they are sent. Some servers mix them up.

What may be concluded from their answers is in `probeid.verification.flights`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from random import Random

from probeid import limits
from probeid.bank.model import Entry, Step, ToolProfile
from probeid.errors import CouldNotRunError
from probeid.model.calls import Call, Observation, Status
from probeid.model.launch import Target
from probeid.model.values import JsonObject
from probeid_workers.messages import Answered, Batch, Message
from probeid_workers.protocol.answers import outcome
from probeid_workers.protocol.session import Session, answer_in
from probeid_workers.server import ObservedServer


class FlightSender:
    """Sends neighbouring probes of a batch together, until a flight is not answered in full."""

    def __init__(self, batch: Batch, server: ObservedServer, emit: Callable[[Message], None]) -> None:
        self._batch = batch
        self._server = server
        self._emit = emit
        self._one_at_a_time = False

    def ask(self, ahead: range, cancelled: Collection[str]) -> int:
        """How many of the probes at those indexes were answered: none, unless the first few go together."""
        if self._one_at_a_time or not self._batch.probes[ahead[0]].in_flight:
            return 0
        following = (self._batch.probes[index] for index in ahead[: limits.CALLS_IN_FLIGHT])
        probes = list(takewhile(lambda probe: probe.in_flight and not probe.is_decided(cancelled), following))
        if len(probes) < 2:
            return 0
        timeout = max(probe.timeout for probe in probes)
        observations = _run_together(self._server, [probe.calls[0] for probe in probes], timeout)
        self._one_at_a_time = len(observations) < len(probes)
        calls_before = max(self._server.calls_served - len(probes), 0)
        for at, seen in enumerate(observations):
            self._emit(Answered(self._batch.id, ahead[at], (seen,), calls_before + at, in_flight=True))
        return len(observations)


def concurrent_tools(
    target: Target,
    fixture: bytes,
    secrets: Mapping[str, str],
    entries: Collection[Entry],
    profiles: Mapping[str, ToolProfile],
    random: Random,
) -> set[str]:
    """All that would gain by it, or none: a wrong answer does not tell whose call disturbed it."""
    steps = [entry.steps[0] for entry in entries if entry.is_lone_call]
    tools = {
        tool
        for tool, count in Counter(step.call.tool for step in steps).items()
        if count > limits.CALLS_BEFORE_FLIGHT
        and profiles[tool].portable
        and profiles[tool].seconds <= limits.IN_FLIGHT_CALL_SECONDS
    }
    if not tools or not target.isolated:
        return set()
    steps = [step for step in steps if step.call.tool in tools]
    random.shuffle(steps)
    timeout = min(profiles[tool].timeout for tool in tools)
    with suppress(CouldNotRunError), ObservedServer(target, fixture, secrets) as server:
        server.start()
        starts = range(0, len(steps), limits.CALLS_IN_FLIGHT)
        if all(_answers_alike(server, steps[at : at + limits.CALLS_IN_FLIGHT], timeout) for at in starts):
            return tools
    return set()


def _answers_alike(server: ObservedServer, steps: Sequence[Step], timeout: float) -> bool:
    from probeid.compare.answers import differs  # Would delay the start of every verification.

    observed = _run_together(server, [step.call for step in steps], timeout)
    return len(observed) == len(steps) and not any(
        differs(step.expected, step.masks, seen) for step, seen in zip(steps, observed, strict=True)
    )


def _run_together(server: ObservedServer, calls: Sequence[Call], timeout: float) -> list[Observation]:
    """A side effect, a failure or a request to the client cannot be traced to its call.

    It is charged to the first, and the others get no observation: they are to be asked again, one at a time.
    """
    others: list[Observation] = []

    def send(session: Session) -> tuple[Status, JsonObject]:
        outcomes, received = {}, 0
        sent = [Call(call.tool, server.as_sent(call.arguments)) for call in calls]
        for place, reply in session.call_together(sent, timeout):
            answer, rejected = answer_in(reply)
            received += session.transport.received_bytes  # One read may bring several answers.
            large = received > limits.TEXT_CHARACTERS
            outcomes[place] = outcome(answer, server.neutral, rejected=rejected, may_be_large=large)
        status, output = outcomes[0]
        if session.requests:
            return status, output | outcome({}, server.neutral, rejected=False, requests=session.requests)[1]
        others.extend(Observation(*outcomes[place]) for place in range(1, len(calls)))
        return status, output

    server.run((), "files", timeout)
    seen = server.exchange(send, len(calls))
    return [seen] if seen.has_side_effects else [seen, *others]
