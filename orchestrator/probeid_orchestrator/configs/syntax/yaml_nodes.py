"""Where each value stands in YAML text that has been parsed before."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from probeid.model.values import JsonPath


@dataclass
class Node:
    """A value's span in the text. An alias is a scalar here, so an edit never reaches its anchor."""

    kind: Literal["scalar", "list", "mapping"]
    start: int
    end: int
    is_flow: bool = False
    key: "Node | None" = None  # For a member of a mapping.
    name: str = ""  # What a scalar says.
    children: list["Node"] = field(default_factory=list)

    @property
    def first(self) -> int:
        """Where it begins, with its key."""
        return (self.key or self).start

    def child(self, key: str | int) -> "Node | None":
        if self.kind == "list" and isinstance(key, int):
            return self.children[key]
        return next((child for child in self.children if child.key and child.key.name == key), None)

    def nearest(self, keys: JsonPath) -> "Node":
        """The value at `keys`, or the last on the way there that is written out."""
        child = self.child(keys[0]) if keys else None
        return child.nearest(keys[1:]) if child else self

    def scalars(self) -> Iterator["Node"]:
        if self.key:
            yield self.key
        if self.kind == "scalar":
            yield self
        for child in self.children:
            yield from child.scalars()


def root_of(text: str) -> Node:
    from ruamel.yaml import YAML, events

    top = Node("list", 0, len(text))
    unclosed = [top]
    for event in YAML(typ="safe", pure=True).parse(text):
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.CollectionEndEvent):
            _close(unclosed.pop(), end)
        elif isinstance(event, events.CollectionStartEvent):
            kind: Any = "mapping" if isinstance(event, events.MappingStartEvent) else "list"
            unclosed[-1].children.append(node := Node(kind, start, end, bool(event.flow_style)))
            unclosed.append(node)
        elif isinstance(event, events.NodeEvent):
            end = start + len(text[start:end].rstrip())  # A block scalar takes in the line ends after it.
            unclosed[-1].children.append(Node("scalar", start, end, name=getattr(event, "value", "")))
    return top.children[0] if top.children else top


def _close(node: Node, end: int) -> None:
    if node.kind == "mapping":
        keys, node.children = node.children[::2], node.children[1::2]
        for key, value in zip(keys, node.children, strict=True):
            value.key = key
            if value.start == value.end:  # Nothing follows the colon.
                value.start = value.end = key.end + 1
    node.end = end if node.is_flow else node.children[-1].end
