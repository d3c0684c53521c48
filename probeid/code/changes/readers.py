"""The code that reads a file's constants and tables."""

import re
from collections import defaultdict
from itertools import takewhile

from probeid.code.changes.regions import region_of
from probeid.code.changes.tree import Node
from probeid.code.changes.variables import FUNCTIONS

# The roles of the target and of the value.
_ASSIGNMENTS = {
    "variable_declarator": ("name", "value"),
    "assignment": ("left", "right"),
    "assignment_expression": ("left", "right"),
}
_NO_READS = ("global_statement", "export_specifier", "export_statement")
_VERSION = re.compile(r"v?\d+\.\d+\.\d+\S{0,24}")  # It changes with each release, and is seldom read.


class Readers:
    """The uses of one file's variables."""

    def __init__(self, root: Node) -> None:
        self._uses: defaultdict[Node, list[Node]] = defaultdict(list)
        for node in root.walk():
            if node.declaration and node.declaration is not node and _is_read(node):
                self._uses[node.declaration].append(node)

    def of(self, declaration: Node) -> list[Node]:
        """Where one constant is made from another, those that read the second."""
        found, followed = [], [declaration]
        for one in followed:
            for use in self._uses[one]:
                derived = None if _is_in_function(use) else variable_holding(use)
                if derived is None:
                    found.append(use)
                elif derived not in followed:
                    followed.append(derived)
        return found


def variable_holding(token: Node) -> Node | None:
    """The declaration of the file's own variable, if the token is part of a value that is given to one."""
    target = _target_of(token)
    declaration = target.declaration if target and not _VERSION.fullmatch(token.text) else None
    return None if declaration is None or _is_in_function(declaration) else declaration


def _target_of(token: Node) -> Node | None:
    region = region_of(token)
    for node in takewhile(lambda node: node is not region, (token, *token.ancestors())):
        if node.parent and (roles := _ASSIGNMENTS.get(node.parent.kind)) and node.role == roles[1]:
            return node.parent.child(roles[0])
    return None


def _is_read(name: Node) -> bool:
    assert name.parent is not None
    if name.parent.kind in _NO_READS or (name.parent.kind in _ASSIGNMENTS and name.role == "left"):
        return False
    target = _target_of(name)
    return target is None or all(one.text != "exports" for one in target.walk())


def _is_in_function(node: Node) -> bool:
    return any(one.kind in FUNCTIONS for one in node.ancestors())
