"""Cuts functions and classes out of their modules, with all that they use and nothing more.

What a module imports from convfuzz, or from its own package, is copied too, so an excerpt imports
only libraries. Signatures lose their types, and so need no imports of their own. Two things are
kept for their effect: a statement that stands among the imports, and an import marked as unused.
"""

from __future__ import annotations

import ast
import builtins
import functools
import importlib
import importlib.util
import inspect
import re
import symtable
from collections.abc import Iterator
from typing import NamedTuple

_FOR_LINTERS = re.compile(r" +# (type: ignore|noqa).*")
_IMPORTS = (ast.Import, ast.ImportFrom)


class Definition(NamedTuple):
    """A name at the top level of a module."""

    module: str
    name: str


class Excerpt(NamedTuple):
    imports: tuple[str, ...]  # With the statements among them, in the order in which they run.
    definitions: tuple[str, ...]  # Each after those that it uses.
    names: frozenset[str]  # All that it binds.


class _Statement(NamedTuple):
    module: str
    line: int
    text: str  # Empty for an import whose definition is copied.
    binds: tuple[str, ...] = ()
    uses: tuple[Definition, ...] = ()
    is_header: bool = True
    has_effect: bool = False


def excerpt(wanted: frozenset[Definition]) -> Excerpt:
    seen: set[_Statement] = set()
    taken: list[_Statement] = []

    def take(statement: _Statement) -> None:
        if statement not in seen:
            seen.add(statement)
            for used in statement.uses:
                find(used)
            taken.append(statement)

    def find(definition: Definition) -> None:
        statements = _statements(definition.module)
        binding = [each for each in statements if definition.name in each.binds]
        if not binding and not hasattr(builtins, definition.name):
            raise ValueError(f"{definition.module} has no {definition.name} at its top level")
        for statement in [each for each in statements if each.has_effect] + binding:
            take(statement)

    for definition in sorted(wanted):
        find(definition)
    taken = [statement for statement in taken if statement.text]
    bound: dict[str, _Statement] = {}
    for statement in taken:
        for name in statement.binds:
            first = bound.setdefault(name, statement)
            if first.module != statement.module and not (first.is_header and statement.is_header):
                raise ValueError(f"{first.module} and {statement.module} both define {name}")
    header = sorted(statement for statement in taken if statement.is_header)
    return Excerpt(
        tuple(dict.fromkeys(statement.text for statement in header)),
        tuple(statement.text for statement in taken if not statement.is_header),
        frozenset(bound),
    )


@functools.cache
def _statements(module: str) -> list[_Statement]:
    source = inspect.getsource(importlib.import_module(module))
    lines, nodes = source.splitlines(), ast.parse(source).body
    last_import = max((node.lineno for node in nodes if isinstance(node, _IMPORTS)), default=0)
    statements: list[_Statement] = []
    for node in nodes:
        if isinstance(node, _IMPORTS):
            statements += _imports(module, node, "F401" in lines[node.lineno - 1])
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            text, binds = _text(node, lines), _bound_names(node)
            used = set(_global_names(symtable.symtable(text, module, "exec"), is_top=True))
            uses = tuple(Definition(module, name) for name in sorted(used))
            early = node.lineno < last_import
            effect = early and not binds and not isinstance(node, ast.If)
            statements.append(_Statement(module, node.lineno, text, binds, uses, early, effect))
    return statements


def _imports(
    module: str, node: ast.Import | ast.ImportFrom, has_effect: bool
) -> Iterator[_Statement]:
    """A statement for each name, so that only those in use are taken."""
    own = (__package__, module.partition(".")[0])
    for alias in node.names:
        name = alias.asname or alias.name.partition(".")[0]
        origin, text = alias.name, f"import {ast.unparse(alias)}"
        if isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            origin = importlib.util.resolve_name(relative, module.rpartition(".")[0])
            text = f"from {origin} {text}"
        if origin.partition(".")[0] not in own:
            yield _Statement(module, node.lineno, text, (name,), has_effect=has_effect)
        elif isinstance(node, ast.ImportFrom) and not alias.asname:
            yield _Statement(module, node.lineno, "", (name,), (Definition(origin, name),))


def _bound_names(node: ast.stmt) -> tuple[str, ...]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return (node.name,)
    if not isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)):
        return ()
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    names = (each for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))
    return tuple(name.id for name in names if isinstance(name.ctx, ast.Store))


def _global_names(scope: symtable.SymbolTable, is_top: bool = False) -> Iterator[str]:
    for symbol in scope.get_symbols():
        if symbol.is_referenced() and (is_top or symbol.is_global()):
            yield symbol.get_name()
    for child in scope.get_children():
        yield from _global_names(child)


def _text(node: ast.stmt, lines: list[str]) -> str:
    """A statement as it is written, with the comment above it, and signatures without types."""
    start = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())]) - 1
    while start and lines[start - 1].startswith("#"):
        start -= 1
    kept = dict(enumerate(lines[start : node.end_lineno], start))
    for function in ast.walk(node):
        if not isinstance(function, ast.FunctionDef):
            continue
        for parameter in ast.walk(function.args):
            if isinstance(parameter, ast.arg):
                parameter.annotation = None
        first, body = function.lineno - 1, function.body[0]
        last = min(each.lineno for each in [body, *getattr(body, "decorator_list", ())]) - 1
        if lines[last][: body.col_offset].strip():
            raise ValueError(f"the body of {function.name} must start on a line of its own")
        for number in range(first, last):
            if not lines[number].lstrip().startswith("#"):
                del kept[number]
        indent = lines[first][: function.col_offset]
        kept[first] = f"{indent}def {function.name}({ast.unparse(function.args)}):"
    return "\n".join(_FOR_LINTERS.sub("", kept[number]) for number in sorted(kept))
