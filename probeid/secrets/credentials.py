"""Tells a credential from a setting, by its name or by its shape."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CREDENTIAL_WORD = re.compile(
    r"\w*(token|secret|password|passwd|passphrase)|(api|access|secret|private|license|auth)keys?"
    r"|key|pass|pwd|pat|jwt|sig|signature|auth|authorization|bearer|cookie|credentials?"
)
# These make the name a setting about a credential: `MAX_TOKEN`, `TOKEN_URL`, `SORT_KEY`.
_SETTING_BEFORE = re.compile(r"no|use|skip|allow|enable|disable|require|max|min")
_SETTING_AFTER = re.compile(
    r"path|file|dir|folder|url|uri|endpoint|host|port|name|type|mode|method|provider|prefix|scopes?|store"
    r"|limit|count|size|length|budget|ttl|timeout|expiry|enabled|disabled|required|user|username|sock"
)
_ORDINARY_KEY = re.compile(r"sort|primary|foreign|partition|cache|public|project|space|hot")
_SWITCH = re.compile(r"|true|false|yes|no|on|off|none|0|1", re.IGNORECASE)
_FILE_PATH = re.compile(r"(/|~/|\.\.?/|[A-Za-z]:\\)(.*\.\w{1,5}|(.*/)?\.\w.*)")

_ISSUED_TOKEN = re.compile(
    r"(?<![\w/@.-])(?:"
    r"(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|[sr]k_live_|[sr]k_test_|sk-|npm_|hf_|ntn_|sbp_|AIza)"
    r"(?=[\w-]*[0-9A-Z])[\w-]{20,}"
    r"|(?:AKIA|ASIA)[0-9A-Z]{16}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r")"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]+"
)
_SCHEME_TOKEN = re.compile(r"\b(?:Bearer\s+|Basic\s+(?=\S*[0-9=]))([\w.~+/=-]{8,})")
_URL_USER = re.compile(r"://([^\s/?#\"']*:[^\s/?#\"']+|[^\s/?#:@\"']{12,})@")
_URL_RAW_PASSWORD = re.compile(r"://([\w.%-]*+:(?!\d+[/?#,])[^\s\"'@]{1,256}+)@")  # Holds / or # unescaped.
_URL_PATH = re.compile(r"https?://[^\s/]+(/[^\s?#]*)")
_RANDOM_SEGMENT = re.compile(r"(?<=/)(?=[\w=-]*[a-z])(?=[\w=-]*[A-Z])(?=[\w=-]*\d)[\w=-]{24,}(?=/|$)")
_ASSIGNMENTS = (
    re.compile(r"(?<![\w.-])([\w.-]+)=([^\s&;#\"'?]+)"),  # A query or a connection string.
    re.compile(r"\"([\w.-]+)\"\s*:\s*\"((?:[^\"\\]|\\.)+)\""),  # JSON.
    re.compile(r"(?<!\S)(--[\w-]++) +[\"']?([^\s\"'$-][^\s\"']*)"),  # A command line in one word.
)


class Found(NamedTuple):
    """Where a credential stands in a text."""

    start: int
    end: int
    label: str


def words_in(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def names_credential(name: str) -> bool:
    words = words_in(name)
    if not words or name == "PWD" or _SETTING_BEFORE.fullmatch(words[0]):
        return False
    if _SETTING_AFTER.fullmatch(words[-1]):
        return False
    return any(
        _CREDENTIAL_WORD.fullmatch(word) and not (word == "key" and _ORDINARY_KEY.fullmatch(before))
        for before, word in zip(["", *words], words, strict=False)
    )


def is_credential(name: str, value: str) -> bool:
    """Whether the name says credential, and the value is neither a switch nor the path of a key file."""
    if "webhook" in name.lower() and value.startswith("https://"):  # Whoever knows the address may post.
        return True
    return names_credential(name) and not _SWITCH.fullmatch(value) and not _FILE_PATH.fullmatch(value)


def embedded_credentials(text: str) -> list[Found]:
    """The credentials inside a URL, a connection string, JSON or prose: in order, and not overlapping."""
    chosen: list[Found] = []
    for found in sorted(_candidates(text), key=lambda found: (found.start, -found.end)):
        if not chosen or found.start >= chosen[-1].end:
            chosen.append(found)
    return chosen


def _candidates(text: str) -> Iterator[Found]:
    for pattern in _ASSIGNMENTS:
        for match in pattern.finditer(text):
            if is_credential(match[1], match[2]):
                yield Found(*match.span(2), match[1])
    for match in (*_URL_USER.finditer(text), *_URL_RAW_PASSWORD.finditer(text)):
        yield Found(*match.span(1), "login")
    for match in _URL_PATH.finditer(text):
        for segment in _RANDOM_SEGMENT.finditer(text, *match.span(1)):
            yield Found(*segment.span(), "token")
    for match in _SCHEME_TOKEN.finditer(text):
        yield Found(*match.span(1), "token")
    for match in _ISSUED_TOKEN.finditer(text):
        yield Found(*match.span(), "token")
