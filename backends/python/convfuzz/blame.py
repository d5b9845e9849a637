"""Tells a library's errors from those of the script that calls it, by where they were raised."""

from __future__ import annotations

import ast
import dis
import inspect
import sys
import sysconfig
from types import FrameType, ModuleType, TracebackType
from typing import TypeVar

SCRIPT_NAME = "repro.py"

_Node = TypeVar("_Node", bound=ast.expr)
_SDK = __package__
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def first_cause(error: BaseException) -> BaseException:
    while error.__cause__:
        error = error.__cause__
    return error


def is_library_error(error: BaseException, source: str) -> bool:
    """Whether a library raised `error` under the script `source`, or the script did on its behalf.

    Anything else is a slip in the script or the adapter, or a flaw of this machine.
    """
    cause = first_cause(error)
    if isinstance(cause, (ImportError, OSError)):
        return False
    tree = ast.parse(source)
    # A script uses numpy to arrange its data, unless it has nothing else to test.
    imports = (_package(name) for name in _imported_modules(tree))
    glue = {"numpy"} if any(name != "numpy" and _is_installed(name) for name in imports) else set()

    def is_library(module: str) -> bool:
        return _package(module) not in glue and _is_installed(_package(module))

    for place in reversed(_places(cause) or _places(error)):
        frame = place.tb_frame
        module = str(frame.f_globals.get("__name__"))
        if frame.f_code.co_filename == SCRIPT_NAME:
            if _instruction(place).opname == "RAISE_VARARGS":
                return True
            # Native code leaves no frame, so the script's own expression must say whose it was.
            # A TypeError there is a call that never began, because its arguments do not fit.
            callees = [] if isinstance(cause, TypeError) else _callees(tree, place)
            return any(is_library(name) for root in callees for name in _origins(root, frame))
        if _package(module) == _SDK:
            return False
        if is_library(module):
            return True
    # A cause that a library caught and wrapped may have no frame but the standard library's.
    return cause is not error and is_library_error(_without_cause(error), source)


def _without_cause(error: BaseException) -> BaseException:
    return Exception().with_traceback(error.__traceback__)


def _places(error: BaseException) -> list[TracebackType]:
    """From where the error was caught to where it was raised."""
    places, place = [], error.__traceback__
    while place:
        places.append(place)
        place = place.tb_next
    return places


def _package(module: str) -> str:
    return module.partition(".")[0]


def _is_installed(package: str) -> bool:
    """False for the standard library and the SDK. Code that a library generates has no module."""
    if package == _SDK or package in sys.builtin_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not file.startswith(_STANDARD_LIBRARY) or "-packages" in file


def _imported_modules(tree: ast.AST) -> list[str]:
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.append(node.module)
    return modules


def _instruction(place: TracebackType) -> dis.Instruction:
    instructions = dis.get_instructions(place.tb_frame.f_code)
    return [each for each in instructions if each.offset <= place.tb_lasti][-1]


def _callees(tree: ast.AST, place: TracebackType) -> list[ast.expr]:
    """The function that the failed instruction called, or the operands of its operator."""
    opname = _instruction(place).opname
    if "CALL" in opname:
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        return [call.func for call in _failed(calls, place, "CALL")]
    if not opname.startswith("BINARY"):
        return []
    nodes = [node for node in ast.walk(tree) if isinstance(node, (ast.BinOp, ast.Subscript))]
    return [
        operand
        for node in _failed(nodes, place, "BINARY")
        for operand in ([node.left, node.right] if isinstance(node, ast.BinOp) else [node.value])
    ]


def _failed(nodes: list[_Node], place: TracebackType, kind: str) -> list[_Node]:
    """The node that was compiled to the failed instruction, or else all that may have been."""

    def end(node: ast.expr) -> tuple[int, int]:
        return node.end_lineno or 0, node.end_col_offset or 0

    if span := getattr(_instruction(place), "positions", None):
        return [node for node in nodes if end(node) == (span.end_lineno, span.end_col_offset)]
    # Before Python 3.11 only the line is known. Its nodes run in the order in which they end.
    nodes = sorted((n for n in nodes if n.lineno <= place.tb_lineno <= end(n)[0]), key=end)
    starts = dict(dis.findlinestarts(place.tb_frame.f_code))
    offsets, line = [], None
    for instruction in dis.get_instructions(place.tb_frame.f_code):
        line = starts.get(instruction.offset, line)
        if line == place.tb_lineno and kind in instruction.opname:
            offsets.append(instruction.offset)
    if len(offsets) != len(nodes):
        return nodes
    return [node for node, offset in zip(nodes, offsets) if offset == place.tb_lasti]


def _origins(expression: ast.expr, frame: FrameType) -> list[str]:
    """The modules that define what an expression such as `net.layers().pop` starts from."""
    attributes: list[str] = []
    while isinstance(expression, (ast.Attribute, ast.Call, ast.Subscript)):
        attributes = [expression.attr, *attributes] if isinstance(expression, ast.Attribute) else []
        expression = expression.func if isinstance(expression, ast.Call) else expression.value
    if not isinstance(expression, ast.Name):
        return []
    values = [{**frame.f_globals, **frame.f_locals}.get(expression.id)]
    for attribute in attributes:
        values.append(inspect.getattr_static(values[-1], attribute, None))
    return [module for value in values if (module := _module_of(value))]


def _module_of(value: object) -> str | None:
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, type) or inspect.isroutine(value):
        return getattr(value, "__module__", None)
    return type(value).__module__
