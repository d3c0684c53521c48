"""Repeats one call until the server accepts its replies, and finds which other replies it can be given."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple, Protocol

from probeid import limits
from probeid.compare import outcome
from probeid.model.calls import NO_ANSWER, Observation
from probeid.model.launch import Throttle
from probeid.model.values import stable_json
from probeid.upstream.learning.guess import (
    EMPTY,
    ERRORS,
    OTHER_SUCCESSES,
    PLAIN,
    RETRIED_ERRORS,
    Choice,
    RouteGuess,
)
from probeid.upstream.learning.repairs import repairs
from probeid.upstream.learning.responder import GuessingResponder

_MOST_REPAIRS = 40
_SLOWER = 4  # Times the plain reply's call. With `_SPARE_SECONDS`, a call that takes longer has been waiting.
_SPARE_SECONDS = 3.0
_SLOW_SECONDS = 1.5  # Of a call's quickest run, which a busy machine delays least.
_ROUTES_THAT_VOUCH = 3  # An error that clients do not retry is then served on other routes untried.
_PAUSES = (2.0, 65.0)  # Past a limit for each second, and one for each minute.


class Attempt(Protocol):
    """Makes one call, or one start, and says what came of it and how many seconds it took."""

    def __call__(self, seconds: float) -> tuple[Observation, float]: ...


class LearningTarget(Protocol):
    """What the learner can do to the server between runs."""

    throttle: Throttle

    def restart(self) -> None: ...

    def set_pause(self, seconds: float, step: float = 0.0) -> bool:
        """Has that long pass before each call, and `step` at each reading of its clock, if it can."""

    def may_go_on(self) -> bool: ...


class _Run(NamedTuple):
    observation: Observation
    seconds: float
    served: list[RouteGuess]
    repeats: int
    grew: bool
    score: tuple[bool, bool, int]  # It succeeded, it showed data of a reply, and how far it got.

    @property
    def succeeded(self) -> bool:
        return self.score[0]


class ReplyLearner:
    """Learns the replies to the calls that it is given."""

    def __init__(self, responder: GuessingResponder, server: LearningTarget) -> None:
        self._responder = responder
        self._server = server
        self._studied: set[tuple[str, RouteGuess]] = set()
        self._repaired: set[RouteGuess] = set()
        self._varied: set[RouteGuess] = set()
        self._remembered: set[RouteGuess] = set()  # One process sends these once, or not again for a while.
        self._errors = set(ERRORS)  # Those that have not made the server wait or change its ways.
        self._tried_errors: Counter[int] = Counter()
        self._quickest = math.inf
        self._tool = ""
        self._needs_restart = False

    def learn(self, tool: str, attempt: Attempt) -> tuple[Observation, bool]:
        """The outcome under the best replies found, and whether there was anything to learn."""
        self._tool, self._attempt, self._needs_restart = tool, attempt, False
        self._quickest = math.inf
        run = self._run()
        if not run.grew and all((tool, guess) in self._studied for guess in run.served):
            return run.observation, False
        self._find_remembered(run)
        run = self._grow()
        while not all(run.score) and (self._find_step(run) or self._repair(run)):
            run = self._grow()
        self._studied |= {(tool, guess) for guess in run.served}
        for guess in dict.fromkeys(run.served):
            if run.succeeded and guess not in self._varied:
                self._varied.add(guess)
                self._needs_restart = guess in self._remembered
                self._vary(guess, run)
        return run.observation, True

    def learn_start(self, attempt: Attempt) -> bool:
        """Whether it starts. Like a token, what a start asks for may be asked for again at any time."""
        self._attempt = attempt
        run = self._run()
        if run.served:
            run = self._grow()
        while not run.succeeded and self._repair(run):
            run = self._grow()
        for guess in run.served:
            guess.is_cached = True
        return run.succeeded or self._run().succeeded

    @property
    def _is_costly(self) -> bool:
        return self._needs_restart or self._quickest > _SLOW_SECONDS

    def _find_remembered(self, first: _Run) -> None:
        """A server that caches a reply must be restarted to see the next guess."""
        self._needs_restart = any(
            guess in self._remembered and guess not in self._varied for guess in first.served
        )
        if self._needs_restart:
            return
        repeated = set(first.served) & set(self._run().served)
        for guess in repeated - self._remembered:
            guess.is_cached = False  # Although the start sends it too.
        if repeated == set(first.served):
            return
        self._server.restart()
        fresh, again = self._run(), self._run()
        lacking = set(fresh.served) - set(again.served)
        if lacking and not again.succeeded and self._find_pause(lacking):
            return
        self._remembered |= lacking
        self._needs_restart = bool(lacking)
        for guess in lacking:
            guess.is_cached = again.succeeded or again.observation.output == fresh.observation.output

    def _find_pause(self, held_back: set[RouteGuess]) -> bool:
        """Whether it sends those requests again once some time has passed."""
        known, step = self._server.throttle.pause_seconds, self._server.throttle.step_seconds
        for seconds in (each for each in _PAUSES if each > known):
            if self._server.set_pause(seconds, step) and all(
                held_back <= set(self._run().served) for _ in range(2)
            ):
                return True
        self._server.set_pause(known, step)
        return False

    def _find_step(self, run: _Run) -> bool:
        """Whether a server that limits its rate gets further if time also passes within the call."""
        pause = self._server.throttle.pause_seconds
        if run.succeeded or not pause or self._server.throttle.step_seconds:
            return False
        self._server.set_pause(pause, pause)
        if self._run().score <= run.score:
            self._server.set_pause(pause)
        return bool(self._server.throttle.step_seconds)

    def _grow(self) -> _Run:
        """Open replies show what is read, and plain ones whether the values will do."""
        for _ in range(limits.LEARNING_RUNS):
            is_traced = any(guess.is_traced for guess in self._responder.served)
            if not (self._server.may_go_on() and is_traced and self._run(is_open=True).grew):
                run = self._run()
                if not (run.grew and self._server.may_go_on()):
                    return run
        return self._run()

    def _repair(self, run: _Run) -> bool:
        """Keeps the first change that gets the call further. A success without data may be all there is."""
        guesses = [guess for guess in dict.fromkeys(run.served) if guess not in self._repaired]
        if run.succeeded:
            guesses = [guess for guess in guesses[-1:] if guess.route.method == "GET" or not guess.is_traced]
        most = _MOST_REPAIRS // (8 if self._is_costly else 1)
        for repair in list(
            islice(repairs(guesses, "" if run.succeeded else outcome.message(run.observation)), most)
        ):
            if self._server.may_go_on():
                undo = repair.apply()
                if self._run().score > run.score:
                    return True
                undo.apply()
        self._repaired.update(guesses)
        return False

    def _vary(self, guess: RouteGuess, plain: _Run) -> None:
        """Keeps the other replies that the server takes without waiting, retrying or failing ever after."""
        bare = guess.reply(PLAIN)
        guess.is_filled = guess.is_traced or not self._is_costly
        if self._is_costly:  # Too much to try them.
            guess.usual += OTHER_SUCCESSES[:2]
            return
        if guess.reply(PLAIN) != bare:
            guess.is_filled = self._run().score >= plain.score
        seconds = _SLOWER * plain.seconds + _SPARE_SECONDS
        choices: list[Choice] = [*OTHER_SUCCESSES, EMPTY, *ERRORS]
        for choice in choices:
            if isinstance(choice, int) and choice not in self._errors:
                continue
            if self._is_vouched_for(choice):
                guess.rare.append(choice)
                continue
            if not self._server.may_go_on():
                continue
            run = self._run({guess: choice}, seconds=seconds)
            is_kept = run.observation.status not in NO_ANSWER and guess in run.served
            is_kept = is_kept and run.repeats <= plain.repeats
            if isinstance(choice, int):
                is_kept = self._is_harmless(
                    choice, is_kept and run.served.count(guess) <= plain.served.count(guess), plain
                )
            if is_kept:
                is_usual = run.succeeded and choice in OTHER_SUCCESSES
                (guess.usual if is_usual else guess.rare).append(choice)

    def _is_vouched_for(self, choice: Choice) -> bool:
        if not isinstance(choice, int) or choice in RETRIED_ERRORS:
            return False
        return self._tried_errors[choice] >= _ROUTES_THAT_VOUCH

    def _is_harmless(self, status: int, was_prompt: bool, plain: _Run) -> bool:
        """An error that made the server retry, or that it remembered, is never served again."""
        is_first = status not in self._tried_errors
        self._tried_errors[status] += 1
        if not was_prompt:
            self._errors -= RETRIED_ERRORS if status in RETRIED_ERRORS else {status}
        elif is_first and (set(self._run().served) ^ set(plain.served)) - self._remembered:
            self._errors.remove(status)
            self._server.restart()
        return status in self._errors

    def _run(
        self,
        choices: Mapping[RouteGuess, Choice] | None = None,
        *,
        is_open: bool = False,
        seconds: float = limits.LEARNING_CALL_SECONDS,
    ) -> _Run:
        responder = self._responder
        if self._needs_restart:
            self._server.restart()
        responder.prepare(self._tool, choices or {}, is_open=is_open)
        seen, took = self._attempt(seconds)
        succeeded = outcome.label(seen) == "real"
        served, grew = list(responder.served), responder.learn("" if succeeded else outcome.message(seen))
        shown = succeeded and not responder.issued.isdisjoint(re.findall(r"\d{3,}", stable_json(seen.output)))
        repeats = responder.repeats
        if served:
            self._quickest = min(self._quickest, took)
        if seen.status in NO_ANSWER:
            self._server.restart()
            responder.served = served
        return _Run(seen, took, served, repeats, grew, (succeeded, shown, len(set(served))))
