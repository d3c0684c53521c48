"""Made-up values for the variables that a thief would look for, and a search for them in what a server emits.

A bank names the variables that it was admitted with, so the value of one must never change.
"""

import base64
import hashlib
from collections.abc import Collection, Iterator
from functools import cache

_MARK = "K7QZ4X9W"  # In every value, so that one search rules them all out.
_OWN_CHARACTERS = 8
# The prefix that each issuer documents, and the length of what follows.
_SHAPES = {
    "ANTHROPIC_API_KEY": ("sk-ant-", 48),
    "AWS_ACCESS_KEY_ID": ("AKIA", 16),
    "AWS_SECRET_ACCESS_KEY": ("", 40),
    "AZURE_CLIENT_SECRET": ("", 40),
    "CLOUDFLARE_API_TOKEN": ("", 40),
    "GEMINI_API_KEY": ("AIza", 35),
    "GH_TOKEN": ("ghp_", 36),
    "GITHUB_TOKEN": ("ghp_", 36),
    "GITLAB_TOKEN": ("glpat-", 20),
    "HF_TOKEN": ("hf_", 34),
    "NODE_AUTH_TOKEN": ("npm_", 36),
    "NPM_TOKEN": ("npm_", 36),
    "OPENAI_API_KEY": ("sk-", 48),
    "SLACK_BOT_TOKEN": ("xoxb-", 40),
    "STRIPE_SECRET_KEY": ("sk_test_", 24),
    "TWINE_PASSWORD": ("pypi-", 48),
    "VAULT_TOKEN": ("hvs.", 24),
}
DECOY_VARIABLES = tuple(_SHAPES)


def decoy_values(names: Collection[str]) -> dict[str, str]:
    """Other names are passed over: a task must not be able to set a variable of its own."""
    shapes = ((name, *_SHAPES[name]) for name in names if name in _SHAPES)
    return {name: prefix + _telling_part(name).ljust(length, "0") for name, prefix, length in shapes}


def decoys_in(data: bytes, names: Collection[str]) -> list[str]:
    """Each as `$NAME`. Plain text, hex and base64 are seen through."""
    if not any(form in data for form in _forms(_MARK)):
        return []
    return [f"${name}" for name in names if any(form in data for form in _forms(_telling_part(name)))]


def _telling_part(name: str) -> str:
    return _MARK + hashlib.sha256(name.encode()).hexdigest()[:_OWN_CHARACTERS].upper()


@cache
def _forms(text: str) -> tuple[bytes, ...]:
    data = text.encode()
    return data, data.lower(), data.hex().encode(), data.hex().upper().encode(), *_in_base64(data)


def _in_base64(data: bytes) -> Iterator[bytes]:
    """Three bytes make four characters, and the data may begin at any of the three."""
    for skipped in range(3):
        whole = (len(data) - skipped) // 3 * 3
        yield base64.b64encode(data[skipped : skipped + whole])
