"""Makes up a setting's value from its name and from what is said of it, for a server that runs offline."""

import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import urlsplit

from probeid.secrets.credentials import names_credential, words_in
from probeid.secrets.dummies import DUMMY, dummy_for, names_account
from probeid_sandbox.interface import DATA

# These steer the install, or say where code is looked for.
_NOT_THEIRS = re.compile(r"(npm_config|UV|PIP|LD)_.*|(PYTHON|NODE_)?PATH|PYTHONHOME", re.IGNORECASE)
_VARIABLE_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_SAID_CHARACTERS = 2000
_PRIVATE_KEY = re.compile(r"-----BEGIN PRIVATE KEY-----[\w+/=\\\n]+-----END", re.ASCII)
_own_keys: set[str] = set()  # Those made up in this process. An entry may set one that looks the same.

# The scheme, port and path of each, by the words of a name or else of a description.
_DATABASES = {
    r"postgres(ql)?|\bpg": ("postgresql", 5432, "/db"),
    r"mysql|mariadb": ("mysql", 3306, "/db"),
    r"redis|valkey": ("redis", 6379, ""),
    r"mongo": ("mongodb", 27017, "/db"),
    r"neo4j|neo j\b": ("bolt", 7687, ""),
}
_ADDRESS = re.compile(r"(url|uri|endpoint|dsn|connection( string)?|api base)$")
_HOST = re.compile(r"(host|hostname|domain)$")
_PATH = re.compile(r"(path|dir|director(y|ie)|folder|root)s?$")
_NUMBER = re.compile(r"\b(count|limit|size|timeout|seconds|ms|retries)$")
_PORT = re.compile(r"\b(pg)?port$")

_URL = re.compile(r"https?://[\w./:-]++(?![<{\[$])", re.ASCII)
_EXAMPLE = re.compile(
    r"(?i:(?<![\w./@-])(?:e\.g|example(?!\.\w)|for instance|such as|like|typically|defaults?(?: is| to)?)\b)"
)
_EXAMPLE_VALUE = re.compile(r"[.,:= ]+['\"`]?(\w[\w./:@-]*?)['\"`]?(?:[,)]|\.?$|\. | or )", re.ASCII)
_CHOICES = (
    re.compile(
        r"(?i:one of|options|values(?: are)?|either)[: ]+[\[({]?['\"`]?([\w.-]+)['\"`]?(?:,| or | ?\|)"
    ),
    re.compile(r"['\"`]([\w.-]+)['\"`](?:,| or| \|) ['\"`][\w.-]+['\"`]"),
)
_PREFIX = re.compile(r"(?i:start|begin)(?:s|ning|ing)? with:? ['\"`]?([\w.-]+?[_.-])(?:\.\.\.)?(?![\w-])")
_LENGTH = re.compile(r"(?:at least|exactly|minimum(?: of)?|be) (\d{2,3}) char")
_SAYS_SHAPE = re.compile(r"(?i)(?<!from )\b(uuid|guid|url|email)\b")
_SAYS_BOOLEAN = re.compile(r"(?i)\b(boolean|true or false)\b")
_SAYS_NUMBER = re.compile(r"(?i)\b(integer|numeric|int|(?:a|valid|expected) number)\b")


def may_set(variable: str) -> bool:
    """Whether a stranger may choose this variable's value."""
    return not _NOT_THEIRS.fullmatch(variable)


def is_variable_name(name: str) -> bool:
    return bool(_VARIABLE_NAME.fullmatch(name))


def names_path(name: str) -> bool:
    return bool(_PATH.search(" ".join(words_in(name))))


def path_for(name: str) -> str:
    """The fixture, or a new file in it."""
    is_file = re.search(r"\b(file|db|database|sqlite)( path)?$", " ".join(words_in(name)))
    return f"{DATA}/{DUMMY}" if is_file else DATA


def value_for(name: str, said: str = "", *, is_secret: bool = False, is_number: bool = False) -> str:
    """`said` is its description, or the server's complaint. Only plain words are ever taken from that."""
    words, said = " ".join(words_in(name)), said[:_SAID_CHARACTERS]
    if place := None if names_credential(name) else _place(name, words, said):
        return place
    if _SAYS_BOOLEAN.search(said) and not names_credential(name):
        return "false"
    if is_number or _NUMBER.search(words) or _SAYS_NUMBER.search(said):
        return next(filter(str.isdigit, _examples(said)), "1")
    if names_account(name) or is_secret:
        return _credential(name, said)
    if names_path(name) or re.search(r"\bfile$", words):
        return path_for(name)
    choices = (found[1] for pattern in _CHOICES for found in pattern.finditer(said))
    return next(chain(choices, _examples(said)), None) or _dummy(name, *_SAYS_SHAPE.findall(said))


def is_made_anew(new: str, old: str) -> bool:
    """Whether they are the same but for private keys made up here, which are new each time."""
    is_own = _own_keys.issuperset(_PRIVATE_KEY.findall(new))
    return is_own and _PRIVATE_KEY.split(new) == _PRIVATE_KEY.split(old)


def _dummy(*names: str) -> str:
    value = dummy_for(*names)
    _own_keys.update(_PRIVATE_KEY.findall(value))
    return value


def _place(name: str, words: str, said: str) -> str | None:
    """For a port, a host or an address. A database on `localhost` is run beside the server."""
    kinds = (
        kind for text in (words, said.lower()) for key, kind in _DATABASES.items() if re.search(key, text)
    )
    scheme, port, path = next(kinds, ("", 443, ""))
    if _PORT.search(words):
        return str(port)
    is_host = bool(_HOST.search(words))
    if is_host and (scheme or not re.search(r"(?i)\burl\b|://", said)):
        return "localhost" if scheme else next(_examples(said), urlsplit(dummy_for("URL")).netloc)
    if not is_host and not _ADDRESS.search(words):
        return None
    if scheme:
        return f"{scheme}://{DUMMY}@localhost{path}"
    # A server may check the address against its vendor's domain.
    return next(filter(_is_public_url, _examples(said)), _dummy(name if names_account(name) else "URL"))


def _credential(name: str, said: str) -> str:
    value = _dummy(name)
    if (prefix := _PREFIX.search(said)) and not value.startswith(prefix[1]):
        value = prefix[1] + value
    return value.ljust(int(length[1]), "0") if (length := _LENGTH.search(said)) else value


def _examples(said: str) -> Iterator[str]:
    for mark in _EXAMPLE.finditer(said):
        rest = said[mark.end() :].partition("\n")[0]
        if url := _URL.match(rest.lstrip(".,:= '\"`")):
            yield url[0].rstrip(".:")
        elif value := _EXAMPLE_VALUE.match(rest):
            yield value[1]


def _is_public_url(text: str) -> bool:
    """Only a name that looks public is led to the sandbox's recorder."""
    return bool(re.match(r"https?://[\w.-]+\.(?!local\b)[a-z]+(/|$)", text))
