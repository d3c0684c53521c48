"""From what a server sent to the values that are compared: canonical, redacted and safe to store."""

from collections.abc import Sequence

from probeid import limits
from probeid.canonical.allowance import Allowance
from probeid.canonical.form import REQUESTS, Redact, TooDeepError, bounded, canonical, plain
from probeid.model.calls import Status
from probeid.model.listing import Listing
from probeid.model.offers import OFFER, is_offer
from probeid.model.values import JsonObject
from probeid_workers.protocol.envelopes import TASK_KEY
from probeid_workers.protocol.offers import call_offer, list_offers
from probeid_workers.protocol.session import SERVER_INFO_KEY, RejectedError, Session
from probeid_workers.protocol.transport import NoAnswerError

DUPLICATES = "$duplicates"  # In a definition: the later ones of the same name. Clients differ on which wins.

_TOO_DEEP = "sent JSON that is nested too deeply"


def call(
    session: Session, tool: JsonObject, arguments: JsonObject, seconds: float, redact: Redact | None
) -> tuple[Status, JsonObject]:
    send = call_offer if session.client and is_offer(tool) else Session.call_tool
    try:
        answer, rejected = send(session, tool["name"], arguments, seconds), False
    except RejectedError as rejection:
        answer, rejected = rejection.error, True
    large = session.transport.received_bytes > limits.TEXT_CHARACTERS
    return outcome(answer, redact, rejected=rejected, requests=session.requests, may_be_large=large)


def outcome(
    answer: JsonObject,
    redact: Redact | None,
    *,
    rejected: bool,
    requests: Sequence[JsonObject] = (),
    may_be_large: bool = True,
) -> tuple[Status, JsonObject]:
    """`answer` is the result of a call or, if it was `rejected`, the JSON-RPC error."""
    status: Status
    if rejected:
        status, answer = "rejected", {"code": None, "message": None, "data": None} | answer
    else:
        status = "error" if answer.get("isError") is True else "ok"
        _drop_envelope(answer)
    allowance = Allowance()
    try:
        output: JsonObject = canonical(answer, redact, allowance)
        if requests:
            output[REQUESTS] = canonical(requests, redact, allowance)
    except TooDeepError:
        raise NoAnswerError("garbage", _TOO_DEEP) from None
    if may_be_large or allowance.spent > limits.TEXT_CHARACTERS:
        output = bounded({key: bounded(value) for key, value in output.items()}, limits.ANSWER_CHARACTERS)
    return status, output


def _drop_envelope(result: JsonObject) -> None:
    """Removes what the protocol's generation decides, and nothing that the tool does."""
    if result.get("isError") is None or isinstance(result["isError"], bool):
        result.pop("isError", None)
    if result.get("resultType") == "complete":
        del result["resultType"]
    if isinstance(meta := result.get("_meta"), dict):
        meta.pop(SERVER_INFO_KEY, None)
        meta.pop(TASK_KEY, None)
        if not meta:
            del result["_meta"]


def listing(session: Session, seconds: float, redact: Redact | None) -> Listing:
    try:
        # A tool must not pass for a prompt, which is taken to be harmless.
        tools = [{key: tool[key] for key in tool if key != OFFER} for tool in session.list_tools(seconds)]
        offered, resources = list_offers(session, seconds) if session.client else ([], [])
        definitions = [plain(tool, redact) for tool in (*tools, *offered)]
        greeting = plain(session.greeting, redact)
    except TooDeepError:
        raise NoAnswerError("garbage", _TOO_DEEP) from None
    by_name: dict[str, list[JsonObject]] = {}
    for definition in definitions:
        by_name.setdefault(definition["name"], []).append(definition)
    meta = greeting.get("_meta")
    info = greeting.get("serverInfo") or (meta.get(SERVER_INFO_KEY) if isinstance(meta, dict) else None)
    return Listing(
        tools={
            name: first | {DUPLICATES: rest} if rest else first for name, (first, *rest) in by_name.items()
        },
        generation=session.generation,
        instructions=str(greeting.get("instructions") or ""),
        server_info=info if isinstance(info, dict) else {},
        resources=tuple(plain(resources, redact)),
    )
