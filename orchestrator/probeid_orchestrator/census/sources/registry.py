"""Lists the items of an MCP registry's API, or of `server.json` files."""

import json
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from probeid import limits
from probeid.errors import CouldNotRunError, UsageError
from probeid.model.values import Json
from probeid_orchestrator.census.sources import lenient_json
from probeid_orchestrator.configs.syntax import jsonc
from probeid_orchestrator.text_files import read_text

_NOT_SEARCHED = ("node_modules", ".git", ".venv", ".probeid")


def is_url(source: str) -> bool:
    return "://" in source


def items(source: str, updated_since: datetime | None = None) -> Iterator[tuple[str, Json]]:
    """Each item with its place, which stands in for the name of one that has none. It may be an error."""
    if is_url(source):
        return _from_api(source, updated_since)
    path = Path(source)
    return _from_folder(path) if path.is_dir() else _from_file(path, path.name)


def _from_api(url: str, updated_since: datetime | None) -> Iterator[tuple[str, Json]]:
    from probeid_orchestrator.census import web

    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    if not path.endswith("/servers"):
        path += "/servers" if re.search(r"/v\d[\d.]*$", path) else "/v0.1/servers"
    endpoint = parts._replace(path=path, query="", fragment="").geturl()
    query = {"limit": str(limits.REGISTRY_PAGE_ENTRIES), "version": "latest", "include_deleted": "true"}
    query |= parse_qsl(parts.query)
    if updated_since is not None:
        query["updated_since"] = updated_since.astimezone(UTC).isoformat().replace("+00:00", "Z")
    cursors: set[str] = set()
    with web.open_client() as client:
        for number in range(1, limits.REGISTRY_PAGES + 1):
            try:
                listed, cursor = _page(web.request(client, endpoint, query=query))
            except CouldNotRunError as error:
                raise CouldNotRunError(f"Cannot list page {number} of the registry: {error}.") from None
            yield from ((f"page {number}, entry {place}", item) for place, item in enumerate(listed, 1))
            if not cursor:
                return
            if cursor in cursors:
                break
            cursors.add(cursor)
            query["cursor"] = cursor
    raise CouldNotRunError(f"The registry at {web.origin(url)} gives cursors that never reach its last page.")


def _page(body: bytes) -> tuple[list[Json], str]:
    try:
        page = lenient_json.loads(body.decode("utf-8-sig", "replace"))
        listed, metadata = page["servers"] or [], page.get("metadata") or {}
        cursor = metadata.get("nextCursor") or metadata.get("next_cursor") or ""
        is_cursor = cursor.isprintable() and len(cursor) <= limits.REGISTRY_CURSOR_CHARACTERS
        if isinstance(listed, list) and is_cursor:
            return listed, cursor
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise CouldNotRunError('its answer is not {"servers": [...]}; check the URL')


def _from_folder(folder: Path) -> Iterator[tuple[str, Json]]:
    """Each file may come from another author, so one that cannot be read is listed and stops nothing."""
    for file in _files(folder):
        place = file.relative_to(folder).as_posix()
        try:
            yield from _from_file(file, place)
        except UsageError as error:
            yield place, error


def _files(path: Path) -> list[Path]:
    """Every `server.json` below a folder and, if it has none at its top, the JSON files there."""
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
        at_top = Path(folder) == path and "server.json" not in names
        wanted = (name for name in names if name == "server.json" or (at_top and name.endswith(".json")))
        found += [file for name in wanted if (file := Path(folder, name)).is_file() and not file.is_symlink()]
    if not found:
        raise UsageError(f"There is no server.json in {path}.")
    return sorted(found)


def _from_file(file: Path, place: str) -> Iterator[tuple[str, Json]]:
    """One entry, a list of them, a saved page of the API, or any of those on each line."""
    found = 0
    for document in _documents(file):
        listed = document.get("servers", [document]) if isinstance(document, dict) else document
        if isinstance(document, dict) and ("mcpServers" in document or isinstance(listed, dict)):
            raise UsageError(f"{file} is an MCP client config: give it to --config.")
        if not isinstance(listed, list):
            raise UsageError(f"{file} holds neither a server.json nor a list of them.")
        for item in listed:
            found += 1
            yield f"{place}, entry {found}", item


def _documents(file: Path) -> list[Json]:
    try:
        text = jsonc.as_plain_json(read_text(file))
        try:
            return [lenient_json.loads(text)] if text.strip() else [None]
        except json.JSONDecodeError as error:
            if error.msg != "Extra data" or "\n" in text[: error.pos].strip():
                raise
    except json.JSONDecodeError as error:
        raise _not_json(file, error.lineno, error) from None
    documents = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            documents += [lenient_json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise _not_json(file, number, error) from None
    return documents


def _not_json(file: Path, line: int, error: json.JSONDecodeError) -> UsageError:
    return UsageError(f"{file}, line {line}: this is not JSON ({error.msg.lower()}).")
