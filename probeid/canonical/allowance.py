"""A bound on the work of unpacking what a server sent. A small answer or file can hold a great deal."""

import zlib

from probeid import limits

GZIP_MAGIC = b"\x1f\x8b"
_STEP_BYTES = 256  # Inflated at a time, so that the cost of a failure is known.
_MOST_EXPANSION = 1032  # Of DEFLATE.


class Allowance:
    """How many bytes may still be unpacked for one value, over all its layers and parts.

    So neither nesting nor repeating multiplies a bomb. What is left packed is still compared, by digest.
    """

    __slots__ = ("_granted", "left")

    def __init__(self, size: int | None = None) -> None:
        self._granted = self.left = limits.UNPACKED_BYTES if size is None else size

    @property
    def spent(self) -> int:
        return self._granted - self.left

    def spend(self, size: int = 0, *, values: int = 0) -> bool:
        """False, and nothing is spent, if there is not that much."""
        cost = size + values * limits.VALUE_BYTES
        if cost > self.left:
            return False
        self.left -= cost
        return True

    def forfeit(self, size: int) -> None:
        """For work that came to nothing. Half is always left for the rest, and still bounds such work."""
        self.left -= min(size, self.left // 2)

    def inflate(self, data: bytes) -> bytes | None:
        """The content of exactly one gzip or zlib stream. None for anything else, and for a bomb."""
        is_zlib = len(data) > 1 and data[0] & 0x8F == zlib.DEFLATED and int.from_bytes(data[:2]) % 31 == 0
        if not (is_zlib or data.startswith(GZIP_MAGIC)):
            return None
        stream, content = zlib.decompressobj(zlib.MAX_WBITS | 32), bytearray()
        try:
            for start in range(0, len(data), _STEP_BYTES):
                content += stream.decompress(data[start : start + _STEP_BYTES])
                if stream.unused_data or len(content) > self.left:
                    break
            else:
                if stream.eof and self.spend(len(content)):
                    return bytes(content)
        except zlib.error:
            pass
        self.forfeit(len(content) + _MOST_EXPANSION * min(len(data), _STEP_BYTES))
        return None
