"""Ties each name to its declaration, so that renaming a variable is no change and using another one is."""

from probeid.code.changes.tree import Node

FUNCTIONS = frozenset(
    {
        *("function_definition", "lambda", "function_declaration", "function_expression", "arrow_function"),
        *("method_definition", "generator_function", "generator_function_declaration"),
    }
)
_BLOCKS = frozenset({"statement_block", "for_statement", "for_in_statement", "catch_clause", "switch_body"})
_SHORTHANDS = frozenset({"shorthand_property_identifier", "shorthand_property_identifier_pattern"})
_PATTERNS = frozenset(
    {
        *("array_pattern", "object_pattern", "rest_pattern", "pattern_list", "tuple_pattern", "list_pattern"),
        *("list_splat_pattern", "dictionary_splat_pattern"),
    }
)
_PATTERN_PARTS = frozenset(
    {
        *(("pair_pattern", "value"), ("assignment_pattern", "left"), ("object_assignment_pattern", "left")),
        *(("default_parameter", "name"), ("typed_default_parameter", "name"), ("typed_parameter", None)),
        *(("required_parameter", "pattern"), ("optional_parameter", "pattern")),
    }
)
_PARAMETERS = frozenset({"formal_parameters", "parameters", "lambda_parameters"})
_PYTHON_TARGETS = frozenset(
    {
        *(("assignment", "left"), ("for_statement", "left"), ("for_in_clause", "left")),
        *(("named_expression", "name"), ("as_pattern_target", None), ("aliased_import", "alias")),
    }
)
_NO_VARIABLES = frozenset(
    {("attribute", "attribute"), ("keyword_argument", "name"), ("export_specifier", "alias")}
)


def resolve(root: Node, *, is_python: bool) -> None:
    """Sets the `declaration` and the `shape` of every node."""
    nodes = list(root.walk())
    names = [node for node in nodes if _is_variable(node)]
    declared: dict[tuple[Node, str], Node | None] = {}
    for name in names:
        if name.parent and name.parent.kind in ("global_statement", "nonlocal_statement"):
            declared[_scope(name, is_python), name.text] = None
        elif scope := _declaring_scope(name, is_python):
            declared.setdefault((scope, name.text), name)
    for name in names:
        name.declaration = _declaration(name, declared, is_python)
    for node in reversed(nodes):
        text = "" if node.declaration and not _is_public(node, is_python) else node.text
        node.shape = hash((node.kind, text, *(child.shape for child in node.children)))


def _is_variable(node: Node) -> bool:
    parent = node.parent
    if parent is None or node.kind != "identifier":
        return node.kind in _SHORTHANDS
    if parent.kind == "import_specifier":
        return node is parent.children[-1]
    return (parent.kind, node.role) not in _NO_VARIABLES and parent.kind != "dotted_name"


def _declaration(name: Node, declared: dict[tuple[Node, str], Node | None], is_python: bool) -> Node | None:
    is_in_function = False
    for scope in name.ancestors():
        found = declared.get((scope, name.text))
        if found and not (is_python and is_in_function and scope.kind == "class_definition"):
            return found
        is_in_function |= scope.kind in FUNCTIONS and scope is not name.parent
    return None


def _scope(node: Node, is_python: bool, *, is_hoisted: bool = False) -> Node:
    blocks = ("class_definition",) if is_python else () if is_hoisted else _BLOCKS
    return next(
        one for one in node.ancestors() if one.kind in FUNCTIONS or one.kind in blocks or not one.parent
    )


def _declaring_scope(name: Node, is_python: bool) -> Node | None:
    """None where the name is only used."""
    node = name
    while node.parent and (node.parent.kind in _PATTERNS or (node.parent.kind, node.role) in _PATTERN_PARTS):
        node = node.parent
    parent = node.parent
    assert parent is not None
    if parent.kind in _PARAMETERS or node.role == "parameter":
        return _scope(node, is_python)
    if node.role == "name" and parent.kind.endswith(("_declaration", "_definition")):
        return _scope(parent, is_python)
    if is_python:
        return _scope(node, True) if (parent.kind, node.role) in _PYTHON_TARGETS else None
    if (parent.kind, node.role) == ("variable_declarator", "name") and parent.parent:
        return _scope(node, False, is_hoisted=parent.parent.kind == "variable_declaration")
    if (parent.kind, node.role) == ("for_in_statement", "left") and (keyword := parent.child("kind")):
        return _scope(node, False, is_hoisted=keyword.text == "var")
    is_import = parent.kind in ("import_specifier", "import_clause", "namespace_import")
    return _scope(node, False) if is_import or (node.role == "name" and parent.kind in FUNCTIONS) else None


def _is_public(name: Node, is_python: bool) -> bool:
    """Whether other code can know the variable by this spelling: as a key, an export or a keyword."""
    parent = name.parent
    assert parent is not None
    if name.kind in _SHORTHANDS or parent.kind in ("import_specifier", "export_specifier"):
        return len(parent.children) == 1 or name.kind in _SHORTHANDS
    if name.declaration is not name:
        return False
    around = [one.kind for one in name.ancestors()]
    if not is_python:
        return "export_statement" in around[:3] and not _PARAMETERS.intersection(around[:3])
    scope = _declaring_scope(name, True)
    return bool(_PARAMETERS.intersection(around[:3]) or (scope and scope.kind not in FUNCTIONS))
