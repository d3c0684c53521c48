"""Opens a file of replies, and hands it to the reader of its format."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from probeid import limits
from probeid.errors import UsageError
from probeid.model.upstream import KnownReply
from probeid.model.values import Json
from probeid_orchestrator.configs.syntax.errors import broken_json
from probeid_orchestrator.configs.syntax.yaml_text import load_yaml
from probeid_orchestrator.known_replies.har import har_replies
from probeid_orchestrator.known_replies.openapi import openapi_replies
from probeid_orchestrator.text_files import decode

_SHORTEN = "Keep only the requests that the server sends."


def read_replies(paths: Iterable[str | Path]) -> tuple[KnownReply, ...]:
    """The successful replies of all the files, without credentials."""
    return tuple(reply for path in paths for reply in _read(Path(path)))


def _read(path: Path) -> list[KnownReply]:
    replies: dict[bytes, KnownReply] = {}
    size = 0
    try:
        for reply in _replies(path, _document(path)):
            encoded = msgspec.json.encode(reply)
            size += len(encoded) * (encoded not in replies)
            replies[encoded] = reply
            if len(replies) > limits.KNOWN_REPLIES or size > limits.KNOWN_REPLIES_BYTES:
                raise UsageError(
                    f"{path} holds over {limits.KNOWN_REPLIES:,} replies, or over "
                    f"{limits.KNOWN_REPLIES_BYTES // limits.MIB} MiB of them. {_SHORTEN}"
                )
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.") from None
    except UnicodeEncodeError:
        raise UsageError(f"{path} holds half of a surrogate pair.") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}.") from None
    if not replies:
        raise UsageError(
            f"{path} holds no successful reply with a schema or a text body of at most "
            f"{limits.KNOWN_REPLY_BYTES // limits.KIB} KiB. A HAR file must be saved with its content."
        )
    return list(replies.values())


def _replies(path: Path, document: Json) -> Iterator[KnownReply]:
    keys = document.keys() if isinstance(document, dict) else set()
    if "log" in keys:
        return har_replies(document)
    if keys & {"openapi", "swagger"}:
        return openapi_replies(document)
    raise UsageError(
        f"{path} is neither a HAR file nor an OpenAPI document: it has no `log`, `openapi` or `swagger`."
    )


def _document(path: Path) -> Json:
    try:
        with path.open("rb") as file:
            raw = file.read(limits.REPLIES_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(raw) > limits.REPLIES_FILE_BYTES:
        raise UsageError(f"{path} is over {limits.REPLIES_FILE_BYTES // limits.MIB} MiB. {_SHORTEN}")
    text = re.sub(r"\r\n?", "\n", decode(raw, path))
    if path.suffix.lower() in (".yaml", ".yml") or not text.lstrip().startswith(("{", "[")):
        return _yaml(path, text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise broken_json(path, text, error) from None


def _yaml(path: Path, text: str) -> Json:
    if len(text) > limits.REPLIES_YAML_CHARACTERS:
        raise UsageError(f"{path} is too large to read as YAML. Convert it to JSON.")
    return load_yaml(path, text)
