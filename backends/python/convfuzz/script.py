"""Backends that run the very script that they export, so that a reproducer cannot drift.

A script defines a function for each of its stages, the first without arguments and each later one
taking the result of the one before, and then `run(operator, *arrays)`, which returns numpy arrays.
For an output with a negative size, which numpy cannot hold, it returns anything with that `shape`.
It gets its tensors by name at the line `# Tensors`; `inputs` holds the arrays of each run.
"""

from __future__ import annotations

import abc
import io
import re
import string
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import numpy as np

from convfuzz.backend import (
    Backend,
    Operator,
    Options,
    Path,
    Progress,
    Refusal,
    Reproducer,
    Status,
)
from convfuzz.problem import Expected, Problem
from convfuzz.tensor import Array, Tensor

# glibc fills freed memory with this byte, and new memory with its complement. A library that reads
# or returns either is then wrong every time, and never right by what an earlier case left.
HEAP_POISON = 200
_FILE_NAME = "repro.py"
_MARKER = "# Tensors\n"
_LARGEST_LITERAL = 512  # Elements; larger tensors go to a file beside the script.


@dataclass
class Script:
    source: str
    stages: Sequence[str]  # Such as ("quantize", "lower", "load").
    inputs: Sequence[Sequence[Array]]
    tensors: dict[str, Array] = field(default_factory=dict)
    # Variables that hold the bytes of a file: for each, the file's name and its content.
    files: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    # The type of the outputs, where `run` widens them to float32.
    output_dtype: str | None = None

    def define(self) -> dict[str, Any]:
        """Executes the script's definitions and returns its globals."""
        names: dict[str, Any] = {"__name__": __name__, "inputs": self.inputs, **self.tensors}
        names.update({name: content for name, (_, content) in self.files.items()})
        exec(compile(self.source, _FILE_NAME, "exec", dont_inherit=True), names)
        return names

    def export(self, expected: Sequence[Sequence[Expected]]) -> dict[str, bytes]:
        """The script as a program that checks its outputs, with the files that it reads."""
        stored: dict[str, Any] = {}

        def literal(array: Array) -> str:
            if array.size > _LARGEST_LITERAL:
                name = f"array{len(stored)}"
                stored[name] = array
                return f'stored["{name}"]'
            values = ", ".join(_number(value) for value in array.ravel().tolist())
            return f'np.array([{values}], "{array.dtype}").reshape{array.shape}'

        def bounds(output: Expected) -> str:
            if np.array_equal(output.low, output.high):
                return f"[{literal(output.low)}]"
            return f"[{literal(output.low)},\n      {literal(output.high)}]"

        def table(rows: Sequence[Sequence[Any]], cell: Any) -> str:
            lines = ("    [" + ",\n     ".join(map(cell, row)) + "],\n" for row in rows)
            return f"[\n{''.join(lines)}]"

        lines = [f"{name} = {literal(array)}" for name, array in self.tensors.items()]
        lines += [f"{name} = open({file!r}, 'rb').read()" for name, (file, _) in self.files.items()]
        lines.append(f"inputs = {table(self.inputs, literal)}")
        operator = ""
        for stage in self.stages:
            operator = f"{stage}({operator})"
        check = fill(
            __package__,
            "check_outputs" if expected else "check_refusal",
            operator=operator,
            expected=table(expected, bounds),
        )
        files = dict(self.files.values())
        if stored:
            lines.insert(0, 'stored = np.load("tensors.npz")')
            np.savez_compressed(archive := io.BytesIO(), **stored)
            files["tensors.npz"] = archive.getvalue()
        source = self.source.replace(_MARKER, "\n".join(lines) + "\n", 1)
        return {_FILE_NAME: f"{source}\n\n{check}".encode(), **files}


def _number(value: float) -> str:
    if not np.isfinite(value):
        return f'float("{value}")'
    return repr(int(value) if value == int(value) and abs(value) < 2**53 else value)


def fill(package: str, skeleton: str, **fields: object) -> str:
    """The file `skeletons/SKELETON.py.in` of a package, with each `$name` replaced."""
    text = (resources.files(package) / "skeletons" / f"{skeleton}.py.in").read_text()
    return string.Template(text).substitute(fields)


def summarize(error: BaseException) -> str:
    """The first line of an error's first cause, without what varies between similar cases."""
    while error.__cause__:
        error = error.__cause__
    line = str(error).strip().partition("\n")[0]
    line = re.sub(r"\[[-\d, ]*\]|\([-\d, ]*\)|\{[-\d, ]*\}", "[...]", line)
    line = re.sub(r"(?<![\w.])-?\d+(\.\d+)?(e[-+]?\d+)?\b(?!-?D)", "N", line)
    return f"{type(error).__name__}: {line}"[:300]


def _is_our_fault(error: BaseException) -> bool:
    """A slip in the script, or a flaw of this machine or environment, is not the library's."""
    while error.__cause__:
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    in_script = bool(frames) and frames[-1].filename == _FILE_NAME
    return isinstance(error, (ImportError, OSError)) or (in_script and isinstance(error, NameError))


class ScriptOperator(Operator):
    """Takes a script through its stages, and turns what it raises into refusals."""

    def __init__(
        self, backend: ScriptBackend, script: Script, path: Path, progress: Progress
    ) -> None:
        self.path: Path = path
        self.script = script
        self.names = script.define()
        self._backend = backend
        self._progress = progress
        self.state: tuple[Any, ...] = ()  # The last stage's result.

    def advance(self, stage: str) -> Any:
        """Runs the next stage and returns its result."""
        with self.entering(stage):
            self.state = (self.names[stage](*self.state),)
        return self.state[0]

    def run(self, index: int) -> Sequence[Array | Tensor]:
        # A library that writes to its input must not change the next run's.
        arrays = [array.copy() for array in self.script.inputs[index]]
        with self.entering("run"):
            outputs = self.names["run"](*self.state, *arrays)
        return [self._typed(output) for output in outputs]

    def _typed(self, output: Array) -> Array | Tensor:
        dtype = self.script.output_dtype
        if min(output.shape, default=0) < 0:
            return Tensor(dtype or "f32", np.empty(0), negative_shape=output.shape)
        return Tensor(dtype, output) if dtype else output

    @contextmanager
    def entering(self, stage: str) -> Iterator[None]:
        self._progress(stage, self.path)
        try:
            yield
        except Exception as error:
            if _is_our_fault(error):
                raise
            reason = self._backend.summarize(error)
            # Different errors are different bugs, so each is a family of its own. Until a kernel
            # runs, the code that raises one is common to all paths.
            where = self.path.family if stage == "run" else stage
            family = f"{where}: {re.sub(r'[0-9]+', 'N', reason)[:160]}"
            status = self._backend.classify(error, stage)
            raise Refusal(status, reason, stage, Path(self.path.name, family)) from error


class ScriptBackend(Backend):
    """A backend that only has to write the script for a problem."""

    @abc.abstractmethod
    def script(self, problem: Problem, variant: Options) -> Script:
        """Writes the script without calling the library, or raises a `Refusal`."""

    def classify(self, error: Exception, stage: str) -> Status:
        """Whether the library said that it does not support the case, or went wrong."""
        return "declined" if isinstance(error, NotImplementedError) else "failed"

    def summarize(self, error: Exception) -> str:
        return summarize(error)

    def path_of(self, problem: Problem, variant: Options) -> Path:
        return Path("script", "script")

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        script = self.script(problem, variant)
        operator = ScriptOperator(self, script, self.path_of(problem, variant), progress)
        for stage in script.stages:
            operator.advance(stage)
        return operator

    def export(
        self, problem: Problem, variant: Options, expected: Sequence[Sequence[Expected]]
    ) -> Reproducer:
        if problem.possible and not expected:
            expected = [[] for _ in problem.inputs]  # All that is known is that each must run.
        files = self.script(problem, variant).export(expected)
        description = self.describe(variant)
        return Reproducer(
            files,
            f'MALLOC_PERTURB_={HEAP_POISON} "${{PYTHON:-python3}}" {_FILE_NAME}',
            f"Set `PYTHON` to an interpreter that has {description.name} {description.version}.",
        )
