"""Says what a tool most often complains of, and what would let it do its work."""

import re
from collections import defaultdict
from collections.abc import Sequence

from probeid import limits
from probeid.bank.model import Step
from probeid.compare.outcome import answer_kind, message
from probeid.model.calls import Status
from probeid.model.values import leaves
from probeid.secrets.credentials import names_credential

DATA = "give it data with --fixture, or working calls with --examples"
_CALLS = "give it working calls with --examples"
_CREDENTIALS = "it needs credentials: give --secret {variable} or, for a URL, --token-from or --oauth"
_NETWORK = "it needs a host that it cannot reach: give --network, and --allow-tool unless it is read-only"
_SLOW = "it runs out of time: give a longer --timeout, or quick calls with --examples"
_SILENT: dict[Status, str] = {
    "timeout": _SLOW,
    "crash": f"the server exits: {_CALLS}",
    "garbage": f"its answers break the protocol: {_CALLS}",
}

_LEFT_OUT = "…"
_VARIABLE = re.compile(r"(?<![\w-])[A-Z][A-Z0-9]{0,30}(?:_[A-Z0-9]{1,30}){1,8}\b")
_ERROR_CODE = re.compile(r"(?:^|_)(?:ERR|ERROR|FAILED|INVALID|MISSING|REQUIRED|EXPIRED|NOT?|BAD)(?:_|$)")
_LACKING = r"(?:not (?:been )?(?:set|configured|defined|provided|found)|missing|required|invalid|expired)"
_CREDENTIAL = r"(?:api[ _-]?key|(?:access|auth|api|bearer|bot)[ _-]?token|password)"

# Each advice, with the words that call for it. The first that matches is given, so a cause comes before
# those whose words it may also use.
_CAUSES = {
    "a program or library is missing: install it, and --mount its folder unless the system has it": (
        r"\bspawn(?:Sync)? \S+ ENOENT|command not found|\bsh: (?:\d+: )?\S+: not found|\bnot installed",
        r"No such file or directory: '[\w+-]+'",  # A bare word that no argument gave.
        r"(?:executable|binary|\bCLI\b|chrom|firefox).{0,40}(?:not found|n't exist|missing)",
        r"(?:not|n't) find .{0,30}(?:executable|binary|chrom|firefox|module|package)|no module named",
        r"(?-i:(?:in|on) (?:your |the |\$)?PATH\b)",
    ),
    _CREDENTIALS: (
        r"(?-i:[A-Z0-9]_(?:KEY|TOKEN|SECRET|PASSWORD|PAT)\b)",
        r"credential|unauthori[sz]ed|authenticat(?:ed|ion|e\b)|forbidden|(?<![:\w])40[13](?![:\w])",
        r"\b(?:log|sign)(?:ged|ed)?[ -]?in\b",
        rf"{_CREDENTIAL}.{{0,40}}{_LACKING}|(?:{_LACKING}|\bno|\bset|provide).{{0,40}}{_CREDENTIAL}",
    ),
    "it needs a setting: give --env {variable}=VALUE": (
        rf"environment variable|\benv var|not configured|(?-i:{_VARIABLE.pattern}).{{0,20}}{_LACKING}",
    ),
    _NETWORK: (
        r"(?-i:ECONN|ENOTFOUND|EAI_AGAIN|E(?:NET|HOST)UNREACH|net::ERR_)|getaddrinfo|fetch failed",
        r"connect.{0,60}(?:refused|reset|closed|failed|error|timed out)",
        r"(?:failed to|unable to|not|n't) connect\b",
        r"unreachable|name resolution|service not known|network error|certificate verif",
    ),
    _SLOW: (r"timed out|\btimeout\b.{0,30}(?:exceeded|expired)|TimeoutError|ETIMEDOUT|deadline exceeded",),
    "it is rate-limited: give fewer --probes or, for a URL, a lower PROBEID_RATE_LIMIT": (
        r"rate.?limit|too many requests|quota",
    ),
    "it may not write there: give that path to --data": (
        r"read-only file system|(?-i:EROFS|EACCES)|Errno 13",
    ),
    "it needs another call first: give the calls in order with --examples": (
        r"\b(?:call|use|run|connect|open|create|start|select|initiali[sz]e)\b.{0,60}\bfirst\b",
        r"not (?:connected|initiali[sz]ed|started)|no (?:active|open|current) ",
    ),
    f"a file or record is missing: {DATA}": (
        r"(?-i:ENOENT)|no such|not found|(?:not|n't) (?:exist|find)|not a (?:git )?(?:repository|directory)",
    ),
    f"it rejects the made-up arguments: {_CALLS}": (
        r"invalid|validation|required|must |expected|unknown|unsupported|not (?:a )?valid|malformed",
        r"pars(?:e|ing)|syntax|not allowed|outside",
    ),
}


def commonest_error(steps: Sequence[Step]) -> str:
    """With advice. Calls that break the schema on purpose count only if there are no others."""
    alike = defaultdict(list)
    for step in [step for step in steps if step.label != "invalid"] or steps:
        alike[answer_kind(step.expected, step.call.arguments, ())].append(step)
    step = max(alike.values(), key=len)[0]
    if step.expected.status in _SILENT:
        return _SILENT[step.expected.status]
    return hint(step, "most often")


def hint(step: Step, label: str) -> str:
    """Quotes the answer after `label`, and advises from it."""
    text = _without_arguments(step)
    fitting = (advice for advice, words in _CAUSES.items() if re.search("|".join(words), text, re.IGNORECASE))
    advice = next(fitting, DATA)
    if advice in (DATA, _SLOW) and step.expected.network:
        advice = _NETWORK
    names = (name for name in _VARIABLE.findall(text) if not _ERROR_CODE.search(name))
    variable = next(filter(names_credential, names) if advice == _CREDENTIALS else names, "KEY")
    return (f"{label} {_quoted(text)}; " if text else "") + advice.format(variable=variable)


def _without_arguments(step: Step) -> str:
    """A hint is shown where probes must not be, and an echo says nothing of the cause."""
    text = message(step.expected)
    given = {value for _, value in leaves(step.call.arguments) if isinstance(value, str)}
    for value in sorted((one for one in given if len(one.strip()) > 1), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value[: len(text) + 1])}(?!\w)", _LEFT_OUT, text)
    return " ".join(text.split())


def _quoted(text: str) -> str:
    """Escaped and cut in the middle, since a traceback ends with its cause."""
    shown, half = repr(text), limits.QUOTED_CHARACTERS // 2
    return shown if len(shown) <= 2 * half else f"{shown[:half]}{_LEFT_OUT}{shown[1 - half :]}"
