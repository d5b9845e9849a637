"""Records calls in place of making them, so that a script can be written as ordinary Python.

    quoted(open_session)(variable("model"), threads=2)

is the line `open_session(model, threads=2)`, and knows that it needs the source of `open_session`.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar, Union, cast

from convfuzz.excerpt import Definition, Excerpt, excerpt

_WIDTH = 100
_INDENT = "    "

_Quoted = TypeVar("_Quoted")
Need = Union[Definition, str]  # A definition to copy, or an import statement.


class _Source(NamedTuple):
    text: str  # On one line.
    needs: frozenset[Need] = frozenset()
    # Where a long line may break: the text is the opening, the items with commas, and a bracket.
    opening: str = ""
    items: Sequence[_Source] = ()

    def after(self, prefix: str) -> _Source:
        return _Source(prefix + self.text, self.needs, prefix + self.opening, self.items)

    def lines(self, indent: str) -> str:
        if len(indent + self.text) < _WIDTH or not self.items:
            return indent + self.text
        inner = indent + _INDENT
        items = f"{inner}{', '.join(item.text for item in self.items)},"
        if len(items) >= _WIDTH:
            items = "\n".join(f"{item.lines(inner)}," for item in self.items)
        return f"{indent}{self.opening}\n{items}\n{indent}{self.text[-1]}"


class Expression:
    """Stands for a value of the script. Its attributes, items and calls are expressions too."""

    __slots__ = ("_source",)
    __iter__ = None  # Or Python would ask for items without end.

    def __init__(self, source: _Source) -> None:
        self._source = source

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Expression(_Source(f"{self._source.text}.{name}", self._source.needs))

    def __getitem__(self, index: object) -> Any:
        return Expression(_bracketed(self._source, "[", [_source(index)], "]"))

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        items = [_source(argument) for argument in arguments]
        items += [_source(value).after(f"{key}=") for key, value in keywords.items()]
        return Expression(_bracketed(self._source, "(", items, ")"))


def quoted(definition: _Quoted) -> _Quoted:
    """A function or class that the script holds a copy of.

    The result has the type of the original, so that a type checker sees the arguments of a call.
    """
    return cast(_Quoted, Expression(_source(definition)))


def imported(path: str, alias: str = "") -> Any:
    """A library's module, or a name in one, that only the script imports."""
    parent, _, name = path.rpartition(".")
    statement = f"from {parent} import {name}" if parent else f"import {name}"
    need = f"import {path} as {alias}" if alias else statement
    return Expression(_Source(alias or name, frozenset([need])))


def variable(name: str) -> Any:
    """One of the script's own names: a tensor, a file, a parameter or an entry."""
    return Expression(_Source(name))


class Block:
    """Statements in a straight line, which become the body of a function or stand on their own."""

    def __init__(self) -> None:
        self._statements: list[_Source] = []

    def do(self, call: object) -> None:
        self._statements.append(_source(call))

    def assign(self, target: str | Expression, value: object) -> Any:
        """Returns the target, for later statements to use."""
        expression = variable(target) if isinstance(target, str) else target
        left, right = _source(expression), _source(value)
        self._statements.append(
            right.after(f"{left.text} = ")._replace(needs=left.needs | right.needs)
        )
        return expression

    def returns(self, value: object) -> None:
        self._statements.append(_source(value).after("return "))

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset().union(*(statement.needs for statement in self._statements))

    def text(self, indent: str = "") -> str:
        return "\n".join(statement.lines(indent) for statement in self._statements)


class Function(Block):
    def __init__(self, *parameters: str) -> None:
        super().__init__()
        self.parameters = list(parameters)

    def definition(self, name: str) -> str:
        return f"def {name}({', '.join(self.parameters)}):\n{self.text(_INDENT)}"


def _source(value: Any) -> _Source:
    kind = type(value)
    if kind is Expression:
        return cast(_Source, value._source)
    if kind is float and not math.isfinite(value):
        return _Source(f'float("{value}")')
    if kind is str and '"' not in value and "'" not in value:
        return _Source(f'"{repr(value)[1:-1]}"')
    if value is None or kind in (bool, int, float, str):
        return _Source(repr(value))
    if kind is list:
        return _bracketed(_Source(""), "[", map(_source, value), "]")
    if kind is tuple:
        whole = _bracketed(_Source(""), "(", map(_source, value), ")")
        return whole._replace(text=f"{whole.text[:-1]},)") if len(value) == 1 else whole
    if kind is dict:
        pairs = (_source(item).after(f"{_source(key).text}: ") for key, item in value.items())
        return _bracketed(_Source(""), "{", pairs, "}")
    if (inspect.isfunction(value) or inspect.isclass(value)) and value.__qualname__.isidentifier():
        name = value.__name__
        return _Source(name, frozenset([Definition(value.__module__, name)]))
    raise TypeError(
        f"{value!r} is no plain literal, nor a function or class at a module's top level"
    )


def _bracketed(head: _Source, opening: str, contents: Iterable[_Source], closing: str) -> _Source:
    items = list(contents)
    text = f"{head.text}{opening}{', '.join([item.text for item in items])}{closing}"
    needs = head.needs.union(*[item.needs for item in items])
    # A comma after the only item of a subscript would make that a tuple.
    return _Source(text, needs, head.text + opening, () if head.text and closing == "]" else items)


@functools.cache
def copies(needs: frozenset[Need]) -> Excerpt:
    """The imports and definitions that statements with these needs must follow."""
    found = excerpt(frozenset(need for need in needs if isinstance(need, Definition)))
    own = sorted(need for need in needs if isinstance(need, str))
    return Excerpt(
        tuple(dict.fromkeys([*found.imports, *own])),
        found.definitions,
        found.names.union(statement.rpartition(" ")[2] for statement in own),
    )
