"""A bound on the work of unpacking what a server sent. A small answer or file can hold a great deal."""

import zlib

from probeid import limits

GZIP_MAGIC = b"\x1f\x8b"


class Allowance:
    """All the layers and parts of one value draw on it, so neither nesting nor repeating multiplies a bomb.

    What it does not cover stays packed, and is still compared, by digest.
    """

    __slots__ = ("left",)

    def __init__(self) -> None:
        self.left = limits.UNPACKED_BYTES

    @property
    def spent(self) -> int:
        return limits.UNPACKED_BYTES - self.left

    def spend(self, size: int = 0, *, values: int = 0) -> bool:
        """False, and nothing is spent, if there is not that much."""
        cost = size + values * limits.VALUE_BYTES
        if cost > self.left:
            return False
        self.left -= cost
        return True

    def forfeit(self) -> None:
        """After a failure that may have taken all there is. Halving bounds any number of those together."""
        self.left //= 2

    def inflate(self, data: bytes) -> bytes | None:
        """The content of exactly one gzip or zlib stream. None for anything else, and for a bomb."""
        is_zlib = len(data) > 1 and data[0] & 0x8F == zlib.DEFLATED and int.from_bytes(data[:2]) % 31 == 0
        if not (is_zlib or data.startswith(GZIP_MAGIC)):
            return None
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        try:
            content = stream.decompress(data, self.left + 1)
            if stream.eof and not stream.unused_data and self.spend(len(content)):
                return content
        except zlib.error:
            pass
        self.forfeit()
        return None
