"""The values that code spells indirectly: sums and powers of numbers, and text in base64 or hex."""

import base64
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice

from probeid import limits
from probeid.code.changes.tree import Node

_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "**": operator.pow,
    "<<": lambda number, places: number * 2.0**places,
}
_NUMBERS = ("number", "integer", "float")
_DECODERS = (bytes.fromhex, partial(base64.b64decode, validate=True))
_SHORTEST_ENCODED = 8  # Many a shorter word is valid base64 by chance.
_DEEPEST_SUM = 8


def numbers_in(tokens: Iterable[Node]) -> Iterator[float]:
    """Each after the values of the expressions that are made of it and of other numbers alone."""
    for token in islice((one for one in tokens if one.kind in _NUMBERS), limits.MINED_VALUES):
        values: list[float] = []
        for node in chain([token], token.ancestors()):
            if (value := _value(node)) is None:
                break
            values.insert(0, value)
        yield from (
            int(one) if one.is_integer() else one for one in values if abs(one) <= limits.PROBE_INTEGER
        )


def decoded(text: str) -> str:
    """Empty unless it stands for printable ASCII."""
    for decode in _DECODERS if len(text) >= _SHORTEST_ENCODED else ():
        with suppress(ValueError):
            if (plain := decode(text).decode("ascii")).isprintable():
                return plain
    return ""


def _value(node: Node, depth: int = 0) -> float | None:
    with suppress(ValueError, ArithmeticError, TypeError):
        if node.kind in _NUMBERS:
            text = node.text.replace("_", "").removesuffix("n")
            return float(int(text, 16) if text[:2].lower() == "0x" else text)
        if node.kind.startswith("binary_") and len(node.children) == 3 and depth < _DEEPEST_SUM:
            left, right = (_value(one, depth + 1) for one in node.children[::2])
            if (apply := _OPERATORS.get(node.children[1].text)) and left is not None and right is not None:
                return float(apply(left, right))
    return None
