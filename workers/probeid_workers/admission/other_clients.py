"""Asks some of a bank's entries again as other clients, so that drift cannot be kept for those."""

from collections.abc import Collection, Iterator, Sequence
from random import Random

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Entry, ToolProfile
from probeid.compare.mismatch import comparable, first_mismatch
from probeid.compare.outcome import label
from probeid.errors import CouldNotRunError
from probeid.model.calls import NO_ANSWER, Observation
from probeid.model.launch import Client
from probeid.model.listing import Listing
from probeid_workers.admission.pool import ServerPool
from probeid_workers.server import ObservedServer

# Beside the bank's own, which offers input and tries the handshake first.
_NAMES = ("claude-code", "claude-ai")
_LATER_SECONDS = 400.3 * 86_400  # Another year, month, weekday and hour.


class OtherClients:
    """The entries for other clients, with the tools that a client with no input to give sees differently."""

    def __init__(self, pool: ServerPool, listing: Listing, profiles: dict[str, ToolProfile]) -> None:
        self.entries: list[Entry] = []
        self.client_bound: set[str] = set()
        self.notes: list[str] = []
        self._pool, self._listing, self._profiles = pool, listing, profiles

    def record(self, entries: Collection[Entry], random: Random) -> None:
        own = self._pool.target.watch.client
        if own is None or not entries:
            return
        if self._pool.is_over_budget:
            self.notes.append("No time was left to try other clients. Raise --budget.")
            return
        sample = list(map(_without_request_shapes, _sample(entries, self._profiles, random)))
        plain = replace(own, name=_NAMES[0], offers_input=False)
        # Some servers end on a request for discovery, or ignore it.
        if not any(self._try(client, sample) for client in (replace(plain, discovers=True), plain)):
            self.notes.append("It did not start for a client that offers no input, so no other is tried.")

    def _try(self, client: Client, sample: Sequence[Entry]) -> bool:
        """A server of both generations is asked in each. Returns whether it started."""
        try:
            with self._pool.as_client(client) as (server, listing):
                if listing.generation == self._listing.generation:
                    self._record(server, listing, sample)
                    return True
            for each in (
                replace(client, offers_input=True),
                replace(client, name=_NAMES[1], discovers=False),
            ):
                with self._pool.as_client(each) as (server, listing):
                    self._record(server, listing, sample)
        except CouldNotRunError:
            if self._pool.is_closed:
                raise
            return bool(self.entries)
        return True

    def _record(self, server: ObservedServer, listing: Listing, sample: Sequence[Entry]) -> None:
        client = server.target.watch.client
        assert client is not None
        listed = [one for one in sample if all(step.call.tool in listing.tools for step in one.steps)]
        kept: list[Entry] = []
        adapted: list[Entry] = []
        for entry in listed:
            seen = self._run(server, entry)
            if not (mismatch := first_mismatch(0, entry, seen)):
                kept.append(entry)
                continue
            profile = self._profiles.get(mismatch.tool)  # None for a set-up call that --tool left out.
            if not client.offers_input and profile and not profile.mismatches:
                self.client_bound.add(mismatch.tool)
            adapted += _with_answers(entry, seen)
        if adapted:
            server.move_clock(_LATER_SECONDS)
            server.start()
            kept += [one for one in reversed(adapted) if not first_mismatch(0, one, self._run(server, one))]
        self.entries += [replace(one, tools=(), client=client, example=False) for one in kept]
        if lost := sorted(_tools_of(listed) - _tools_of(kept)):
            self.notes.append(f"Not checked as {client.name}, whom it gives other noise: {', '.join(lost)}.")

    def _run(self, server: ObservedServer, entry: Entry) -> Sequence[Observation]:
        calls = [step.call for step in entry.steps]
        timeout = max(self._profiles[tool].timeout for tool in entry.tools)
        return comparable(entry, server.run(calls, entry.reset, max(timeout, limits.CALL_SECONDS)), ())


def _sample(entries: Collection[Entry], profiles: dict[str, ToolProfile], random: Random) -> list[Entry]:
    """Each tool's real answers come first. Episodes that cost a start are few, and go before the rest."""
    shuffled = random.sample([*entries], len(entries))
    shuffled.sort(key=lambda entry: entry.steps[-1].label != "real")
    left = {
        tool: min(limits.CLIENT_ENTRIES, 1 + int(limits.CLIENT_SECONDS / max(profile.seconds, 1e-3)))
        for tool, profile in profiles.items()
    }
    shared = []
    for entry in shuffled:
        if entry.reset != "restart" and left[entry.tools[0]] > 0:
            left[entry.tools[0]] -= 1
            shared.append(entry)
    episodes: list[Entry] = []
    for _ in range(limits.CLIENT_EPISODES):
        covered = _tools_of((*shared, *episodes))
        restarted = (one for one in shuffled if one.reset == "restart" and not covered.issuperset(one.tools))
        episodes += sorted(restarted, key=lambda one: -len({*one.tools} - covered))[:1]
    return [*episodes, *shared]


def _without_request_shapes(entry: Entry) -> Entry:
    """Telemetry often names the client, and comes too seldom or too late for these few calls to show that."""
    steps = (replace(one, masks=tuple(m for m in one.masks if m.kind != "request")) for one in entry.steps)
    return replace(entry, steps=tuple(steps))


def _with_answers(entry: Entry, seen: Sequence[Observation]) -> Iterator[Entry]:
    """None for a noisy one: its masks may not fit these answers, and one more run would not show that."""
    is_noisy = any(mask.kind != "ambient" for step in entry.steps for mask in step.masks)
    if not is_noisy and all(one.status not in NO_ANSWER for one in seen):
        steps = (
            replace(step, expected=one, label=step.label if step.label == "invalid" else label(one))
            for step, one in zip(entry.steps, seen, strict=True)
        )
        yield replace(entry, steps=tuple(steps))


def _tools_of(entries: Collection[Entry]) -> set[str]:
    return {tool for entry in entries for tool in entry.tools}
