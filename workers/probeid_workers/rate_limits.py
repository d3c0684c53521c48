"""Waits out a rate limit that a server reports in its answer, where its clock is not ours to move."""

from collections.abc import Callable

from probeid import limits
from probeid.compare.rate_limits import is_notice, says_nothing_else, seconds_asked, wording_of
from probeid.model.calls import Observation
from probeid.model.launch import Throttle
from probeid.model.values import JsonObject
from probeid_workers.hosts.interface import ThrottleObserver
from probeid_workers.remote.pacing import Backoff


def back_off(
    seen: Observation,
    arguments: JsonObject,
    ask_again: Callable[[], Observation],
    sleep: Callable[[float], object],
    throttle: Throttle,
    observer: ThrottleObserver | None,
) -> Observation:
    """The first answer that cannot be set aside. A server with an `observer` is trusted, so any can."""
    backoff, wordings = Backoff(most_seconds=limits.RATE_NOTICE_SECONDS), set()
    while is_notice(seen, arguments):
        seconds = backoff.next_wait(seconds_asked(seen))
        if seconds is None or not (observer or says_nothing_else(seen, throttle.notices)):
            return seen
        wordings.add(wording_of(seen))
        sleep(seconds)
        seen = ask_again()
    if observer:
        for wording in wordings:
            observer.backed_off(wording)
    return seen
