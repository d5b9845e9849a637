from __future__ import annotations

import ast
import textwrap

import pytest

from convfuzz.program.fold import decided
from convfuzz.program.inline import inlined
from convfuzz.program.layout import WIDTH, text, wrapped


def straightened(source: str, **flags: bool) -> str:
    statements = decided(ast.parse(textwrap.dedent(source)).body, flags)
    return "\n".join(map(text, inlined(statements, {}, ["log"])))


def test_a_call_becomes_its_statements_for_those_arguments() -> None:
    source = """
        CAREFUL = True
        def fill(owner, wide, **members):
            for name, member in members.items():
                setattr(owner, name, member)
            if CAREFUL or wide:
                assert owner
            return owner
        def make(level):
            options = fill(Options(), level == "high", level=getattr(Level, level))
            return options
        chosen = make("low")
    """
    assert straightened(source, CAREFUL=False) == "chosen = Options()\nchosen.level = Level.low"


@pytest.mark.parametrize(
    "source",
    [
        # An argument that is read twice is evaluated once.
        "def f(x):\n    return x + x\nlog.append(f(len(log.append(1) or log)))",
        # Two calls keep their variables apart, from each other and from the caller's.
        "def f(x):\n    y = x\n    y = y + 1\n    return y\ny = len(log)\nlog += [f(y), f(5), y]",
        # A variable keeps the value that it had when it was copied.
        "def f():\n    y = len(log)\n    old = y\n    y = y + 1\n    return old, y\nlog += f()",
        # Two ways out, and a call where no statement can stand.
        "def f(x):\n    if x > 1:\n        return 7\n    return x\nlog += [f(n) for n in range(3)]",
        "def f(x):\n    log.append(x)\n    return x\nlog.append(len(log) and f(3))",
        # A comprehension's variable does not capture an argument.
        "def f(a):\n    return [a + x for x in range(2)]\nx = len(log) + 5\nlog += f(x)",
        # A list that starts empty is one list.
        "def f():\n    seen = []\n    seen.append(1)\n    return seen\nlog += f()",
        # An inner function keeps its own variables.
        "def f(k):\n    def g(x):\n        x = x * k\n        return x\n    return g\nx = f(3)\nlog.append(x(2))",  # noqa: E501
    ],
)
def test_the_result_does_what_the_source_does(source: str) -> None:
    logs: list[list[object]] = [[], []]
    for log, program in zip(logs, (source, straightened(source))):
        exec(program, {"log": log})
    assert logs[0] == logs[1] != []


def test_a_long_line_is_broken_only_between_tokens() -> None:
    line = f"x = f({list(range(60))}, 'a, b (' * 9, [y for y in z if y], g({'1, ' * 40}))"
    lines = wrapped(line)
    assert max(map(len, lines.splitlines())) <= WIDTH
    assert ast.dump(ast.parse(lines)) == ast.dump(ast.parse(line))
