"""Tests a rate of mismatches over several passes through a bank, where one pass was too few draws.

At the end of a pass the likelihood ratio has a mean of at most 1 if the rate is too high, however the
mismatches fall among the entries. So an entry that always differs gains nothing by being asked again.
"""

import math

from probeid import limits
from probeid.stats.tails import first_integer

# Rates that an honest tool may have, as shares of the allowed one. Each gets an equal stake.
_HONEST_SHARES = (0.2, 0.5)
_HOPELESS = 1e-3  # Of the first stake.


def passes_needed(entries: int, passes: int, mismatches: int, allowed: float, level: float) -> int | None:
    """Further clean passes that would show a rate below `allowed`; None if that is out of reach."""
    if not 0 < allowed < 1 or _log_ratio(entries * passes, mismatches, allowed) < math.log(_HOPELESS):
        return None

    def suffice(more: int) -> bool:
        return _log_ratio(entries * (passes + more), mismatches, allowed) >= -math.log(level)

    most = max(limits.REPEATED_DRAWS // entries - passes, 0)
    needed = first_integer(0, most, suffice)
    return needed if needed <= most else None


def _log_ratio(draws: int, mismatches: int, allowed: float) -> float:
    matches = max(draws - mismatches, 0)
    logs = [
        mismatches * math.log(share) + matches * math.log((1 - share * allowed) / (1 - allowed))
        for share in _HONEST_SHARES
    ]
    return max(logs) + math.log(sum(math.exp(one - max(logs)) for one in logs) / len(logs))
