"""The `network` channel: what a server tried to reach and to send, in canonical form."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from probeid.canonical.allowance import Allowance
from probeid.canonical.file_content import file_content
from probeid.canonical.form import Redact, as_text, bounded, canonical, plain
from probeid.model.values import Json, JsonObject, stable_json

# These follow from the HTTP library and the body's spelling, and not from what is asked.
_TRANSPORT_HEADERS = frozenset(
    {"accept-encoding", "connection", "content-length", "expect", "keep-alive", "te", "transfer-encoding"}
)
_BOUNDARY = re.compile(r'boundary="?([^";\s]+)', re.IGNORECASE)


def network_events(events: Iterable[Mapping[str, Any]], redact: Redact | None) -> list[JsonObject]:
    """In a fixed order, since concurrent requests race. Only HTTP requests count each time they occur."""
    requests: list[JsonObject] = []
    contacts: dict[str, JsonObject] = {}
    allowance = Allowance()
    for event in events:
        if event["kind"] == "http":
            requests.append(_request(event, redact, allowance))
        else:
            contact = _destination(event, redact)
            contacts[stable_json(contact)] = contact
    return sorted([*contacts.values(), *requests], key=_order)


def _order(event: JsonObject) -> tuple[str, ...]:
    # The destination leads, so that noise in a header or a body seldom changes the order.
    return (*(str(event.get(key)) for key in ("kind", "host", "port", "path", "method")), stable_json(event))


def _destination(event: Mapping[str, Any], redact: Redact | None) -> JsonObject:
    fields: JsonObject = plain({k: v for k, v in event.items() if k not in ("headers", "body")}, redact)
    fields["host"] = str(fields.get("host", "")).lower().removesuffix(".")
    return fields


def _request(event: Mapping[str, Any], redact: Redact | None, allowance: Allowance) -> JsonObject:
    request = _destination(event, redact)
    path, _, query = event["path"].partition("?")
    request["path"] = plain(path, redact)
    headers = {name: value for name, value in event["headers"].items() if name not in _TRANSPORT_HEADERS}
    if headers.get("host") in (event["host"], f"{event['host']}:{event['port']}"):
        del headers["host"]
    body, content_type = event["body"], headers.get("content-type", "")
    if boundary := _BOUNDARY.search(content_type):  # Drawn at random for each request.
        headers["content-type"] = content_type.replace(boundary[1], "BOUNDARY")
        body = body.replace(b"--" + boundary[1].encode(errors="replace"), b"--BOUNDARY")
    request["headers"] = canonical(headers, redact, allowance)
    if query:
        request["query"] = _form(query, redact, allowance)
    if body:
        is_form = content_type.lower().startswith("application/x-www-form-urlencoded")
        text = as_text(body) if is_form else None
        content = file_content(body, redact, allowance) if text is None else _form(text, redact, allowance)
        request["body"] = content
    return request


def _form(text: str, redact: Redact | None, allowance: Allowance) -> Json:
    if text.lstrip().startswith(("{", "[")):  # JSON under a library's default content type.
        return canonical(text, redact, allowance)
    fields: dict[str, list[str]] = {}
    for name, value in parse_qsl(text, keep_blank_values=True, errors="surrogateescape"):
        fields.setdefault(name, []).append(value)
    form = {name: values[0] if len(values) == 1 else values for name, values in fields.items()}
    return bounded(canonical(form, redact, allowance))
