"""Matches the trees of two versions, and says which of their nodes have no counterpart."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from probeid import limits
from probeid.code.changes.tree import Node

_STATEMENTS = ("_statement", "_declaration", "_definition")
_DEFINITIONS = ("function_declaration", "function_definition", "decorated_definition", "method_definition")
_LEAST_LIKENESS = 0.3  # The share of their parts that two statements have in common, if one became the other.


@dataclass
class Edits:
    """The nodes of one version that the other lacks."""

    changed: list[Node] = field(default_factory=list)  # Each without its children, which are listed too.
    moved: list[Node] = field(default_factory=list)  # Statements that are the same, in another place.
    counterparts: dict[Node, Node] = field(default_factory=dict)  # What stands in each old node's place.


def is_statement(node: Node) -> bool:
    return node.kind.endswith(_STATEMENTS)


def align(files: Iterable[tuple[Node | None, Node | None]]) -> tuple[Edits, Edits]:
    """Takes the old and the new tree of each file, and gives the edits of the old version and of the new."""
    alignment = _Alignment()
    for old, new in files:
        if old and new:
            alignment.match(old, new)
        else:
            alignment.removed += old.children if old else ()
            alignment.added += new.children if new else ()
    alignment.find_moves()
    alignment.check_variables()
    return alignment.old, alignment.new


class _Alignment:
    def __init__(self) -> None:
        self.old, self.new = Edits(), Edits()
        self.removed: list[Node] = []
        self.added: list[Node] = []
        self._names: list[tuple[Node, Node]] = []

    def match(self, old_root: Node, new_root: Node) -> None:
        waiting = [(old_root, new_root)]
        while waiting:
            old, new = waiting.pop()
            self.old.counterparts[old] = new
            if old.shape == new.shape:
                self._same(old, new)
            elif old.kind == new.kind and (old.children or new.children):
                pairs = list(_pairs(old.children, new.children))
                paired = {node for pair in pairs for node in pair}
                self.removed += [node for node in old.children if node not in paired]
                self.added += [node for node in new.children if node not in paired]
                waiting += pairs
            else:
                self.removed.append(old)
                self.added.append(new)
                if old.declaration is old and new.declaration is new:  # A public name, whose uses may follow.
                    self._names.append((old, new))

    def find_moves(self) -> None:
        """A statement that was moved, or put inside another, must be reached but is not new throughout."""
        sources: defaultdict[int, deque[Node]] = defaultdict(deque)
        for node in (node for root in self.removed for node in root.walk() if is_statement(node)):
            sources[node.shape].append(node)
        taken: set[Node] = set()
        waiting = self.added[::-1]
        while waiting:
            node = waiting.pop()
            if sources.get(node.shape) and taken.isdisjoint((source := sources[node.shape].popleft()).walk()):
                taken.update(source.walk())
                self._same(source, node)
                if not _is_reordered_definition(source, node):
                    self.old.moved.append(source)
                    self.new.moved.append(node)
            else:
                self.new.changed.append(node)
                waiting += reversed(node.children)
        self.old.changed += [node for root in self.removed for node in root.walk() if node not in taken]

    def check_variables(self) -> None:
        """Declarations that match say which variable became which. Every use must agree with them."""
        renamed = {old: new for old, new in self._names if old.declaration is old and new.declaration is new}
        claimed = set(renamed.values())
        for old, new in self._names:
            before, after = old.declaration, new.declaration
            assert before is not None and after is not None
            if before in renamed or after in claimed:
                is_same = renamed.get(before) is after
            else:
                is_same = old.text == new.text
            if not is_same:
                self.old.changed.append(old)
                self.new.changed.append(new)

    def _same(self, old: Node, new: Node) -> None:
        for before, after in zip(old.walk(), new.walk(), strict=True):
            self.old.counterparts[before] = after
            if before.declaration and after.declaration:
                self._names.append((before, after))


def _is_reordered_definition(old: Node, new: Node) -> bool:
    """Their order matters only among those of one name, where the last one wins."""
    if not (old.kind in _DEFINITIONS and old.parent and new.parent and old.parent.kind == new.parent.kind):
        return False
    names = [_name(node) for node in new.parent.children if node.kind in _DEFINITIONS]
    return new.parent.kind == "file" and names.count(_name(new)) == 1


def _name(definition: Node) -> str:
    name = (definition.child("definition") or definition).child("name")
    return name.text if name else ""


def _pairs(old: Sequence[Node], new: Sequence[Node]) -> Iterator[tuple[Node, Node]]:
    """In order: those that are the same, and between them those that look like edits of each other."""
    if len(old) == len(new) and sum(a.shape != b.shape for a, b in zip(old, new, strict=True)) == 1:
        yield from zip(old, new, strict=True)
        return
    is_long = len(old) * len(new) > limits.ALIGNED_PAIRS
    shapes = SequenceMatcher(None, [one.shape for one in old], [one.shape for one in new], autojunk=is_long)
    for tag, old_start, old_end, new_start, new_end in shapes.get_opcodes():
        before, after = old[old_start:old_end], new[new_start:new_end]
        if tag == "equal" or (len(before) == len(after) == 1):
            yield from zip(before, after, strict=True)
        elif tag == "replace":
            yield from _alike(before, after)


def _alike(old: Sequence[Node], new: Sequence[Node]) -> Iterator[tuple[Node, Node]]:
    parts = {node: {part.shape for part in node.walk()} for node in (*old, *new)}
    start = 0
    for before in old:
        near = range(start, min(start + limits.ALIGNED_NEIGHBOURS, len(new)))
        scores = {
            at: len(parts[before] & parts[new[at]]) / len(parts[before] | parts[new[at]])
            + (before.role is not None and before.role == new[at].role)
            for at in near
            if new[at].kind == before.kind
        }
        best = max(scores, key=scores.__getitem__, default=None)
        if best is not None and scores[best] >= _LEAST_LIKENESS:
            yield before, new[best]
            start = best + 1
