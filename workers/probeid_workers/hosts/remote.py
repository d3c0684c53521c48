"""A server at a URL. Its answers are all that can be seen of it."""

import threading
from collections.abc import Mapping

from probeid.errors import CouldNotRunError
from probeid.model.launch import Target
from probeid.secrets.placeholders import Redactor, reveal
from probeid_workers.hosts.interface import Host
from probeid_workers.remote.addresses import is_public
from probeid_workers.remote.endpoint import Endpoint
from probeid_workers.remote.transport import HttpTransport

TOKEN_NAME = "OAUTH_TOKEN"


class RemoteHost(Host):
    """A `Host` for a server that is reached over HTTP."""

    is_sandboxed = False
    advice = "check that its URL serves MCP"

    def __init__(self, target: Target, secrets: Mapping[str, str]) -> None:
        self.packages = {}
        self.neutral = self.redact
        self._launch = reveal(target.launch, secrets)
        self._secrets = Redactor(secrets)
        self._tokens: dict[str, Redactor] = {}
        self._transport: HttpTransport | None = None
        self._connecting = threading.Lock()
        self._closed = False

    def redact(self, text: str) -> str:
        for redactor in (self._secrets, *self._tokens.values()):
            text = redactor.text(text)
        return text

    def connect(self) -> HttpTransport:
        with self._connecting:
            if self._closed:
                raise CouldNotRunError("The check was stopped before it had finished.")
            self.wipe()
            rule = is_public if self._launch.untrusted else None
            endpoint = Endpoint(self._launch, probing=True, is_allowed=rule, on_token=self._learn_token)
            self._transport = HttpTransport(endpoint)
            return self._transport

    def wipe(self) -> None:
        if self._transport:
            self._transport.close()

    def close(self) -> None:
        with self._connecting:
            self._closed = True
            self.wipe()

    def _learn_token(self, token: str) -> None:
        if token not in self._tokens:
            self._tokens = self._tokens | {token: Redactor({TOKEN_NAME: token})}
