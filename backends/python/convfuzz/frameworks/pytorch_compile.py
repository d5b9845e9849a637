"""Takes problems through `torch.compile`, alone or side by side in one graph."""

from __future__ import annotations

import functools
import importlib
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Callable

import torch

from convfuzz.backend import Operator, Options, Path, Progress, Refusal
from convfuzz.frameworks import pytorch_devices
from convfuzz.frameworks.programs.pytorch import to_arrays, track_only
from convfuzz.frameworks.programs.pytorch_compile import with_compiled
from convfuzz.frameworks.pytorch_kernels import FloatOperator
from convfuzz.frameworks.pytorch_script import COMPILER_MODES
from convfuzz.problem import Problem
from convfuzz.script import ScriptBackend
from convfuzz.tensor import Array, Tensor

BATCH = 8


def variants(has_own_threads: bool) -> list[Options]:
    # With one thread, Inductor writes no parallel loops.
    cpu = {} if has_own_threads else {"threads": "2"}
    devices = [cpu, *map(pytorch_devices.plainest, pytorch_devices.accelerators())]
    return [{"api": "compile", "mode": mode, **on} for on in devices for mode in COMPILER_MODES]


def flaw() -> str:
    """Why nothing can be compiled here, if so."""
    if not hasattr(torch, "compile"):
        return "torch.compile needs PyTorch 2"
    if not shutil.which(compiler := os.environ.get("CXX", "g++")):
        return f"torch.compile needs a C++ compiler; install {compiler}, or name another in CXX"
    return ""


class Part(FloatOperator):
    """One problem's share of a graph. On its own, it is compiled as it first runs."""

    shared: Callable[[int], list[Array]] | None = None  # Runs an input in the graph of several.

    def path_on(self, index: int) -> Path:
        # A frozen graph has oneDNN's fused kernels, or a template, in place of eager mode's.
        if self.variant["mode"] in ("freezing", "autotune") and not self.problem.gradients:
            return Path(f"Inductor:{self.variant['mode']}", "Inductor:frozen")
        path = super().path_on(index)
        return Path(f"Inductor:{path.name}", path.family)

    def run(self, index: int) -> Sequence[Array | Tensor]:
        if self.shared is None:
            return super().run(index)
        self.path = self.path_on(index)
        with self.entering("run"):
            outputs = self.shared(index)
        return [Tensor(self.problem.dtype, output) for output in outputs]

    @property
    def model(self) -> Any:
        return self.state[0][0]

    def check_in_eager_mode(self) -> None:
        with self.entering("run"):
            for arrays in self.script.inputs:
                self.names["evaluate"](self.model, *arrays)


class _SideBySide(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__()
        self.models = torch.nn.ModuleList(part.model for part in parts)

    def forward(self, calls: Sequence[Sequence[torch.Tensor]]) -> list[list[torch.Tensor]]:
        return [model(*tensors) for model, tensors in zip(self.models, calls)]


def _run_all(graph: Any, parts: Sequence[Part], index: int) -> list[list[Array]]:
    """Each part's outputs on its input of that number, counting round if it has fewer."""
    rows = [part.script.inputs[index % len(part.script.inputs)] for part in parts]
    if not parts[0].problem.gradients:
        with torch.no_grad():
            calls = [part.names["arguments"](*row) for part, row in zip(parts, rows)]
            return [to_arrays(outputs) for outputs in graph(calls)]
    calls = [part.names["arguments"](*row[:-1]) for part, row in zip(parts, rows)]
    sources = [part.names["sources"](part.model, call) for part, call in zip(parts, calls)]
    for part, own in zip(parts, sources):
        track_only(part.model, own)
    outputs = graph(calls)
    gradients = iter(
        torch.autograd.grad(
            [own[0] for own in outputs],
            [source for own in sources for source in own],
            [part.names["output_gradient"](row[-1]) for part, row in zip(parts, rows)],
        )
    )
    return [
        to_arrays([*own, *(next(gradients) for _ in wanted)])
        for own, wanted in zip(outputs, sources)
    ]


def _share_a_graph(parts: Sequence[Part], is_dynamic: bool) -> None:
    """Compiles for every input. An error leaves the parts as they were, and blames none."""
    _, graph = with_compiled(_SideBySide(parts).eval(), is_dynamic)
    for index in range(max(len(part.script.inputs) for part in parts)):
        with parts[0].entering("lower"):
            _run_all(graph, parts, index)

    def run_one(place: int, index: int) -> list[Array]:
        return _run_all(graph, parts, index)[place]

    for place, part in enumerate(parts):
        part.shared = functools.partial(run_one, place)


def compile_together(
    backend: ScriptBackend, problems: Sequence[Problem], variant: Options, progress: Progress
) -> dict[int, Operator]:
    importlib.import_module("torch._dynamo").reset()  # Forgets the graphs of the last batch.
    groups: dict[object, dict[int, Part]] = {}
    for index, problem in enumerate(problems if len(problems) > 1 else ()):
        # Every part's run runs the whole graph, so a large one stays out.
        is_large = problem.traits & {"size=layer", "size=streamed"}
        if is_large or problem.invalid or not problem.possible:
            continue
        with suppress(Refusal):
            part = Part(backend, problem, variant, progress)
            part.check_in_eager_mode()
            # A new shape compiles the whole graph again.
            key = bool(problem.gradients), "shape_changes" in problem.traits
            groups.setdefault(key, {})[index] = part
    for group in groups.values():
        if len(group) > 1:
            with suppress(Refusal):
                _share_a_graph(list(group.values()), variant["mode"] == "dynamic")
    return {index: part for group in groups.values() for index, part in group.items()}
