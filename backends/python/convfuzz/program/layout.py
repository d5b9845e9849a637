"""Lays source out for a reader: imports first, and no long lines."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

WIDTH = 100
_LEAST_FILLED = 45  # A line is not broken before this column, if it can be later.
_TOKEN = re.compile(r"""f?"(?:\\.|[^"\\])*"|f?'(?:\\.|[^'\\])*'|[][(){}]|, | (?=for |if |else )""")


def bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def imports_of(statements: list[ast.stmt], used: set[str]) -> str:
    """The imports of the `used` names, with the other statements in their places."""
    lines: dict[str, list[str]] = {}
    for statement in statements:
        if isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                if bound_by(alias) in used:
                    lines.setdefault(f"from {statement.module} import ", []).append(text(alias))
        elif isinstance(statement, ast.Import):
            lines |= {f"import {text(a)}": [] for a in statement.names if bound_by(a) in used}
        else:
            lines[text(statement)] = []
    return "\n".join(start + ", ".join(dict.fromkeys(names)) for start, names in lines.items())


def text(node: ast.AST) -> str:
    def requoted(match: re.Match[str]) -> str:
        token = match[0]
        return token.replace("'", '"') if token.count("'") == 2 and '"' not in token else token

    source = _TOKEN.sub(requoted, ast.unparse(ast.fix_missing_locations(node)))
    return re.sub(r"\n+", "\n", source).strip("\n")


def wrapped(source: str) -> str:
    """Breaks long lines inside brackets. A string of several lines is left as it is."""
    pieces = source.split('"""')
    pieces[::2] = ["\n".join(map(_wrapped_line, code.split("\n"))) for code in pieces[::2]]
    return '"""'.join(pieces)


class _Break(NamedTuple):
    at: int
    depth: int  # In brackets.
    is_cramped: bool  # Those brackets hold so little that they should stay on one line.


def _breaks(line: str) -> list[_Break]:
    breaks: list[_Break] = []
    groups: list[list[int]] = []  # The places in each open bracket.
    for token in _TOKEN.finditer(line):
        if token[0] in "([{":
            groups.append([token.end()])
        elif groups and token[0] in ")]}":
            is_cramped = token.end() - groups[-1][0] < _LEAST_FILLED
            depth, places = len(groups), groups.pop()
            breaks += [_Break(at, depth + (at == places[0]), is_cramped) for at in places]
        elif groups and token[0].endswith(" "):
            groups[-1].append(token.end())
    return breaks


def _wrapped_line(line: str) -> str:
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    breaks, lines, start, lead = _breaks(line), [], 0, ""

    def awkwardness(place: _Break) -> tuple[int, ...]:
        leaves_much = len(indent) + len(line) - place.at > WIDTH
        is_early = leaves_much and place.at - start < _LEAST_FILLED
        return is_early, place.is_cramped, leaves_much, place.depth, -place.at

    while len(lead) + len(line) - start > WIDTH:
        fitting = [each for each in breaks if 0 < each.at - start <= WIDTH - len(lead)]
        if not fitting:
            break
        end = min(fitting, key=awkwardness).at
        lines.append(lead + line[start:end].rstrip())
        start, lead = end, indent
    return "\n".join([*lines, lead + line[start:]])
