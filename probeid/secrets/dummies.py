"""Made-up credentials, so that a server starts without an account. They are no secrets, and open nothing."""

import base64
import json
import re
from collections.abc import Callable

from probeid.secrets.credentials import names_credential, words_in

DUMMY = "probeid-placeholder"

# Every dummy holds one of these, whichever its alphabet allows. Each has a counterpart of the same shape.
_LETTERS, _HEX = "PROBEIDPLACEHOLD", b"probei".hex()
_MARKS = {DUMMY: DUMMY.upper(), _LETTERS: "ANOTHERPLACEHOLD", _HEX: b"anothe".hex()}

_DATABASE = r"(postgres|postgresql|pg|database|db) (url|uri|dsn|connection string)"
_HOST = f"{DUMMY}.example.invalid"
_EMAIL = f"{DUMMY}@example.invalid"
_PEM_START, _JSON_START = "-----BEGIN PRIVATE KEY-----", f'{{"project_id": "{DUMMY}"'


def _token(prefix: str, length: int) -> str:
    return prefix + _LETTERS.ljust(length, "0")


def _web_token() -> str:
    parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": DUMMY, "exp": 4_102_444_800})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
    return ".".join((*encoded, _token("", 43)))


def _private_key() -> str:
    """A real key, since a server signs with it. Readers of PEM ignore the text after its end."""
    from cryptography.hazmat.primitives import serialization  # Slow to import, and seldom needed.
    from cryptography.hazmat.primitives.asymmetric import rsa

    pem = rsa.generate_private_key(65_537, 2_048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return f"{pem.decode()}{DUMMY}\n"


def _key_document() -> str:
    fields = {"type": "service_account", "client_id": DUMMY, "client_secret": DUMMY, "client_email": _EMAIL}
    key = {"private_key": _private_key(), "token_uri": f"https://{_HOST}/token"}
    return json.dumps({"project_id": DUMMY, **fields, **key})


# By the words of a variable's name. The first that is found decides.
_SHAPES: dict[str, str | Callable[[], str]] = {
    f"{_DATABASE}$": f"postgresql://{DUMMY}@localhost/db",
    r"(url|uri|endpoint|webhook|dsn)$": f"https://{_HOST}",
    r"e?mail( address)?$": _EMAIL,
    r"json|service account( key)?$": _key_document,
    r"hex|(wallet|eth|evm) .*key": _HEX.ljust(64, "0"),
    r"pem|private key$": _private_key,
    r"jwt$|jwt token|id token": _web_token(),
    r"uuid|guid|(tenant|client|subscription) id": f"00000000-0000-4000-8000-{_HEX}",
    # The prefixes and lengths that issuers document, and that their clients check.
    r"(github|gh) (.* )?(token|pat)": _token("ghp_", 36),
    r"gitlab (.* )?(token|pat)": _token("glpat-", 20),
    r"slack (.* )?app token": _token("xapp-", 40),
    r"slack (.* )?user token": _token("xoxp-", 40),
    r"slack (.* )?token": _token("xoxb-", 40),
    r"stripe (.* )?key": _token("sk_test_", 24),
    r"anthropic (.* )?key": _token("sk-ant-", 48),
    r"openai (.* )?key": _token("sk-", 48),
    r"(google|gemini) (.* )?api key": _token("AIza", 35),
    r"(hf|huggingface) (.* )?token": _token("hf_", 34),
    r"notion (.* )?(token|key)": _token("ntn_", 46),
    r"npm (.* )?token": _token("npm_", 36),
    r"access key id": _token("AKIA", 16),
}
_FIXED = {DUMMY, *(shape for shape in _SHAPES.values() if isinstance(shape, str))}
_PART_OF_ACCOUNT = re.compile(
    r"\b(webhook( url)?|dsn|e?mail|username|(client|tenant|account|subscription) s?id"
    rf"|{_DATABASE}|service account( json)?)$"
)


def names_account(name: str) -> bool:
    """Whether a variable holds a credential, or something else that only an account gives."""
    return names_credential(name) or bool(_PART_OF_ACCOUNT.search(" ".join(words_in(name))))


def dummy_for(*names: str) -> str:
    """In the shape that the first telling name suggests."""
    for words in (" ".join(words_in(name)) for name in names):
        for pattern, shape in _SHAPES.items():
            if re.search(rf"\b(?:{pattern})\b", words):
                return shape if isinstance(shape, str) else shape()
    return DUMMY


def holds_dummy(text: str) -> bool:
    return any(mark in text for mark in _MARKS)


def is_dummy(text: str) -> bool:
    return text in _FIXED or (text.startswith((_PEM_START, _JSON_START)) and DUMMY in text)


def with_other_dummies(text: str) -> str:
    """As another user would have it."""
    for mark, other in _MARKS.items():
        text = text.replace(mark, other)
    return text
