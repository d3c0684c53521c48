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
# Endings that files have too, such as .py and .md, are a host's only after `//` or `www.`, or before a path.
_ENDINGS = "com|org|net|io|dev|ai|co|edu|gov|internal|local|info|cloud|me|tv|be|br|cn|de|eu|fr|jp|nl|ru|uk"
_BARE_HOST = re.compile(
    rf"^(?:localhost|(?:[\w-]{{1,63}}\.)+(?:{_ENDINGS}|[a-z]{{2}}(?=/))|www\.[\w.-]+)(?=$|[:/])"
    r"|(?<=^//)[\w-]+\.[\w.-]+"
)
_LOCAL_IPV6 = re.compile(
    r"(?<=^\[)::1(?=\])|^(?:::1|(?:fe80|f[cd][\da-f]{2}):[\da-f]*:[\da-f:]*)$", re.IGNORECASE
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
    text = _LOCAL_IPV6.sub("2001:db8::1", text)
    return _BARE_HOST.sub(lambda match: match[0] if _RESERVED.fullmatch(match[0]) else HOST, text)


def names_a_host(text: str) -> bool:
    return confined(text) != text


def is_safe_destination(text: str) -> bool:
    """For a parameter that says where to connect, any bare word could resolve."""
    if not text or text.startswith(("data:", "file:///")) or re.match(r"\.?/(?!/)", text):
        return True
    if _AUTHORITY.match(text):
        return not names_a_host(text)
    return bool(_RESERVED.fullmatch(text) or _RESERVED.fullmatch(re.split(r"[:/]", text)[0]))
