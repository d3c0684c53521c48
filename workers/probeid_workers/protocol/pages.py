"""A list that a server gives page by page."""

from probeid import limits
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.framing import check_flood
from probeid_workers.protocol.transport import NoAnswerError


class Pages:
    """Gathers the items under one key, within the limits on a listing."""

    def __init__(self, key: str = "tools", *, follows_empty_cursor: bool = False) -> None:
        self.items: list[Json] = []
        self.next_params: JsonObject = {}
        self.complete = False
        self._key = key
        self._follows_empty_cursor = follows_empty_cursor
        self._count = self._bytes = 0

    @property
    def may_be_past_the_end(self) -> bool:
        """An empty cursor is a valid one, but many servers mean "no more" by it, and then start again."""
        return self.next_params == {"cursor": ""}

    def add(self, page: Json, size: int = 0) -> None:
        """Raises `NoAnswerError`. `size` is for a caller whose transport does not bound the bytes."""
        if not isinstance(page, dict):
            raise self.malformed()
        items = page.get(self._key)
        items = [] if items is None and self._key != "tools" else items  # As Go writes an empty list.
        if not isinstance(items, list):
            raise self.malformed()
        cursor = page.get("nextCursor")
        if self.may_be_past_the_end:
            items = [one for one in items if one not in self.items]
            cursor = cursor if items else None
        self.items += items
        self.next_params = {"cursor": cursor}
        # Zero may be the number of a page.
        self.complete = not (cursor or type(cursor) is int or (cursor == "" and self._follows_empty_cursor))
        self._count, self._bytes = self._count + 1, self._bytes + size
        check_flood(self._bytes)
        if len(self.items) > limits.TOOLS_PER_SERVER:
            if self._key != "resources":
                raise NoAnswerError("garbage", f"listed over {limits.TOOLS_PER_SERVER} {self._key}")
            self.complete = True  # These are data, of which there may be any amount.
        if self._count >= limits.LISTING_PAGES and not self.complete:
            raise NoAnswerError("garbage", f"listed its {self._key} on over {limits.LISTING_PAGES} pages")

    def malformed(self) -> NoAnswerError:
        return NoAnswerError("garbage", f"sent a malformed list of {self._key}")
