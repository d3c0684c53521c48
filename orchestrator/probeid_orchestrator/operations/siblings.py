"""Candidates that are other tools of a server, each asked the questions of the admitted tool."""

import re
from collections.abc import Iterator, Sequence
from uuid import uuid4

from msgspec.structs import replace

from probeid.model.calls import Observation
from probeid.model.listing import Listing
from probeid.model.offers import is_offer
from probeid.model.values import leaves, with_value
from probeid.verification.plan import Plan
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.check import CheckOptions, Subject, target_for
from probeid_orchestrator.engine.executors.interface import Executor
from probeid_orchestrator.store import StoredBank
from probeid_workers.messages import Answered, Batch, Finished, Listed, Message, Probe


def list_siblings(
    subject: Subject, stored: StoredBank, options: CheckOptions, executor: Executor
) -> list[str]:
    """The server's tools that may be called."""
    target = target_for(subject, stored, options)
    executor.submit(Batch(uuid4().hex, target, ()), stored.bank.fixture, subject.secrets)
    tools: list[str] = []
    while not isinstance(message := executor.receive(), Finished):
        if isinstance(message, Listed):
            tools = [name for name, one in message.listing.tools.items() if not is_offer(one)]
    if error := message.error():
        raise error
    harmless = stored.bank.recording.listing.harmless(target)
    return [tool for tool in tools if harmless is None or tool in harmless]


class Sibling(Candidate):
    """Any tool as a candidate for the admitted one. With another name, only its behaviour is judged."""

    def __init__(
        self, subject: Subject, stored: StoredBank, order: Sequence[int], options: CheckOptions, tool: str
    ) -> None:
        super().__init__(subject, stored, order, options)
        self.name = f"{subject.name}/{tool}"
        self._tool = tool
        self._admitted = options.tools[0]
        self._own_name = re.compile(rf"\b{re.escape(tool)}\b")
        self._description = ""

    def description(self) -> str:
        return f"{self._tool} {self._description}"

    def receive(self, message: Message) -> None:
        if isinstance(message, Listed):
            message = replace(message, listing=self._as_admitted(message.listing))
        elif isinstance(message, Answered):
            steps = self.trial.recording.entries[self.plans[message.batch].entries[message.probe]].steps
            renamed = (
                self._renamed(seen) if step.call.tool == self._admitted and step.label != "real" else seen
                for step, seen in zip(steps, message.observations, strict=False)
            )
            message = replace(message, observations=tuple(renamed))
        super().receive(message)

    def _probes(self, plan: Plan) -> Iterator[Probe]:
        for probe in super()._probes(plan):
            calls = (
                replace(one, tool=self._tool) if one.tool == self._admitted else one for one in probe.calls
            )
            yield replace(probe, calls=tuple(calls))

    def _as_admitted(self, listing: Listing) -> Listing:
        self._description = str(listing.tools.get(self._tool, {}).get("description", ""))
        if self._tool == self._admitted:
            return listing
        definition = self.trial.recording.listing.tools[self._admitted]
        superseded = {name: tool for name, tool in listing.superseded.items() if name != self._admitted}
        return replace(listing, tools=listing.tools | {self._admitted: definition}, superseded=superseded)

    def _renamed(self, observation: Observation) -> Observation:
        """An error message often names the tool that was called."""
        output = observation.output
        for path, leaf in leaves(output):
            if isinstance(leaf, str):
                output = with_value(output, path, self._own_name.sub(lambda _: self._admitted, leaf))
        return replace(observation, output=output)
