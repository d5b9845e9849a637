"""Puts a finding's program together: tensors, model, expected value, and the library's calls."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from convfuzz.blame import SCRIPT_NAME
from convfuzz.problem import Expected, Problem
from convfuzz.program import layout
from convfuzz.program.comparison import Comparison, by_bounds, by_definition
from convfuzz.program.fold import decided
from convfuzz.program.inline import inlined, names_in
from convfuzz.program.tensors import Tensors

if TYPE_CHECKING:
    from convfuzz.script import Script

MARKER = "# Tensors\n"
MOST_LINES = 40  # Beyond this, a program gives up its blank lines.
_IMPORTS = (ast.Import, ast.ImportFrom)
_RESULTS = {"quantize": "quantized", "lower": "lowered", "load": "loaded"}
_WORD = re.compile(r"(?<![\w.])\w+")

Answers = Sequence[Sequence[Expected]]


def export(script: Script, problem: Problem, expected: Answers) -> dict[str, bytes]:
    """A program that fails for as long as what `problem.shows` does, with its files."""
    tensors = Tensors(problem, script.tensors)
    data = [
        tensors.assign(*each) for each in script.tensors.items() if each[0] not in tensors.names
    ]
    files = {}
    for name, (file, content) in script.files.items():
        if name in script.builders:
            data.append(script.builders[name](tensors))
        else:
            data.append(f'{name} = open("{file}", "rb").read()')
            files[file] = content
    rows = [[tensors.write(array) for array in arrays] for arrays in script.inputs]
    if len(rows) == 1:
        for index, array in enumerate(script.inputs[0]):
            if not rows[0][index].isidentifier():
                rows[0][index] = f"feed{index or ''}"
                data.append(tensors.assign(rows[0][index], array))
    inputs = f"[{', '.join(_tuple(row) for row in rows)}]"
    comparisons = _comparisons(problem, tensors, expected)
    wanted = "\n".join(line for each in comparisons.values() for line in each.before)
    calls = _calls(script, problem, rows, comparisons)

    if script.is_assembled:
        source = _straightened(
            script, _flags(problem, expected), tensors, inputs, data, wanted, calls
        )
    else:  # A user's own script stays as it is written.
        own = [*map(tensors.definition, tensors.names), *data, f"inputs = {inputs}"]
        source = script.source.replace(MARKER, "\n".join(["import numpy as np", *own, ""]), 1)
        source = "\n\n".join(filter(None, [source.rstrip(), wanted, calls]))
    return {SCRIPT_NAME: f"{source}\n".encode(), **files, **tensors.files()}


def _has_answer(problem: Problem) -> bool:
    return problem.possible and not problem.invalid


def _is_misshapen(problem: Problem, expected: Answers) -> bool:
    is_observed = any(each.observed is not None for outputs in expected for each in outputs)
    return problem.shows == "output" and not is_observed


def _flags(problem: Problem, expected: Answers) -> dict[str, bool]:
    is_empty = not _has_answer(problem) or "empty_batch" in problem.traits
    return {
        "MAY_BE_DEGENERATE": is_empty or _is_misshapen(problem, expected),
        "MUST_INSPECT": problem.shows != "output",
    }


def _tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _comparisons(
    problem: Problem, tensors: Tensors, expected: Answers
) -> dict[tuple[int, int], Comparison]:
    """By the run and the output that each is of."""
    if problem.shows not in ("anything", "output"):
        return {}
    answers = {(run, n): each for run, own in enumerate(expected) for n, each in enumerate(own)}
    answers = {key: each for key, each in answers.items() if each.observed is not None} or answers
    if len(answers) == 1:
        (((run, output), answer),) = answers.items()
        if plain := by_definition(problem, tensors, run, output, answer):
            return {(run, output): plain}
    if _is_misshapen(problem, expected):
        shape = "assert outputs[{0}].shape == {1}, outputs[{0}].shape".format
        return {key: Comparison([], shape(key[1], each.low.shape)) for key, each in answers.items()}
    return {
        key: by_bounds(tensors, key[1], answer, str(number) * (len(answers) > 1))
        for number, (key, answer) in enumerate(answers.items())
    }


def _calls(
    script: Script,
    problem: Problem,
    rows: list[list[str]],
    comparisons: dict[tuple[int, int], Comparison],
) -> str:
    """Takes the script through its stages and its inputs. The last input runs twice."""
    stages, state = [], ""
    # A user's script may say which errors are clean refusals. Ours fail on any, to stay short.
    may_decline = not script.is_assembled and problem.shows != "decline"
    for stage in script.stages:
        stages += [f'stage = "{stage}"'] * may_decline
        stages.append(f"{_RESULTS.get(stage, 'state')} = {stage}({state})")
        state = _RESULTS.get(stage, "state")
    stages += ['stage = "run"'] * may_decline
    checks = [(run, each.check) for (run, _), each in comparisons.items()]
    for run, conv in enumerate(problem.geometries):
        # An unusual argument may give a result where the case's own gives none.
        is_impossible = not conv.possible and (not problem.invalid or problem.shows == "error")
        if is_impossible or "meaningless" in problem.traits:
            count = 1 + sum(step.op == "second_consumer" for step in problem.then)
            is_full = " or ".join(f"min(outputs[{n}].shape, default=1)" for n in range(count))
            message = 'f"there is no such convolution, but it gave {outputs[0].shape}"'
            checks.append((run, f"if {is_full}:\n    raise SystemExit({message})"))

    has_rows = len(rows) > 1 or problem.shows == "used_operator"
    arrays = [f"array{n if len(rows[0]) > 1 else ''}" for n in range(len(rows[0]))]
    body = [f"outputs = run({', '.join([state, *(arrays if has_rows else rows[0])])})"]
    for run, check in checks:
        condition = f"if turn {'>=' if run == len(rows) - 1 else '=='} {run}:\n"
        body.append(condition + _indented(check) if has_rows else check)
    variables = _tuple(arrays)
    if problem.shows == "used_operator":
        used = [*stages, _loop(f"{variables} in sequence", body), "results.append(outputs)"]
        lines = ["results = []", _loop("sequence in (inputs, inputs[-1:])", used)]
    else:
        body += ["results.append(outputs)"] * (problem.shows == "second_run")
        head = f"turn, {variables} in enumerate(inputs + inputs[-1:])"
        lines = [*stages, _loop(head if has_rows else "turn in range(2)", body)]
        lines[:0] = ["results = []"] * (problem.shows == "second_run")
    if problem.shows in ("second_run", "used_operator"):
        lines.append("np.testing.assert_equal(results[-2], results[-1])")
    handlers = ["except BrokenContract:\n    raise"] * ("raise BrokenContract" in script.source)
    if not _has_answer(problem) and problem.shows != "output":
        handlers.append('except Exception as error:\n    print("rightly refused:", error)')
    elif may_decline:
        own = " or declines(error, stage)" * ("\ndef declines(" in script.source)
        test = f"if not (isinstance(error, NotImplementedError){own}):\n    raise"
        handlers.append(f"except Exception as error:\n{_indented(test)}")
    else:
        return "\n".join(lines)
    return "\n".join(["try:", *map(_indented, lines), *handlers])


def _loop(head: str, body: list[str]) -> str:
    return "\n".join([f"for {head}:", *map(_indented, body)])


def _indented(lines: str) -> str:
    return textwrap.indent(lines, "    ")


def _straightened(
    script: Script,
    flags: dict[str, bool],
    tensors: Tensors,
    inputs: str,
    data: list[str],
    wanted: str,
    calls: str,
) -> str:
    statements = ast.parse(script.source).body
    count = max(n + 1 for n, each in enumerate(statements) if isinstance(each, _IMPORTS))
    own = [line for part in data for line in part.split("\n")]
    header = [*statements[:count], *ast.parse("\n".join(filter(_is_import, own))).body]
    model = "\n".join(line for line in own if not _is_import(line))
    constants: dict[str, ast.expr] = {}
    if "inputs" not in _WORD.findall(calls):
        constants["inputs"] = ast.parse(inputs, mode="eval").body
    bound = re.findall(r"^(\w+) = ", f"{model}\n{wanted}", re.MULTILINE)
    aliases = (each for line in header for each in ast.walk(line) if isinstance(each, ast.alias))
    imported = set(map(layout.bound_by, aliases))
    # What the script never names is imported for its effect.
    effects = imported - {"annotations", *names_in(statements)}
    body = decided(statements[count:], flags) + ast.parse(calls).body
    body = inlined(body, constants, [*tensors.names, *bound, *imported, "inputs"])
    main = "\n".join(map(layout.text, body))

    if "inputs" not in constants:
        model = f"{model}\ninputs = {inputs}".lstrip("\n")
    used = set(_WORD.findall("\n".join([model, wanted, main])))
    values = "\n".join(tensors.definition(name) for name in tensors.names if name in used)
    imports = layout.imports_of(header, {"np", *used, *effects, *names_in(header)})
    parts = [layout.wrapped(part) for part in (imports, values, model, wanted, main) if part]
    is_short = sum(part.count("\n") + 2 for part in parts) <= MOST_LINES + 1
    return ("\n\n" if is_short else "\n").join(parts)


def _is_import(line: str) -> bool:
    return line.startswith(("import ", "from "))
