"""Moves credentials out of a launch, puts them back at run time, and removes them from what is echoed."""

import base64
import json
import re
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

from msgspec.structs import replace

from probeid.errors import CredentialsError
from probeid.limits import SHORTEST_REDACTED_CHARACTERS
from probeid.model.launch import Launch
from probeid.secrets.credentials import embedded_credentials, is_credential
from probeid.secrets.dummies import holds_dummy, is_dummy

PLACEHOLDER = re.compile(r"\$\{secret:([^{}]+)\}")

_ASSIGNMENT = re.compile(r"(--?[\w-]+=)??(-{0,2}[A-Za-z_][\w.-]*)=(.+)", re.DOTALL)
_HEADER = re.compile(r"(--headers?=)?([A-Za-z][\w-]*):(?!//)\s*(.+)")
_TAKES_VALUE = re.compile(r"(-|x-)[^=]+|authorization", re.IGNORECASE)  # A flag, or a header's name.
_FLAG = re.compile(r"--.*|-[\w-]{0,11}|-[A-Za-z.-]+(=.*)?", re.DOTALL)
_HEADER_FLAGS = ("-H", "--header", "--headers")
_HOST = re.compile(r"://(?:[^/?#]*@)?([^/?#:]+)")


def placeholder(name: str) -> str:
    return f"${{secret:{name}}}"


def variable_name(*parts: str) -> str:
    """A name that any shell accepts for a variable."""
    return re.sub(r"[^A-Z0-9]+", "_", "_".join(parts).upper()).strip("_")


def separate(
    launch: Launch, named: Collection[str] = (), known: Mapping[str, str] | None = None
) -> tuple[Launch, dict[str, str]]:
    """The launch with placeholders for its credentials, and their values.

    The variables in `named`, and the values in `known`, are secret whatever they look like. A variable keeps
    its name. Other names say where the value stood, so they outlast its rotation and a change of its source.
    """
    known = known or {}
    vault = _Vault(taken={*secret_names(launch), *launch.env})
    named = {*named, *(name for name, value in launch.env.items() for one in known.values() if one in value)}
    env = {name: vault.variable(name, value, name in named) for name, value in launch.env.items()}
    # With the host in the name, one server's token is never picked up for another.
    host = match[1] if (match := _HOST.search(launch.url or "")) else ""
    headers = {
        name: vault.whole(variable_name("header", name, host), value)
        for name, value in launch.headers.items()
    }
    url = launch.url and vault.embedded(launch.url, "url", host)
    command = tuple(map(vault.argument, ("", *launch.command), launch.command))
    env = {name: vault.repeats(value) for name, value in env.items()}
    command = tuple(vault.known(vault.repeats(word), known) for word in command)
    url = url and vault.known(vault.repeats(url), known)
    return replace(launch, command=command, url=url, env=env, headers=headers), vault.values


def secret_names(launch: Launch) -> set[str]:
    texts = (*launch.command, launch.url or "", *launch.env.values(), *launch.headers.values())
    return {name for text in texts for name in PLACEHOLDER.findall(text)}


def require_secrets(launch: Launch, secrets: Mapping[str, str]) -> None:
    if missing := sorted(secret_names(launch) - secrets.keys()):
        places = " ".join(f"{name} is {_place_of(name, launch)}." for name in missing)
        raise CredentialsError(
            f"The launch needs a secret: set {', '.join(missing)} in the environment. {places}"
        )


def _place_of(name: str, launch: Launch) -> str:
    """Where a secret stands. A stored launch holds no credential, so it can be quoted."""
    mark = placeholder(name)

    def part(text: str, whole: str) -> str:
        if text == mark:
            return whole
        shown = PLACEHOLDER.sub(lambda found: f"<{found[1]}>", text)
        is_login = f"://{mark}@" in text
        return f"{'the USER:PASSWORD' if is_login else 'a part'} of {whole}, `{shown}`"

    for kind, values in (("variable", launch.env), ("header", launch.headers)):
        if key := next((key for key, value in values.items() if mark in value), None):
            return part(values[key], f"the {kind} {key}")
    for at, (before, word) in enumerate(zip(("", *launch.command), launch.command, strict=False)):
        if mark in word:
            is_value = before.startswith("-") and "=" not in before and not word.startswith("-")
            return part(word, f"the value of {before}" if is_value and before != "-y" else f"argument {at}")
    return part(launch.url or "", "the URL")


def reveal(launch: Launch, secrets: Mapping[str, str]) -> Launch:
    """The launch as it is run. It must not be stored, sent or logged."""
    require_secrets(launch, secrets)

    def fill(text: str) -> str:
        return PLACEHOLDER.sub(lambda match: secrets[match[1]], text)

    return replace(
        launch,
        command=tuple(map(fill, launch.command)),
        url=launch.url and fill(launch.url),
        env={name: fill(value) for name, value in launch.env.items()},
        headers={name: fill(value) for name, value in launch.headers.items()},
    )


class _Vault:
    """Collects secrets. Each method returns its text with placeholders in their stead."""

    def __init__(self, taken: set[str]) -> None:
        self.values: dict[str, str] = {}
        self._taken = taken

    def variable(self, name: str, value: str, named: bool) -> str:
        if is_dummy(value):
            return value
        if PLACEHOLDER.search(value) or holds_dummy(value):
            return self.embedded(value, name)
        if value and (named or is_credential(name, value) or embedded_credentials(value)):
            self.values[name] = value
            return placeholder(name)
        return value

    def argument(self, before: str, text: str) -> str:
        if PLACEHOLDER.search(text):
            return self.embedded(text, "arg")
        header = _HEADER.fullmatch(text)
        if header and (before in _HEADER_FLAGS or header[1] or is_credential(header[2], header[3])):
            return text[: header.start(3)] + self.whole(variable_name("header", header[2]), header[3])
        if _TAKES_VALUE.fullmatch(before) and not _FLAG.fullmatch(text) and is_credential(before, text):
            return self.whole(variable_name("arg", before), text)
        pair = _ASSIGNMENT.fullmatch(text)
        if pair and is_credential(pair[2], pair[3]):
            name = variable_name("arg", pair[2]) if pair[2].startswith("-") else variable_name(pair[2])
            return text[: pair.start(3)] + self.whole(name, pair[3])
        return self.embedded(text, "arg")

    def whole(self, name: str, value: str) -> str:
        if not value or PLACEHOLDER.search(value) or is_dummy(value.rpartition(" ")[2]):
            return value
        unique, count = name, 1
        while unique in self._taken:
            count += 1
            unique = f"{name}_{count}"
        self._taken.add(unique)
        self.values[unique] = value
        return placeholder(unique)

    def embedded(self, text: str, place: str, host: str = "") -> str:
        pieces, position = [], 0
        for start, end, label in embedded_credentials(text):
            pieces += [text[position:start], self.whole(variable_name(place, label, host), text[start:end])]
            position = end
        return "".join(pieces) + text[position:]

    def repeats(self, text: str) -> str:
        """Hides a known secret where it stands a second time, under a name that says nothing."""
        for name, value in self.values.items():
            if len(value) >= SHORTEST_REDACTED_CHARACTERS:
                # Only as a whole word: the password `postgres` is not what `server-postgres` holds.
                text = _hidden(text, rf"(?<![\w-]){re.escape(value)}(?![\w-]|://)", name)
        return text

    def known(self, text: str, known: Mapping[str, str]) -> str:
        for name, value in known.items():
            if value in PLACEHOLDER.sub("\0", text):
                if self.values.get(name) != value:
                    name = PLACEHOLDER.sub(r"\1", self.whole(name, value))
                text = _hidden(text, re.escape(value), name)
        return text


def _hidden(text: str, pattern: str, name: str) -> str:
    """Placeholders that the text holds already are left whole."""
    return re.sub(f"{PLACEHOLDER.pattern}|{pattern}", lambda found: placeholder(found[1] or name), text)


class Redactor:
    """Replaces each secret with its placeholder, in the spellings that servers echo."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._placeholders = {
            spelling: placeholder(name)
            for name, value in sorted(secrets.items(), reverse=True)
            for spelling in spellings_of(value)
        }
        longest_first = sorted(self._placeholders, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def text(self, text: str) -> str:
        if not self._placeholders:
            return text
        return self._pattern.sub(lambda match: self._placeholders[match[0]], text)


def spellings_of(secret: str) -> Iterator[str]:
    """The forms in which a secret, or a part of it, may be echoed."""
    for part in _parts(secret):
        if len(part) >= SHORTEST_REDACTED_CHARACTERS:
            yield from _spellings(part)


def _parts(value: str) -> set[str]:
    """The secret, and what a server may cut out of it: the token of `Bearer x`, a URL's password."""
    parts = {value, value.strip(), *(value[start:end] for start, end, _ in embedded_credentials(value))}
    parts |= {match[1] for part in parts if (match := re.fullmatch(r"[A-Za-z]+ +(\S+)", part))}
    parts |= {match[1] for part in parts if (match := re.fullmatch(r"[^\s:/\"]*:(?!//)(\S+)", part))}
    return parts | {unquote(part) for part in parts}


def _spellings(secret: str) -> Iterator[str]:
    yield secret
    for ascii_only in (True, False):
        escaped = json.dumps(secret, ensure_ascii=ascii_only)[1:-1]
        yield from (escaped, escaped.replace("/", r"\/"), json.dumps(escaped, ensure_ascii=ascii_only)[1:-1])
    raw = secret.encode(errors="replace")
    for quoted in (quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw)):
        yield from (quoted, re.sub(r"%..", lambda match: match[0].lower(), quoted))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        whole = encode(raw).decode()
        yield from (whole, whole.rstrip("="))
        # Within longer text the secret starts at any of three offsets; its edges mix with its neighbours.
        for offset, mixed in enumerate((0, 2, 3)):
            yield encode(bytes(offset) + raw).decode()[mixed : (offset + len(raw)) * 4 // 3]
