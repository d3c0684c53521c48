"""Stores once a long text that recurs in a recording's files, as each call may save a whole document anew.

Where such a text stood, a reference stands: NUL, then its index. A text that itself begins with NUL is always
shared, so that none can be taken for a reference.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from probeid.bank.model import Recording, Step
from probeid.model.values import Json, leaves

_MARK = "\0"
_LEAST_CHARACTERS = 256


def share(recording: Recording) -> tuple[Recording, tuple[str, ...], int]:
    """The recording with references, the texts, and how many characters the references stand for."""
    files = (step.expected.files for entry in recording.entries for step in entry.steps)
    uses = Counter(leaf for tree in files for _, leaf in leaves(tree) if isinstance(leaf, str))
    texts = tuple(
        text
        for text, count in uses.items()
        if text.startswith(_MARK) or (count > 1 and len(text) >= _LEAST_CHARACTERS)
    )
    references = {text: f"{_MARK}{index}" for index, text in enumerate(texts)}

    def referring(step: Step) -> Step:
        return replace(
            step, expected=replace(step.expected, files=_replaced(step.expected.files, references))
        )

    entries = tuple(replace(entry, steps=tuple(map(referring, entry.steps))) for entry in recording.entries)
    return replace(recording, entries=entries), texts, sum(len(text) * uses[text] for text in texts)


def _replaced(value: Json, references: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _replaced(child, references) for key, child in value.items()}
    if isinstance(value, list):
        return [_replaced(child, references) for child in value]
    return references.get(value, value) if isinstance(value, str) else value


class SharedTexts:
    """Puts a bank's texts back, in place, into steps that were just decoded."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.restored_characters = 0
        self._texts = {f"{_MARK}{index}": text for index, text in enumerate(texts)}

    def restore(self, steps: Iterable[Step]) -> None:
        """Raises `ValueError` for a reference to no text. A bank with no texts has no references."""
        for step in steps if self._texts else ():
            if step.expected.files:
                self._restore(step.expected.files)

    def _restore(self, tree: Json) -> None:
        for place, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            if not isinstance(child, str):
                if isinstance(child, (dict, list)):
                    self._restore(child)
            elif child.startswith(_MARK):
                if (text := self._texts.get(child)) is None:
                    raise ValueError("a file refers to a text that is not there")
                tree[place] = text
                self.restored_characters += len(text)
