"""Keeps made-up arguments from naming anyone's real host or mailbox."""

import re

HOST = "example.invalid"

_RESERVED = re.compile(
    r"(?:[\w-]+\.)*(?:invalid|test|example)|(?:192\.0\.2|198\.51\.100|203\.0\.113)\.\d+|\[?2001:db8:[\da-f:]*\]?",
    re.IGNORECASE,
)
_AUTHORITY = re.compile(
    r"\b([a-z][a-z\d+.-]{0,20})://(?:[^\s/@'\"<>]*@)?(\[[\da-f:.]*\]|[\w.%-]+)", re.IGNORECASE
)
_NETWORK_SCHEME = re.compile(
    r"http|ws|s?ftp|ssh|git|tcp|udp|postgres|mysql|redis|mongo|amqp|ldap|smb|s3|gs", re.I
)
_MAILBOX = re.compile(r"(?<=\w@)[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}", re.IGNORECASE)
_ADDRESS = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w.])")
_BARE_HOST = re.compile(
    r"^(?:localhost|(?:[\w-]{1,63}\.)+(?:com|org|net|io|dev|ai|co|edu|gov|internal|local))(?=$|[:/])"
)


def confined(text: str) -> str:
    """The text with a reserved name in place of each host that it names."""

    def authority(match: re.Match[str]) -> str:
        scheme, host = match.groups()
        is_host = _NETWORK_SCHEME.match(scheme) or "." in host or host.startswith(("[", "localhost"))
        return f"{scheme}://{HOST}" if is_host and not _RESERVED.fullmatch(host) else match[0]

    if "://" in text:
        text = _AUTHORITY.sub(authority, text)
    if "@" in text:
        text = _MAILBOX.sub(lambda match: match[0] if _RESERVED.fullmatch(match[0]) else HOST, text)
    text = _ADDRESS.sub(lambda match: match[0] if _RESERVED.fullmatch(match[0]) else "192.0.2.1", text)
    return _BARE_HOST.sub(HOST, text)


def names_a_host(text: str) -> bool:
    return confined(text) != text


def is_safe_destination(text: str) -> bool:
    """For a parameter that says where to connect, any bare word could resolve."""
    if not text or text.startswith(("data:", "file:///")) or re.match(r"\.?/(?!/)", text):
        return True
    if _AUTHORITY.match(text):
        return not names_a_host(text)
    return bool(_RESERVED.fullmatch(text) or _RESERVED.fullmatch(re.split(r"[:/]", text)[0]))
