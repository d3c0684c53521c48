"""Waits out a rate limit that a server reports in its answer, where its clock is not ours to move."""

from collections.abc import Callable

from probeid import limits
from probeid.compare.rate_limits import is_notice, says_nothing_else, seconds_asked, wording_of
from probeid.model.calls import Observation
from probeid.model.launch import Throttle
from probeid.model.values import JsonObject
from probeid_workers.hosts.interface import ThrottleObserver


def back_off(
    seen: Observation,
    arguments: JsonObject,
    ask_again: Callable[[], Observation],
    sleep: Callable[[float], object],
    throttle: Throttle,
    observer: ThrottleObserver | None,
) -> Observation:
    """The first answer that cannot be set aside. A server with an `observer` is trusted, so any can."""
    wait, left, wordings = limits.REMOTE_BACKOFF_SECONDS, limits.RATE_NOTICE_SECONDS, set()
    while is_notice(seen, arguments):
        seconds = max(seconds_asked(seen) or 0.0, min(wait, left))
        if not 0 < seconds <= left or not (observer or says_nothing_else(seen, throttle.notices)):
            return seen
        wordings.add(wording_of(seen))
        sleep(seconds)
        seen, wait, left = ask_again(), 2 * wait, left - seconds
    if observer:
        for wording in wordings:
            observer.backed_off(wording)
    return seen
