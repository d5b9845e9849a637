"""Makes a `Script` of real functions, and of the calls that give them one case's arguments."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, Callable, Union

from convfuzz.excerpt import Definition
from convfuzz.expression import Block, Expression, Function, Need, copies, variable
from convfuzz.program.export import MARKER
from convfuzz.program.tensors import Tensors
from convfuzz.script import Script
from convfuzz.tensor import Array

_STAGES = ("quantize", "lower", "load")
_NUMPY = "import numpy as np"  # For the tensors' literals.

Entry = Union[Callable[..., Any], Function, Expression]


def assemble(
    entries: dict[str, Entry],
    inputs: Sequence[Sequence[Array]],
    tensors: dict[str, Array] | None = None,
    files: dict[str, tuple[str, bytes]] | None = None,
    output_dtype: str | None = None,
    builders: dict[str, Callable[[Tensors], str]] | None = None,
) -> Script:
    """`entries` are the script's names in order: its stages, `run`, `declines` and any others.

    Each is one of:
    - a function of that name at a module's top level, which is copied;
    - a lambda or a nested function, which is called once on its parameters' names, and returns
      the expression that the script's function will return;
    - a `Function`, where one expression is not enough;
    - an expression, which becomes a variable.
    """
    tensors, files = tensors or {}, files or {}
    needs: set[Need] = {_NUMPY}
    own = {"inputs", *tensors, *files}
    parts = []
    for name, entry in entries.items():
        if isinstance(entry, Expression):
            block = Block()
            block.assign(name, entry)
            parts.append(block.text())
        elif isinstance(entry, Function) or not entry.__qualname__.isidentifier():
            block = entry if isinstance(entry, Function) else _traced(entry)
            parts.append(block.definition(name))
        else:
            needs.add(Definition(entry.__module__, name))
            if entry.__name__ != name:
                raise ValueError(f"{entry.__name__} is not named {name}; call it from a lambda")
            continue
        needs |= block.needs
        own.add(name)
    copied = copies(frozenset(needs))
    if twice := own & copied.names:
        raise ValueError(f"the script would define {', '.join(sorted(twice))} twice")
    source = "\n\n".join(["\n".join(copied.imports), *copied.definitions, MARKER])
    for before, part in zip(["def", *parts], parts):
        is_spaced = before.startswith("def") or part.startswith("def ")
        source += f"\n{part}\n" if is_spaced else f"{part}\n"
    stages = [stage for stage in _STAGES if stage in entries]
    return Script(source, stages, inputs, tensors, files, output_dtype, builders or {}, True)


def _traced(entry: Callable[..., Any]) -> Function:
    code = entry.__code__
    parameters = list(code.co_varnames[: code.co_argcount])
    if code.co_flags & inspect.CO_VARARGS:
        parameters.append(f"*{code.co_varnames[code.co_argcount + code.co_kwonlyargcount]}")
    function = Function(*parameters)
    function.returns(entry(*map(variable, parameters)))
    return function
