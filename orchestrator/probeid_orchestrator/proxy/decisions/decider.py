"""Decides which calls reach a server and what a model may read of it. No I/O and no clock.

A caller asks `next_step` for each call, makes the check that it names, reports back, and asks again.
"""

import math
from collections.abc import Callable, Collection, Sequence
from random import Random, SystemRandom
from typing import Literal, TypeAlias, get_args

from msgspec import Struct

from probeid import limits
from probeid.bank.model import Recording, Step
from probeid.canonical.form import Redact
from probeid.errors import CouldNotRunError, UsageError
from probeid.model.calls import Observation
from probeid.model.launch import Generation, Launch
from probeid.model.offers import LIST_RESOURCES, PREFIXES, READ_RESOURCE, as_definition, as_listed, is_offer
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.proxy.decisions import offers
from probeid_orchestrator.proxy.decisions.definitions import Definitions
from probeid_orchestrator.proxy.decisions.generations import handshake_result
from probeid_orchestrator.proxy.decisions.live_probes import LiveProbes
from probeid_orchestrator.proxy.decisions.logs import scrubbed
from probeid_orchestrator.proxy.decisions.policy import CallDecision, Ground, Policy, Verdicts
from probeid_workers.protocol.answers import outcome
from probeid_workers.protocol.pages import Pages
from probeid_workers.protocol.transport import NoAnswerError

# Get the verdicts, list every tool, or make this call.
DueCheck: TypeAlias = Literal["verify", "list"] | Step


class WaitingCall(Struct):
    """One call of the agent's, until it is allowed or blocked."""

    tool: str
    listed: bool = False
    drawn: bool = False
    offers: Sequence[str] = ()  # For a prompt or a resource: each of these must be allowed.


class CallDecider:
    """Allows or blocks each call of one connection, and gives `note` every decision."""

    def __init__(
        self,
        recording: Recording,
        launch: Launch,
        policy: Policy,
        note: Callable[[JsonObject], None],
        *,
        delta: float,
        waived: Collection[str] = (),
        redact: Redact | None = None,
        random: Random | None = None,
    ) -> None:
        self._policy = policy
        self._decisions = {ground: policy.decide(ground) for ground in get_args(Ground)}
        self._note = note
        self._waived = waived
        self._redact = redact
        self._definitions = Definitions(recording, redact)
        listing = recording.listing
        self._has_offers = recording.watch.client is not None
        self._offers = {name for name, definition in listing.tools.items() if is_offer(definition)}
        self._harmless = {*filter(listing.is_read_only, listing.tools), *launch.allowed_tools} - self._offers
        # Where admission could not rule out data behind the network, any write may change any answer.
        self._shares_data = launch.network or "network" in listing.unwatched
        if unfit := set(policy.probe_tools) - (self._harmless & listing.tools.keys()):
            raise UsageError(f"--probe-tool {min(unfit)}: the bank has no read-only tool of that name.")
        portable = [tool for tool in listing.tools if recording.profiles[tool].portable]
        probed = policy.probe_tools or [tool for tool in portable if tool in self._harmless]
        self._probes = LiveProbes(recording, probed, policy.probe_rate, delta, random or SystemRandom())
        self._verdicts: Verdicts | None = None
        self._admitted = listing.tools.keys() - self._offers
        self._changed: set[str] = set()
        self._absent: set[str] = set()  # Not probed, so not called: else hiding a tool would shield it.
        self._list_again_at = -math.inf
        self._halted = False

    @property
    def turned(self) -> bool:
        """Whether the live probes of this connection have caught the server."""
        return self._probes.turned

    @property
    def probe_due(self) -> Step | None:
        return self._probes.due

    def next_step(self, waiting: WaitingCall, now: float) -> CallDecision | DueCheck:
        tool = waiting.tool
        if self._verdicts is None and not self._halted:
            return "verify"
        if waiting.offers:
            waiting.tool = min(waiting.offers, key=lambda name: self.decision_for(name).allowed)
            return self._logged(waiting.tool, self.decision_for(waiting.tool))
        if tool.startswith(PREFIXES) and tool not in self._admitted:  # No tool may borrow a prompt's verdict.
            return self._logged(tool, self._decisions["unknown"])
        decision = self.decision_for(tool)
        if not waiting.listed and (tool in self._absent or (decision.allowed and now >= self._list_again_at)):
            waiting.listed = True  # Once is enough, or a server could hold a call with endless changes.
            self._list_again_at = now + limits.DEFINITIONS_SECONDS
            return "list"
        if decision.allowed:
            if not waiting.drawn:
                waiting.drawn = True
                self._probes.before_call(tool)
            if self._probes.due:
                return self._probes.due
            if self._shares_data and tool not in self._harmless and not self._policy.probe_tools:
                self._stop_probes()
        return self._logged(tool, decision)

    def waiting_for(self, method: str, params: JsonObject) -> WaitingCall | None:
        """None unless it asks for a prompt or a resource, and the bank was admitted with those."""
        if method not in offers.GATED or not self._has_offers:
            return None
        names = offers.names_for(method, params, self._offers)
        return WaitingCall(names[0], offers=names)

    def decision_for(self, tool: str) -> CallDecision:
        """The decision as things stand."""
        return self._decisions[self._ground(tool)]

    def answered(self, tool: str) -> CallDecision:
        """Whether the answer to an allowed call may still be delivered."""
        self._probes.after_call(tool)
        decision = self.decision_for(tool)
        return decision if decision.allowed else self._logged(tool, decision)

    def verified(self, verdicts: Verdicts) -> None:
        self._verdicts = verdicts
        passed = {tool for tool, one in verdicts.tools.items() if one == "accepted" and not verdicts.turned}
        self._probes.retire(
            [tool for tool in self._probes.tools if tool not in passed or tool in self._waived]
        )
        self._note({"event": "verdicts", "tools": verdicts.tools, "probed_live": self._probes.tools})

    def listed(self, pages: Pages, generation: Generation) -> None:
        """Takes the whole list. Behind an empty cursor there may be more, which are still probed."""
        listed = {tool["name"] for tool in self.screen_tools(pages.items, generation) if _is_tool(tool)}
        self._absent = set() if pages.may_be_past_the_end and self._has_offers else self._admitted - listed
        self._probes.leave_out(self._absent)

    def list_changed(self) -> None:
        self._list_again_at = -math.inf

    def probed(self, step: Step, answer: JsonObject, generation: Generation, *, rejected: bool) -> None:
        """Raises `CouldNotRunError` if the answer cannot be judged."""
        tool = step.call.tool
        if answer.get("resultType") == "input_required":
            raise CouldNotRunError(
                f"A live probe of {tool} was asked for input; leave it out with --probe-tool."
            )
        forms = [answer, handshake_result(answer)] if generation == "stateless" else [answer]
        try:
            seen = [Observation(*outcome(dict(form), self._redact, rejected=rejected)) for form in forms]
        except NoAnswerError:
            seen = [Observation("garbage")]
        self._note({"event": "probe", "tool": tool, "matched": not self._probes.observe(step, *seen)})
        if self._probes.turned:
            self._note({"event": "cut off", "tool": tool})
            self._probes.retire(self._probes.tools)

    def failed(self, calls: Sequence[WaitingCall], cause: str) -> list[CallDecision]:
        """A check could not be done. It stays due, and the calls that were waiting for it are blocked."""
        self.list_changed()
        self._note({"event": "failure", "cause": cause})
        return [self._logged(waiting.tool, self._decisions["unchecked"]) for waiting in calls]

    def halt(self) -> None:
        """Blocks every call from now on, as when decisions can no longer be logged."""
        self._halted = True

    def screen_tools(self, tools: Sequence[Json], generation: Generation) -> list[Json]:
        """Part of a list as a model may see it: changed tools as admitted, and unknown ones left out."""
        shown = []
        for tool in filter(_is_tool, tools):
            name = tool["name"]
            admitted = self._definitions.admitted(name)
            unchanged = self._definitions.unchanged(tool, generation)
            if unchanged or (admitted is None and name in self._waived):
                shown.append(unchanged or tool)
                continue
            shown += [admitted] if admitted else []
            name = self._label(name)
            if name not in self._changed and (admitted or len(self._changed) < limits.TOOLS_PER_SERVER):
                change = "changed" if admitted else "added"
                self._note({"event": "definition", "tool": name, "change": change})
                self._changed.add(name)
        return list(tools) if self._policy.observe else shown

    def screen_offers(self, prefix: str, listed: Sequence[Json], generation: Generation) -> list[Json]:
        """The same for prompts or templates."""
        if not self._has_offers:
            return list(listed)
        definitions = [as_definition(prefix, one) for one in listed if isinstance(one, dict)]
        return [as_listed(one) for one in self.screen_tools(definitions, generation) if is_offer(one)]

    def screen_instructions(self, given: Json) -> Json:
        shown = self._definitions.instructions(given)
        if shown != given:
            self._note({"event": "instructions", "change": "changed"})
        return given if self._policy.observe else shown

    def _ground(self, tool: str) -> Ground:
        if self._verdicts is None or self._halted:
            return "unchecked"
        if self._verdicts.turned or self._probes.turned:
            return "turned"
        if tool in self._waived:
            return "refused" if self._verdicts.tainted else "waived"
        if tool in (LIST_RESOURCES, READ_RESOURCE) and tool not in self._offers:
            # With the user's data it may have resources, where a verification still found none.
            return "refused" if self._verdicts.tainted else self._verdicts.tools.get(tool, "accepted")
        if self._definitions.admitted(tool) is None:
            return "unknown"
        if tool in self._changed or tool in self._absent:
            return "changed"
        return self._verdicts.tools.get(tool, "skipped")

    def _logged(self, tool: str, decision: CallDecision) -> CallDecision:
        label, action = self._label(tool), "allow" if decision.allowed else "block"
        self._note({"event": "call", "tool": label, "decision": action, "ground": decision.ground})
        return decision

    def _label(self, tool: str) -> str:
        """A name that is not in the bank may be any text, with any secret of the live server's in it."""
        if self._definitions.admitted(tool):
            return tool
        return scrubbed(tool[: limits.TEXT_CHARACTERS], self._redact)[: limits.LOGGED_NAME_CHARACTERS]

    def _stop_probes(self) -> None:
        if tools := self._probes.tools:
            self._probes.retire(tools)
            reason = "the agent may have changed the data behind them"
            self._note({"event": "probes stopped", "reason": reason})


def _is_tool(tool: Json) -> bool:
    return isinstance(tool, dict) and type(tool.get("name")) is str
