"""Trust given through the environment, for a job that has no home of its own."""

import re
from collections.abc import Mapping

from msgspec import Struct

from probeid.bank.attestation import PublicKey
from probeid.errors import UsageError

TRUST_KEY = "PROBEID_TRUST_KEY"
BANK_DIGEST = "PROBEID_BANK_DIGEST"

_DIGEST_PIN = re.compile(r"([^\n]+?)=(sha256:[0-9a-f]{64})(?:[,\s]+|\Z)")


class Pins(Struct, frozen=True):
    """The keys and bank digests that the environment says to trust."""

    keys: tuple[PublicKey, ...] = ()
    digests: dict[str, str] | None = None  # Once any bank is pinned, every bank must be.

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> "Pins":
        keys = environment.get(TRUST_KEY, "").replace(",", " ").split()
        digests = environment.get(BANK_DIGEST, "").strip()
        return cls(tuple(PublicKey.parse(key, TRUST_KEY) for key in keys), _parse_digests(digests) or None)

    def environment(self) -> dict[str, str]:
        return {
            TRUST_KEY: ",".join(key.export() for key in self.keys),
            BANK_DIGEST: ",".join(f"{name}={digest}" for name, digest in (self.digests or {}).items()),
        }


def _parse_digests(text: str) -> dict[str, str]:
    digests: dict[str, str] = {}
    position = 0
    while position < len(text):
        pin = _DIGEST_PIN.match(text, position)
        if pin is None or "=sha256:" in pin[1]:
            raise UsageError(f"{BANK_DIGEST} is not a list of NAME=sha256:DIGEST: see `probeid keys pin`")
        if digests.setdefault(pin[1], pin[2]) != pin[2]:
            raise UsageError(f"{BANK_DIGEST} gives two digests for {pin[1]!r}: keep one")
        position = pin.end()
    return digests
