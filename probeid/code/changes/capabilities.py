"""What a piece of code could do beyond computing an answer, going by the names in it."""

import re
from collections.abc import Collection

from probeid.model.comparison import Capability

_EITHER: dict[Capability, str] = {
    "credential path": r"\.(ssh|aws|azure|gnupg|kube|docker|npmrc|pypirc|netrc|git-credentials)[\"'`/]"
    r"|\bid_(rsa|ecdsa|ed25519)\b|\.config/(gcloud|gh)\b",
}
_PYTHON: dict[Capability, str] = {
    "process": r"\b(subprocess|pexpect|create_subprocess_\w+|os\.(system|popen|fork|exec\w+|\w*spawn\w*))\b",
    "network": r"\b(import|from) +(socket|requests|httpx|aiohttp|urllib3|smtplib|ftplib|http\.client)\b"
    r"|\b(urlopen|open_connection|create_connection|(requests|httpx)\.(get|post|put|request))\(",
    "eval": r"(?<![\w.])(eval|exec|__import__)\(|\b(marshal|pickle)\.loads?\(",
    "native code": r"\b(ctypes|cffi)\b",
    "hash": r"\b(hashlib|hmac|crc32|adler32)\b",
}
_JAVASCRIPT: dict[Capability, str] = {
    "process": r"\b(child_process|worker_threads|execSync|execFile(Sync)?|spawnSync)\b"
    r"|(?<![\w.$])(exec|spawn)\(",
    "network": r"\b(fetch|WebSocket|https?\.(request|get)|net\.connect)\("
    r"""|(require\(|import\(|from ?)["'](node:)?"""
    r"""(https?|http2|net|tls|dgram|dns|axios|undici|node-fetch)["']""",
    "eval": r"""(?<![\w.$])(eval|Function)\(|\brunIn\w*Context\(|["']node:vm["']""",
    "native code": r"""\b(dlopen|WebAssembly)\b|\.node["']""",
    "hash": r"\b(createHash|createHmac|subtle\.digest|crypto\.hash)\b",
}
_PATTERNS = {
    is_python: {name: re.compile(pattern) for name, pattern in (own | _EITHER).items()}
    for is_python, own in ((True, _PYTHON), (False, _JAVASCRIPT))
}

# Having run such code says little: what it goes on to run, or the input that it waits for, cannot be seen.
UNFOLLOWED: frozenset[Capability] = frozenset({"process", "eval", "native code", "hash"})


def capabilities_in(text: str, *, is_python: bool, beside: Collection[Capability] = ()) -> set[Capability]:
    """Those in `beside` are not looked for."""
    return {
        name for name, pattern in _PATTERNS[is_python].items() if name not in beside and pattern.search(text)
    }
