"""The executable lines of a Python file: the first of each statement that compiles to something."""

import ast
import warnings
from collections.abc import Iterator, Set

from probeid.code.coverage.source import Line, MeasuredFile, Source, UnmeasurableError

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Statement = ast.stmt | ast.ExceptHandler


def measure(source: Source, seen: Set[int], imported_until: int) -> MeasuredFile:
    """Up to the line `imported_until`, the module was imported before the hook could watch it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source.text)
        statements = list(_statements(module, ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UnmeasurableError(f"ProbeID's Python cannot parse {source.name}") from None
    early = {node.lineno for node in _run_by_import(module) if node.lineno <= imported_until}
    lines: dict[int, Line] = {}
    for node, function in statements:
        has_run = node.lineno in early or not seen.isdisjoint(_own_lines(node))
        lines.setdefault(node.lineno, Line(source.name, node.lineno, has_run, function))
    return MeasuredFile(list(lines.values()))


def _statements(parent: ast.AST, function: str) -> Iterator[tuple[_Statement, str]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Statement) and _is_executable(node, function):
            yield node, function
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            yield from _statements(ast.Module(node.orelse, []), function)
        elif isinstance(node, _Statement | ast.match_case):
            yield from _statements(node, node.name if isinstance(node, _Function) else function)


def _is_executable(node: _Statement, function: str) -> bool:
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)
    if isinstance(node, ast.AnnAssign):
        return node.value is not None or not function
    return not isinstance(node, ast.Global | ast.Nonlocal)


def _own_lines(node: _Statement) -> range:
    """Without those of its body."""
    if isinstance(node, ast.Match):
        return range(node.lineno, node.cases[0].pattern.lineno)
    body = getattr(node, "body", None)
    last = body[0].lineno - 1 if body else node.end_lineno or 0
    return range(node.lineno, max(node.lineno, last) + 1)


def _run_by_import(parent: ast.Module | ast.ClassDef | ast.Try) -> Iterator[ast.stmt]:
    for node in parent.body[:1] if isinstance(parent, ast.Try) else parent.body:  # The first may have raised.
        yield node
        if isinstance(node, ast.ClassDef | ast.Try):
            yield from _run_by_import(node)
