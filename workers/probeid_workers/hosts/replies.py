"""Joins a sandbox's recorder to the responder that picks its replies."""

from collections.abc import Mapping
from typing import Any

from probeid.canonical.form import Redact
from probeid.upstream.requests import Request
from probeid.upstream.serving import Responder
from probeid_sandbox.interface import HttpReply


def http_reply(responder: Responder, redact: Redact | None, event: Mapping[str, Any]) -> HttpReply:
    """A secret in the request must neither decide its reply nor enter a route."""
    hide = redact or str
    host, target, body = map(hide, (event["host"], event["path"], event["body"].decode(errors="replace")))
    headers = {name: hide(value) for name, value in event["headers"].items()}
    reply, marks = responder.respond(Request(event["method"], host, target, headers, body))
    return HttpReply(reply.body.encode(errors="replace"), reply.status, reply.content_type, marks)
