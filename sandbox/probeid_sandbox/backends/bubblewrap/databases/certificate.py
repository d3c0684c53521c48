"""A database's own TLS certificate, which only its sandbox trusts."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM
_VALID = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)  # Wherever the clock is moved.


def self_signed(subject: str, hosts: Iterable[str]) -> tuple[bytes, bytes]:
    """A certificate for these hosts, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, subject)])
    names = x509.SubjectAlternativeName([_alternative_name(host) for host in hosts if host.isascii()])
    draft = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *_VALID)
    signed = draft.add_extension(names, critical=False).sign(key, hashes.SHA256())
    secret = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return signed.public_bytes(_PEM), secret


def _alternative_name(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_address(host))
    return x509.DNSName(host)
