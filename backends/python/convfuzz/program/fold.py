"""Works out those parts of an expression that its literals decide."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

UNKNOWN = object()


def value_of(node: ast.expr) -> object:
    with suppress(ValueError, TypeError):
        return ast.literal_eval(node)
    return UNKNOWN


def items_of(node: ast.expr) -> list[ast.expr] | None:
    """What iterating over it gives, if that can be read off."""
    if isinstance(node, (ast.List, ast.Tuple)):
        return None if any(isinstance(item, ast.Starred) for item in node.elts) else node.elts
    if not isinstance(node, ast.Call) or node.keywords:
        return None
    method = node.func
    if isinstance(method, ast.Attribute) and (pairs := _pairs_of(method.value)) is not None:
        views = {"items": [_tuple(pair) for pair in pairs], "values": [each for _, each in pairs]}
        return views.get(method.attr)
    columns = [column for argument in node.args if (column := items_of(argument)) is not None]
    if ast.unparse(method) not in ("zip", "enumerate") or len(columns) < len(node.args):
        return None
    if ast.unparse(method) == "enumerate":
        columns.insert(0, [ast.Constant(index) for index in range(len(columns[0]))])
    return [_tuple(row) for row in zip(*columns)]


def is_cheap(node: ast.expr) -> bool:
    """Whether it may be written twice, or not at all."""
    if isinstance(node, (ast.List, ast.Tuple, ast.Dict)):
        items = node.values if isinstance(node, ast.Dict) else node.elts
        return all(map(is_cheap, items))
    if isinstance(node, ast.Attribute) or (
        isinstance(node, ast.Subscript) and is_cheap(node.slice)
    ):
        return is_cheap(node.value)
    return isinstance(node, ast.Name) or value_of(node) is not UNKNOWN


def folded(node: ast.expr) -> ast.expr:
    """`node`, whose parts have been folded."""
    if isinstance(node, (ast.List, ast.Tuple)):
        node.elts = _spliced(node.elts)
    elif isinstance(node, ast.Dict):
        pairs: list[tuple[ast.expr | None, ast.expr]] = []
        for key, value in zip(node.keys, node.values):
            inner = None if key else _pairs_of(value)
            pairs += [(key, value)] if inner is None else inner
        node.keys, node.values = [key for key, _ in pairs], [value for _, value in pairs]
    elif isinstance(node, ast.Call):
        return _call(node)
    elif isinstance(node, ast.Subscript) and (index := value_of(node.slice)) is not UNKNOWN:
        if isinstance(index, int) and (items := items_of(node.value)):
            return items[index]
        found = (value for key, value in _pairs_of(node.value) or () if value_of(key) == index)
        return next(found, node)
    elif isinstance(node, ast.BoolOp):
        while len(node.values) > 1 and (first := value_of(node.values[0])) is not UNKNOWN:
            if bool(first) == isinstance(node.op, ast.Or):
                return node.values[0]
            del node.values[0]
        return node if len(node.values) > 1 else node.values[0]
    elif isinstance(node, (ast.Compare, ast.UnaryOp)):
        operands = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        if all(value_of(operand) is not UNKNOWN for operand in operands):
            return ast.parse(repr(eval(ast.unparse(node))), mode="eval").body
    return node


class _Decider(ast.NodeTransformer):
    def __init__(self, flags: dict[str, bool]) -> None:
        self._flags = flags

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Name) and node.id in self._flags:
            return ast.Constant(self._flags[node.id])
        node = self.generic_visit(node)
        if isinstance(node, ast.If) and (holds := value_of(node.test)) is not UNKNOWN:
            return node.body if holds else node.orelse
        if isinstance(node, ast.FunctionDef):
            ends = (n + 1 for n, each in enumerate(node.body) if isinstance(each, ast.Return))
            node.body = node.body[: next(ends, None)]
        return folded(node) if isinstance(node, (ast.BoolOp, ast.UnaryOp)) else node


def decided(statements: list[ast.stmt], flags: dict[str, bool]) -> list[ast.stmt]:
    """Without the flags' own assignments, and the code that these values of them rule out."""
    kept = [each for each in statements if ast.unparse(each).partition(" = ")[0] not in flags]
    return list(_Decider(flags).visit(ast.Module(kept, [])).body)


def _call(node: ast.Call) -> ast.expr:
    node.args = _spliced(node.args)
    keywords = []
    for keyword in node.keywords:
        pairs = None if keyword.arg else _pairs_of(keyword.value)
        named = [ast.keyword(str(value_of(key)), value) for key, value in pairs or ()]
        keywords += [keyword] if pairs is None else named
    node.keywords = keywords
    name = ast.unparse(node.func)
    if name == "getattr" and len(node.args) == 2 and isinstance(key := value_of(node.args[1]), str):
        return ast.Attribute(node.args[0], key, ast.Load())
    if name in ("len", "list") and node.args and (items := items_of(node.args[0])) is not None:
        return ast.Constant(len(items)) if name == "len" else ast.List(items, ast.Load())
    return node


def _spliced(items: list[ast.expr]) -> list[ast.expr]:
    spliced = []
    for item in items:
        inner = items_of(item.value) if isinstance(item, ast.Starred) else None
        spliced += [item] if inner is None else inner
    return spliced


def _pairs_of(node: ast.expr) -> list[tuple[ast.expr, ast.expr]] | None:
    if not isinstance(node, ast.Dict) or None in node.keys:
        return None
    return [(key, value) for key, value in zip(node.keys, node.values) if key]


def _tuple(items: Sequence[ast.expr]) -> ast.expr:
    return ast.Tuple(list(items), ast.Load())
