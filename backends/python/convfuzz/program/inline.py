"""Writes a script's calls of its own functions out in place, for the arguments that they get.

The result is the same calls of the library in a straight line. It is meant for the plain code in
`frameworks.programs`: a function changes no list or dictionary that it gets as a literal, and an
argument may be evaluated where it is used.
"""

from __future__ import annotations

import ast
import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from convfuzz.program.fold import UNKNOWN, folded, is_cheap, items_of, value_of

_Node = TypeVar("_Node", bound=ast.AST)
Block = list[ast.stmt]
Names = dict[str, ast.expr]  # What stands for each name of the function that is being written out.

_COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp)
# Their parts run any number of times but once.
_REPEATING = (*_COMPREHENSIONS, ast.Lambda, ast.FunctionDef, ast.For, ast.While, ast.If, ast.Try)
_MOST_UNROLLED = 8


class _StaysACallError(Exception):
    """The function has several ways out, or needs statements where there is no room for any."""


def inlined(statements: Block, constants: Names, taken: Iterable[str]) -> Block:
    """Leaves out the definitions that nothing needs then. `taken` are names that are set elsewhere.

    `constants` replace those names.
    """
    constants = dict(constants)  # The script's own variables join them, where they are settled.
    inliner = _Inliner(statements, constants, taken)
    main = [each for each in statements if not isinstance(each, (ast.FunctionDef, ast.ClassDef))]
    body: Block = []
    inliner.block(main, constants, body)
    return [*inliner.needed_by(body), *body]


def names_in(nodes: Sequence[ast.AST], context: type = ast.Load) -> list[str]:
    found = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
    return [name.id for name in found if isinstance(name.ctx, context)]


def _assigned(body: Sequence[ast.AST]) -> Counter[str]:
    """How often each name is bound in a scope."""

    def bound(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif not isinstance(node, (*_COMPREHENSIONS, ast.Lambda)):
            for child in ast.iter_child_nodes(node):
                yield from bound(child)

    return Counter(name for node in body for name in bound(node))


def _reads(name: str, node: ast.AST) -> int:
    """How often the name is read, where 2 stands for any number of times."""
    if isinstance(node, ast.Name):
        return int(node.id == name)
    count = sum(_reads(name, child) for child in ast.iter_child_nodes(node))
    if not isinstance(node, _REPEATING):
        return count
    loop = node.generators[0] if isinstance(node, _COMPREHENSIONS) else node
    once = _reads(name, loop.iter) if isinstance(loop, (ast.For, ast.comprehension)) else 0
    return count + (count > once)


def _assignment(target: ast.expr, value: ast.expr) -> ast.stmt:
    return ast.Assign([target], value, lineno=0)


def _with_last_forwarded(body: Block) -> Block:
    """`x = f(x)` and `return [x]` become `return [f(x)]`."""
    last = body[-2] if len(body) > 1 else None
    if (
        isinstance(last, ast.Assign)
        and ast.unparse(body[-1]) == f"return [{ast.unparse(last.targets[0])}]"
    ):
        return [*body[:-2], ast.Return(ast.List([last.value], ast.Load()))]
    return body


class _Inliner:
    def __init__(self, statements: Block, constants: Names, taken: Iterable[str]) -> None:
        self._definitions = {
            each.name: each
            for each in statements
            if isinstance(each, (ast.FunctionDef, ast.ClassDef))
        }
        self._constants = constants
        assigned = _assigned(statements)
        self._taken = {*taken, *assigned}
        # The variables that are assigned more than once.
        self._changing = {name for name, count in assigned.items() if count > 1}

    def needed_by(self, body: Block) -> Block:
        """The definitions that are still used, each after those that it uses."""
        needed: Block = []
        for name in names_in(body):
            if definition := self._definitions.pop(name, None):
                own = self._function(definition, {})
                needed += [*self.needed_by([own]), own]
        return needed

    def block(self, body: Block, names: Names, out: Block, result: str = "") -> ast.expr | None:
        """Appends to `out`. With a name for its `result`, returns what the body returns."""
        for statement in body:
            if isinstance(statement, ast.Return) and result:
                return self._expression(statement.value or ast.Constant(None), names, out)
            if (value := self._statement(statement, names, out, result)) is not None:
                return value
        return None

    def _statement(self, node: ast.stmt, names: Names, out: Block, result: str) -> ast.expr | None:
        if isinstance(node, (ast.Assign, ast.Expr)):
            taken, start = set(self._taken), len(out)
            value = self._expression(node.value, names, out)
            if isinstance(node, ast.Expr):
                self._do(value, out)
            elif len(node.targets) == 1:
                if isinstance(value, ast.Name) and value.id not in taken:
                    self._rename(value, self._expression(node.targets[0], names, out), out[start:])
                self._assign(node.targets[0], value, names, out)
            else:
                targets = [self._expression(target, names, out) for target in node.targets]
                out.append(ast.Assign(targets, value, lineno=0))
            return None
        if isinstance(node, ast.FunctionDef):
            out.append(self._function(node, names))
            return None
        node = copy.copy(node)
        if isinstance(node, ast.If):
            node.test = self._expression(node.test, names, out)
            if (holds := value_of(node.test)) is not UNKNOWN:
                return self.block(node.body if holds else node.orelse, names, out, result)
        elif isinstance(node, ast.For):
            node.iter = self._expression(node.iter, names, out)
            if (items := items_of(node.iter)) is not None and len(items) <= _MOST_UNROLLED:
                for item in items:
                    own = dict(names)
                    self._bind(node.target, item, node.body, own, out)
                    self.block(node.body, own, out)
                return None
            node.target = self._expression(node.target, names, out)
        return self._compound(node, names, out, result)

    def _compound(self, node: ast.stmt, names: Names, out: Block, result: str) -> ast.expr | None:
        """Any other statement keeps its form. Only a `with` may hold the function's return."""
        returned: ast.expr | None = None

        def part(child: _Node) -> _Node:
            nonlocal returned
            child = copy.copy(child)
            for field, value in ast.iter_fields(child):
                if field in ("body", "orelse", "finalbody"):
                    setattr(child, field, inner := list[ast.stmt]())
                    if (given := self.block(value, names, inner, result)) is not None:
                        if not isinstance(node, ast.With):
                            raise _StaysACallError
                        returned = self._fresh(result)
                        inner.append(_assignment(returned, given))
                    inner += [ast.Pass()] * (field == "body" and not inner)
                elif field in ("handlers", "items"):
                    setattr(child, field, list(map(part, value)))
                elif isinstance(value, ast.expr) and not isinstance(child, (ast.If, ast.For)):
                    setattr(child, field, self._expression(value, names, out))
            return child

        out.append(part(node))
        return returned

    def _rename(self, result: ast.Name, target: ast.expr, block: Block) -> None:
        """Has the statements of a call work on the caller's variable from the start."""
        old, nodes = result.id, [node for each in block for node in ast.walk(each)]
        if not isinstance(target, ast.Name) or target.id in names_in(block):
            return
        self._taken.discard(old)
        for node in (result, *nodes):
            if isinstance(node, ast.Name) and node.id == old:
                node.id = target.id
            elif isinstance(node, ast.FunctionDef) and node.name == old:
                node.name = target.id

    def _do(self, value: ast.expr, out: Block) -> None:
        if isinstance(value, ast.Call) and ast.unparse(value.func) == "setattr":
            owner, key, given = value.args
            out.append(_assignment(ast.Attribute(owner, str(value_of(key)), ast.Store()), given))
        elif not is_cheap(value):
            out.append(ast.Expr(value))

    def _assign(self, target: ast.expr, value: ast.expr, names: Names, out: Block) -> None:
        items = items_of(value)
        parts = items_of(target)
        if parts is not None and items is not None and is_cheap(value):
            for one, item in zip(parts, items):
                self._assign(one, item, names, out)
            return
        own = self._expression(target, names, out)
        if isinstance(target, ast.Name) and isinstance(own, ast.Name):
            is_fixed = not self._changing.intersection([own.id, *names_in([value])])
            is_settled = is_cheap(value) and items != [] and not isinstance(value, ast.Attribute)
            is_own = target.id in names or names is self._constants
            if is_fixed and is_settled and is_own and ast.unparse(value) != own.id:
                self._taken.discard(own.id)
                names[target.id] = value
                return
        if isinstance(value, ast.Call) and ast.unparse(value.func).startswith("type("):
            value = ast.Call(self._class(value.func, out), value.args, value.keywords)
        if ast.unparse(own) != ast.unparse(value):
            out.append(_assignment(own, value))

    def _class(self, call: ast.expr, out: Block) -> ast.expr:
        """`type(name, bases, methods)`, as a class statement."""
        assert isinstance(call, ast.Call)
        name, bases, methods = call.args
        assert isinstance(methods, ast.Dict)
        body = [self._function(self._definitions[ast.unparse(each)], {}) for each in methods.values]
        (made,) = ast.parse(f"class {value_of(name)}{ast.unparse(bases)}: pass").body
        assert isinstance(made, ast.ClassDef)
        made.body = body
        out.append(made)
        return ast.Name(made.name, ast.Load())

    def _bind(
        self, target: ast.expr, value: ast.expr, body: Sequence[ast.AST], names: Names, out: Block
    ) -> None:
        """Gives a parameter or a loop's variable its value."""
        if isinstance(target, ast.Tuple):
            for one, item in zip(target.elts, items_of(value) or ()):
                self._bind(one, item, body, names, out)
            return
        name = ast.unparse(target)
        is_read_once = sum(_reads(name, node) for node in body) < 2
        if name not in _assigned(body) and (is_read_once or is_cheap(value)):
            names[name] = value
        else:
            names[name] = self._fresh(name)
            self._changing.update(names_in([names[name]] * (name in _assigned(body))))
            out.append(_assignment(names[name], value))

    def _fresh(self, stem: str) -> ast.Name:
        numbered = (f"{stem}{number if number > 1 else ''}" for number in itertools.count(1))
        name = next(each for each in numbered if each not in self._taken)
        self._taken.add(name)
        return ast.Name(name, ast.Load())

    def _function(self, node: ast.FunctionDef | ast.ClassDef, outer: Names) -> ast.stmt:
        """A definition that stays one."""
        own = copy.copy(node)
        own.name = ast.unparse(outer[node.name]) if node.name in outer else node.name
        parameters = [each.arg for each in ast.walk(node) if isinstance(each, ast.arg)]
        local = {*_assigned(node.body), *parameters}
        taken, self._taken = self._taken, self._taken | local
        changing, self._changing = self._changing, self._changing | local
        own.body = []
        self.block(
            node.body, outer | {name: ast.Name(name, ast.Load()) for name in local}, own.body
        )
        own.body = _with_last_forwarded(own.body) or [ast.Pass()]
        self._taken, self._changing = taken, changing
        return own

    def _expression(self, node: ast.expr, names: Names, out: Block | None) -> ast.expr:
        """`out` takes the statements that must run first. It is None where none may."""
        if isinstance(node, ast.Name):
            known = names.get(node.id) or self._constants.get(node.id, node)
            return copy.deepcopy(known)
        if isinstance(node, ast.IfExp):
            holds = value_of(self._expression(node.test, names, None))
            if holds is not UNKNOWN:
                return self._expression(node.body if holds else node.orelse, names, out)
        if isinstance(node, _COMPREHENSIONS):
            return self._comprehension(node, names, out)
        if isinstance(node, ast.Lambda):
            own = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
            names = names | {name: ast.Name(name, ast.Load()) for name in own}
        is_lazy = isinstance(node, (ast.Lambda, ast.IfExp, ast.BoolOp))
        node = folded(self._parts(node, names, None if is_lazy else out))
        if isinstance(node, ast.Call):
            function = self._definitions.get(ast.unparse(node.func))
            if isinstance(function, ast.FunctionDef):
                return self._call(function, node, out)
        return node

    def _parts(self, node: _Node, names: Names, out: Block | None) -> _Node:
        def part(child: object) -> object:
            if isinstance(child, ast.expr):
                return self._expression(child, names, out)
            return self._parts(child, names, out) if isinstance(child, ast.keyword) else child

        node = copy.copy(node)
        for field, value in ast.iter_fields(node):
            setattr(node, field, list(map(part, value)) if isinstance(value, list) else part(value))
        return node

    def _comprehension(
        self,
        node: ast.ListComp | ast.GeneratorExp | ast.DictComp | ast.SetComp,
        names: Names,
        out: Block | None,
    ) -> ast.expr:
        (loop,) = node.generators
        source = self._expression(loop.iter, names, out)
        items = None if loop.ifs else items_of(source)
        is_short = items is not None and len(items) <= _MOST_UNROLLED
        if is_short and out is not None and isinstance(node, (ast.ListComp, ast.GeneratorExp)):
            made = []
            for item in items or ():
                self._bind(loop.target, item, [node.elt], own := dict(names), out)
                made.append(self._expression(node.elt, own, out))
            return ast.List(made, ast.Load())
        variables = {name: self._fresh(name) for name in names_in([loop.target], ast.Store)}
        names = {**names, **variables}
        node = self._parts(node, names, None)
        node.generators = [self._parts(loop, names, None)]
        node.generators[0].iter = source
        self._taken -= {variable.id for variable in variables.values()}
        return node

    def _call(self, function: ast.FunctionDef, call: ast.Call, out: Block | None) -> ast.expr:
        taken, statements, names = set(self._taken), list[ast.stmt](), Names()
        try:
            for parameter, value in _arguments(function.args, call):
                self._bind(ast.Name(parameter), value, function.body, names, statements)
            for name, count in _assigned(function.body).items():
                if name not in names:
                    names[name] = own = self._fresh(name)
                    self._changing.update([own.id] * (count > 1))
            result = self.block(function.body, names, statements, "result")
            if statements and out is None:
                raise _StaysACallError
        except _StaysACallError:
            self._taken = taken
            return call
        (out if out is not None else []).extend(statements)
        # Its variables now keep their last values.
        self._changing -= self._taken - taken
        return result or ast.Constant(None)


def _arguments(parameters: ast.arguments, call: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    fixed = [parameter.arg for parameter in parameters.args]
    if None in keywords or any(isinstance(each, ast.Starred) for each in call.args[: len(fixed)]):
        raise _StaysACallError
    given = dict(zip(fixed[::-1], parameters.defaults[::-1])) | dict(zip(fixed, call.args))
    for name in [*fixed, *(parameter.arg for parameter in parameters.kwonlyargs)]:
        yield name, keywords.pop(name) if name in keywords else given[name]
    if parameters.vararg:
        yield parameters.vararg.arg, ast.Tuple(call.args[len(fixed) :], ast.Load())
    if parameters.kwarg:
        keys: list[ast.expr | None] = [ast.Constant(key) for key in keywords]
        yield parameters.kwarg.arg, ast.Dict(keys, list(keywords.values()))
