"""The replies that stand in for a server's web API. They are questions, not answers, so workers hold them."""

from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.model.values import Json

JSON_TYPE = "application/json"

# Keys that the responder adds to a recorded request.
REPLY = "reply"  # The index of the reply that it got, or `UNMATCHED`.
CACHED = "cached"  # The index of its route, if the server keeps that route's replies.
UNMATCHED = "no admitted reply matches this request"

# How much of a tool its entries run: all the way to an answer, as far as its requests, or neither.
Covers: TypeAlias = Literal["answers", "requests only", "errors only"]
DatabaseKind: TypeAlias = Literal["postgres", "mysql", "redis"]


class Reply(Struct, frozen=True, omit_defaults=True):
    """One HTTP response."""

    body: str
    status: int = 200
    content_type: str = JSON_TYPE


class Route(Struct, frozen=True, omit_defaults=True):
    """The requests of one kind, and the replies that they get, each as an index into `Upstream.replies`."""

    method: str
    host: str  # `*` is any host.
    path: str  # A template: see `probeid.upstream.requests`.
    operation: str = ""  # Tells apart what shares a path, such as GraphQL queries.
    usual: tuple[int, ...] = ()
    rare: tuple[int, ...] = ()  # Errors and empty lists, for a small share of arguments.
    pages: tuple[int, ...] = ()  # For the second page and those after it. The last one repeats.
    cached: bool = False  # The server keeps the reply, so a call may or may not send the request.
    traced: bool = False  # Admission saw what the server reads of the reply, and gave it all of that.


class Upstream(Struct, frozen=True, omit_defaults=True):
    """All that a bank's sandbox has in place of the outside world."""

    routes: tuple[Route, ...] = ()  # The first that matches is taken.
    replies: tuple[Reply, ...] = ()
    databases: tuple[DatabaseKind, ...] = ()  # Those that ran beside the server.
    hides_extra_ca: bool = False  # The server trusts the recorder with no NODE_EXTRA_CA_CERTS.


class KnownReply(Struct, frozen=True, omit_defaults=True):
    """A successful reply as the user's HAR file or OpenAPI document has it, without credentials."""

    method: str
    host: str  # `*` is any host.
    path: str  # `*` is one whole segment. It may lack the segments that a base URL puts in front.
    content_type: str = JSON_TYPE
    body: str | None = None  # An example.
    schema: Json = None  # A JSON Schema with no references.
