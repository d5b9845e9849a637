"""Backends that export the very script that they run, so that a reproducer cannot drift.

A script defines a function for each of its stages, the first without arguments and each later one
taking the result of the one before, and then `run(operator, *arrays)`, which returns numpy arrays.
For an output with a negative size, which numpy cannot hold, it returns anything with that `shape`.
It gets its tensors by name at the line `# Tensors`; `inputs` holds the arrays of each run.
It may define `declines(error, stage)`, which tells the library's clean refusals from its failures.
Without that, only a `NotImplementedError` declines. An error of a class named `BrokenContract` is
never a right answer, even to an impossible case.

`convfuzz.assemble` makes such a script of real functions, which linters and type checkers can see.
"""

from __future__ import annotations
import __future__

import abc
import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, Callable, cast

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
from convfuzz.blame import SCRIPT_NAME, first_cause, is_library_error
from convfuzz.problem import Expected, Problem
from convfuzz.program.export import MARKER, export
from convfuzz.program.tensors import Tensors
from convfuzz.tensor import Array, Tensor

# glibc fills freed memory with this byte, and new memory with its complement. A library that reads
# or returns either is then wrong every time, and never right by what an earlier case left.
HEAP_POISON = 200
_LARGEST_COPY = 2**27  # Elements; a larger input leaves no memory for a spare.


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
    # For any of `files`, what writes the statements that set its variable in an exported program.
    builders: dict[str, Callable[[Tensors], str]] = field(default_factory=dict)
    is_assembled: bool = False  # By `convfuzz.assemble`, so an export may write its calls out.

    def define(self) -> dict[str, Any]:
        """Executes the script's definitions and returns its globals."""
        names: dict[str, Any] = {"__name__": __name__, "inputs": self.inputs, **self.tensors}
        names.update({name: content for name, (_, content) in self.files.items()})
        # What precedes the tensors is the same from case to case, so it is compiled only once.
        head, _, tail = f"\n{self.source}".partition(f"\n{MARKER}")
        shared = _compiled(head[1:], 0)
        exec(shared, names)
        flags = shared.co_flags & __future__.annotations.compiler_flag
        exec(_compiled("\n" * (head.count("\n") + 1) + tail, flags), names)
        return names


@functools.lru_cache(maxsize=256)
def _compiled(source: str, flags: int) -> CodeType:
    return cast(CodeType, compile(source, SCRIPT_NAME, "exec", flags, dont_inherit=True))


def summarize(error: BaseException) -> str:
    """The first line of an error's first cause, without what varies between similar cases."""
    error = first_cause(error)
    line = str(error).strip().partition("\n")[0]
    line = re.sub(r"\[[-\d, ]*\]|\([-\d, ]*\)|\{[-\d, ]*\}", "[...]", line)
    line = re.sub(r"(?<![\w.])-?\d+(\.\d+)?(e[-+]?\d+)?\b(?!-?D)", "N", line)
    return f"{type(error).__name__}: {line}"[:300]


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
        arrays = [a.copy() if a.size <= _LARGEST_COPY else a for a in self.script.inputs[index]]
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
            if not is_library_error(error, self.script.source):
                raise
            reason = self._backend.summarize(error)
            # Different errors are different bugs, so each is a family of its own. Until a kernel
            # runs, the code that raises one is common to all paths.
            where = self.path.family if stage == "run" else stage
            family = f"{where}: {re.sub(r'[0-9]+', 'N', reason)[:160]}"
            declined = "declines" in self.names and self.names["declines"](error, stage)
            status: Status = "declined" if declined else self._backend.classify(error, stage)
            raise Refusal(status, reason, stage, Path(self.path.name, family)) from error


class ScriptBackend(Backend):
    """A backend that only has to write the script for a problem."""

    @abc.abstractmethod
    def script(self, problem: Problem, variant: Options) -> Script:
        """Writes the script without calling the library, or raises a `Refusal`."""

    def classify(self, error: Exception, stage: str) -> Status:
        """The status of an error that the script's `declines` does not claim."""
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
        files = export(self.script(problem, variant), problem, expected)
        description = self.describe(variant)
        has_onnx = " and `onnx`" * (b"\nimport onnx\n" in files[SCRIPT_NAME])
        return Reproducer(
            files,
            f'MALLOC_PERTURB_={HEAP_POISON} "${{PYTHON:-python3}}" {SCRIPT_NAME}',
            f"It needs {description.name} {description.version}, with `numpy`{has_onnx}. "
            "`PYTHON` may name the interpreter.",
        )
