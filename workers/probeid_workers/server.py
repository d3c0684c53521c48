"""One server under observation: started, called, reset and stopped."""

import dataclasses
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from msgspec.structs import replace

from probeid import limits
from probeid.canonical.form import Redact, plain
from probeid.compare.answers import same
from probeid.errors import CouldNotRunError, StartError
from probeid.model.calls import NO_ANSWER, Call, Observation, Reset, Status, bound_arguments
from probeid.model.launch import Client, Target
from probeid.model.listing import Listing
from probeid.model.values import JsonObject
from probeid.secrets.placeholders import Redactor
from probeid.upstream.serving import RouteTable, StoredResponder
from probeid_workers.hosts.interface import Controls, Host, MadeCall
from probeid_workers.hosts.sandboxed import SandboxedHost
from probeid_workers.protocol import answers
from probeid_workers.protocol.inputs import Inputs
from probeid_workers.protocol.session import RejectedError, Session
from probeid_workers.protocol.transport import NoAnswerError, Transport
from probeid_workers.protocol.versions import versions_to_offer
from probeid_workers.rate_limits import back_off


class ObservedServer:
    """Runs a server, whose failures once started are observations. Only ours, and outages, are raised."""

    def __init__(
        self, target: Target, fixture: bytes, secrets: Mapping[str, str], controls: Controls | None = None
    ) -> None:
        self.target = target
        self.calls_served = 0  # By the present process.
        self.last_seconds = 0.0
        self._fixture = fixture
        self._secrets = secrets
        self._controls = controls or Controls()
        self._clock_seconds = self._paused_seconds = 0.0  # How far its clock was moved, and by pauses.
        self.throttle = target.watch.throttle
        if self.throttle.pause_seconds:
            self._controls = dataclasses.replace(self._controls, movable_clock=True)
        if self.throttle.moves_timers:
            variation = dataclasses.replace(self._controls.variation, timers_follow_clock=True)
            self._controls = dataclasses.replace(self._controls, variation=variation)
        if target.upstream and not self._controls.responder:
            responder = StoredResponder(RouteTable([*target.upstream.routes], [*target.upstream.replies]))
            self._controls = dataclasses.replace(self._controls, responder=responder)
        self.redact = Redactor(secrets).text if secrets else None
        self._opened: Host | None = None
        self._spawned: Transport | Exception | None = None
        self._session: Session | None = None
        self._listing: Listing | None = None
        self._version = ""  # Of MCP: the first offer that it did not exit on.
        self._ever_listed: set[str] = set()
        self._restart_due = False
        self._failed_restarts = 0
        self._made: list[MadeCall] = []  # To the present process, if a throttle is being looked for.
        self._closed = threading.Event()
        self._closing = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def neutral(self) -> Redact | None:
        """For what a call gives. Listings and our own messages keep their paths, and lose only secrets."""
        return self._host.neutral

    @property
    def has_announced(self) -> bool:
        """Whether the present process has announced a change to its tools."""
        return bool(self._session and self._session.has_announced)

    def as_sent(self, arguments: JsonObject) -> JsonObject:
        return self._host.folders.real(arguments) if self._host.folders else arguments

    def spawn(self) -> None:
        """Begins the first start without waiting for it. `start` finishes it, or raises what went wrong."""
        try:
            self._spawned = self._host.connect()
        except Exception as error:
            self._spawned = error

    def start(self) -> tuple[Listing, Observation]:
        """Starts on a wiped disk. The observation holds the side effects of starting."""
        if self._opened and self._spawned is None:
            self._host.wipe()
        return self._bring_up()

    def start_again(self) -> tuple[Listing, Observation]:
        """Starts on the disk as it stands. A failure is the observation's status, beside the old listing."""
        if self._listing is None:
            return self.start()
        try:
            return self._bring_up()
        except StartError:
            if not self._host.is_sandboxed:
                raise
            self._failed_restarts = limits.FAILED_RESTARTS  # A wiped disk would make it a first start.
            return self._listing, self._failed(NoAnswerError("crash", "did not start again"))

    def relist(self) -> tuple[Listing, Observation]:
        """Waits for late side effects and lists the tools. A failure is reported as by `start_again`."""
        session = self._session or self._restart()
        assert self._listing is not None
        if session is None:
            return self._listing, Observation("crash")
        try:
            self._settle(session, limits.QUIET_AFTER_USE_SECONDS)
            listing = self._list(session)
        except NoAnswerError as failure:
            return self._listing, self._failed(failure)
        except RejectedError:
            return self._listing, self._host.observe("rejected")
        return listing, self._host.observe("ok")

    def idle_effects(self, quiet_seconds: float = 0.0) -> Observation:
        """What it has done since its last answer, and until it has been quiet for so long, but for files."""
        if self._session and quiet_seconds:
            with suppress(NoAnswerError):  # The next request meets the same failure.
                self._settle(self._session, quiet_seconds)
        return self._host.observe("ok").without(["files"]) if self._session else Observation("ok")

    def await_late_tools(self) -> bool:
        """Lets a moment pass after the handshake, if the server says that its tools may change."""
        session = self._session
        if not (session and session.client and (session.declared("tools") or {}).get("listChanged")):
            return False
        with suppress(NoAnswerError):  # The next request meets the same failure.
            session.idle(session.opened + limits.LATE_TOOL_SECONDS - time.monotonic())
        return True

    def reset(self, level: Reset) -> None:
        if level == "none" or self._session is None or not self._host.is_sandboxed:
            return
        if level == "restart" and self.calls_served:
            self._restart()
        else:
            self._host.restore()

    def call(self, tool: str, arguments: JsonObject, timeout: float) -> Observation:
        def send(session: Session) -> tuple[Status, JsonObject]:
            self._expect(arguments)
            definition = (self._listing.tools if self._listing else {}).get(tool, {}) | {"name": tool}
            return answers.call(session, definition, self.as_sent(arguments), timeout, self.neutral)

        if self.throttle.pause_seconds:
            self._pause()
        observer = self._controls.throttle_observer
        seen = self.exchange(send)
        if not self.target.isolated:
            seen = back_off(
                seen, arguments, partial(self.exchange, send), self._closed.wait, self.throttle, observer
            )
        if observer and self._host.is_sandboxed:
            self._made.append(MadeCall(Call(tool, arguments), self.last_seconds))
            if self._may_show_throttle(seen):
                observer.answered(self.target, self._made, seen)
        return seen

    def exchange(self, send: Callable[[Session], tuple[Status, JsonObject]], calls: int = 1) -> Observation:
        """Observes what `send` does, which makes that many calls."""
        session = self._session or self._restart()
        if session is None:
            self.last_seconds = 0.0
            return Observation("crash")
        self.calls_served += calls
        began = time.monotonic()
        try:
            status, output = send(session)
        except NoAnswerError as failure:
            self.last_seconds = time.monotonic() - began
            return self._failed(failure)
        self.last_seconds = time.monotonic() - began - session.transport.waited_seconds
        return self._host.observe(status, output)

    def run(self, calls: Sequence[Call], reset: Reset, timeout: float) -> tuple[Observation, ...]:
        """One entry, from a restored disk. Ends early at a call that gets no answer."""
        is_spent = 0 < self.throttle.calls < self.calls_served + max(len(calls), 1)
        self.reset("restart" if reset == "restart" or self._restart_due or is_spent else "files")
        observations: list[Observation] = []
        for call in calls:
            observations.append(self.call(call.tool, bound_arguments(call, observations), timeout))
            if observations[-1].status in NO_ANSWER:
                break
        self._restart_due = reset == "restart"  # What these calls left in its memory would taint the next.
        return tuple(observations)

    def move_clock(self, seconds: float) -> bool:
        self._clock_seconds = seconds
        return self._host.move_clock(seconds + self._paused_seconds, self.throttle.step_seconds)

    def close(self) -> None:
        """Safe from any thread. A call in progress then raises `CouldNotRunError`."""
        with self._closing:
            self._closed.set()
            if self._opened:
                self._opened.close()

    @property
    def _host(self) -> Host:
        if self._opened is None and not self._closed.is_set():
            host = self._open_host()
            with self._closing:
                self._opened = host
                if self._closed.is_set():
                    host.close()
        if self._opened is None or self._closed.is_set():
            raise CouldNotRunError(f"{self.target.name} was stopped before the check had finished")
        return self._opened

    def _open_host(self) -> Host:
        if self.target.launch.url is None:
            return SandboxedHost(self.target, self._fixture, self._secrets, self.redact, self._controls)
        from probeid_workers.hosts.remote import RemoteHost  # Its HTTP stack is slow to import.

        host = RemoteHost(self.target, self._secrets)
        self.redact = host.redact  # It also knows the tokens that signing in brings.
        return host

    def _bring_up(self) -> tuple[Listing, Observation]:
        self._session = None
        self._restart_due = False
        self.calls_served, self._made = 0, []
        spawned, self._spawned = self._spawned, None
        if isinstance(spawned, Exception):
            raise spawned
        self._expect({})
        client = self.target.watch.client
        session = self._greet(spawned)
        try:
            listing = self._list(session)
            self._settle(session, limits.QUIET_AFTER_START_SECONDS)
            listing = self._with_late_tools(session, listing, client) if client else listing
        except (NoAnswerError, RejectedError) as failure:
            raise self._start_error(failure) from None
        effects = self._host.observe("ok")
        self._host.checkpoint()
        self._session, self._listing, self._failed_restarts = session, listing, 0
        return listing, effects

    def _greet(self, spawned: Transport | None) -> Session:
        """A server that exits on a version of MCP is started again for the next."""
        client, inputs = self.target.watch.client, self._controls.inputs or Inputs.of(self.target)
        generation = self._listing.generation if self._listing else self.target.generation
        versions = versions_to_offer(generation, client)
        if self._listing:
            versions = [self._version if self._version in versions else versions[0]]
        errors = []
        for version in versions:
            session, spawned = Session(spawned or self._host.connect(), client, inputs), None
            try:
                session.open(generation, version, self._controls.start_seconds or limits.START_SECONDS)
            except (NoAnswerError, RejectedError) as failure:
                may_take_another = session.transport.exited_on_input
                errors.append(self._start_error(failure))
                if not may_take_another:
                    break
            else:
                self._version = version
                return session
        raise errors[0]

    def _with_late_tools(self, session: Session, first: Listing, client: Client) -> Listing:
        """It asks again and again, since the stateless generation announces nothing unasked."""
        deadline = session.opened + limits.ADMITTED_LATE_TOOL_SECONDS
        listing = self._list(session) if session.has_announced else first
        awaited = set(client.late_tools)
        if self._listing:  # A tool that never came would hold up every restart.
            awaited &= self._ever_listed
        while awaited - listing.tools.keys() and time.monotonic() < deadline:
            session.idle(limits.QUIET_AFTER_START_SECONDS)
            listing = self._list(session)
        if listing is first:
            return first
        superseded = {
            name: one for name, one in first.tools.items() if not same(one, listing.tools.get(name))
        }
        return replace(listing, superseded=superseded)

    def _may_show_throttle(self, seen: Observation) -> bool:
        return True

    def _pause(self) -> None:
        """On the server's clock alone, where that can be moved."""
        self._paused_seconds += self.throttle.pause_seconds
        if self.move_clock(self._clock_seconds):
            return
        # No wait of ours can fall between two requests of one call, and one for timers may be an hour.
        if self.throttle.step_seconds or self.throttle.moves_timers:
            raise CouldNotRunError(
                f"{self.target.name} was admitted with a clock that moves, which this sandbox lacks: "
                "see `probeid doctor`."
            )
        time.sleep(self.throttle.pause_seconds)

    def _expect(self, arguments: JsonObject) -> None:
        if self._controls.responder:
            self._controls.responder.begin(arguments)

    def _list(self, session: Session) -> Listing:
        listing = answers.listing(session, limits.START_SECONDS, self.redact)
        self._ever_listed.update(listing.tools)
        host = self._host
        return replace(
            listing, packages=host.packages, unwatched=host.unwatched, hidden_files=host.hidden_files
        )

    def _start_error(self, failure: NoAnswerError | RejectedError) -> StartError:
        if isinstance(failure, RejectedError):
            said = failure.error.get("message")
            quoted = plain(said, self.redact)[: limits.QUOTED_CHARACTERS] if isinstance(said, str) else ""
            what = f"rejected {failure.method} ({quoted!r})"
        else:
            what = f"{failure} while starting"
        self._host.gather()  # What a hook reported may say why.
        detail = plain(self._host.failure_detail(), self.redact)
        self._host.wipe()
        return StartError(f"{self.target.name} {what}; {self._host.advice}", detail)

    def _restart(self) -> Session | None:
        """None if a server of ours that once started no longer does."""
        if self._failed_restarts < limits.FAILED_RESTARTS:
            try:
                self.start()
            except StartError:
                if self._listing is None or not self._host.is_sandboxed:
                    raise
                self._failed_restarts += 1
        return self._session

    def _settle(self, session: Session, quiet_seconds: float) -> None:
        if not self._host.is_sandboxed:
            return
        self._host.gather()
        for _ in range(limits.SETTLE_ROUNDS):
            session.idle(quiet_seconds)
            if not self._host.gather():
                return

    def _failed(self, failure: NoAnswerError) -> Observation:
        self._session = None
        reason = f"The server {failure}" if failure.status == "garbage" else None
        observation = self._host.observe(failure.status, reason)
        self._host.wipe()  # A server that hangs may be burning a core.
        if not self._host.is_sandboxed:
            # Silence counts against a remote server only if it is there. In an outage this raises.
            served = self.calls_served
            self._bring_up()
            self.calls_served = served
        return observation
