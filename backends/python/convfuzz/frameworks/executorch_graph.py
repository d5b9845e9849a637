"""Takes problems through ExecuTorch's stages, alone or side by side in one graph."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from convfuzz.backend import Numerics, Options, Path, Progress, Refusal
from convfuzz.blame import is_library_error
from convfuzz.frameworks.executorch_script import has_dynamic_shapes, has_runtime
from convfuzz.frameworks.pt2e_grids import read_grids
from convfuzz.problem import Problem
from convfuzz.script import ScriptBackend, ScriptOperator, summarize


class Part(ScriptOperator):
    """One problem's share of a graph, which may be all of it."""

    def __init__(
        self, backend: ScriptBackend, problem: Problem, variant: Options, progress: Progress
    ) -> None:
        route = ":".join(variant[key] for key in ("target", "quantization") if key in variant)
        super().__init__(backend, backend.script(problem, variant), Path(route, route), progress)
        self._problem = problem
        self._variant = variant
        self.output_count = 1 + sum(step.op == "second_consumer" for step in problem.then)
        self.numerics = Numerics(
            accumulator="f16" if problem.dtype == "f16" else None,
            rounds_either_way=variant["target"] == "vulkan",
            source="Half-precision kernels sum in halves (op_convolution.cpp, XNNPACK's f16-gemm); "
            "the Vulkan specification leaves the rounding direction open",
        )
        if problem.possible or has_dynamic_shapes(problem):
            progress("lower", self.path)
            self._check_in_pytorch()

    def _check_in_pytorch(self) -> None:
        """ExecuTorch promises nothing for an input that the module or its export rejects."""
        model, dynamic = self.names["model"], has_dynamic_shapes(self._problem)
        try:
            if dynamic:
                model = self.names["export"](model).module()
            for call in self.names["calls"]:
                model(*call)
        except Exception as error:
            if not is_library_error(error, self.script.source):
                raise
            reason = "one export cannot take all these shapes"
            if not dynamic:
                reason = f"PyTorch itself raises {summarize(error)}"
            raise Refusal("inexpressible", reason) from error

    def lower_alone(self) -> None:
        _advance(self, {"": self})

    def read_quantization(self, graph: Any, outputs: Iterator[torch.fx.Node]) -> None:
        own = list(itertools.islice(outputs, self.output_count))
        self.quantization = read_grids(graph, own, self._problem)

    def read_delegation(self, lowered: Any, module: str) -> None:
        """A convolution that is still ATen's in the outer graph went to no delegate."""
        target = self._variant["target"]
        if target == "portable":
            return
        program = lowered if target == "cadence" else lowered.exported_program()
        # A convolution with run-time weights is a function, and belongs to the model itself.
        owners = (module, f"{module}.conv".lstrip("."))
        if any(_is_aten_conv(node) and _owner(node) in owners for node in program.graph.nodes):
            where = "not_delegated"
        else:
            where = "delegated" if has_runtime(self._variant) else "no_runtime"
        self.delegated = where == "delegated" and not self._stays_in_floats()
        self.path = Path(f"{self.path.name}:{where}", f"{self.path.family}:{where}")

    def _stays_in_floats(self) -> bool:
        """A convolution that the quantizer passes over still reaches the delegate."""
        if not (grids := self.quantization):
            return False
        return not grids.weight or not (grids.input or self._problem.dtype == "qint8_dynamic")


def _is_aten_conv(node: torch.fx.Node) -> bool:
    return "aten.conv" in str(node.target)


def _owner(node: torch.fx.Node) -> str:
    """The name of the innermost module that a node was traced from."""
    stack = list(node.meta.get("nn_module_stack", {}).values())
    return str(stack[-1][0]) if stack else ""


def _advance(whole: ScriptOperator, parts: dict[str, Part]) -> None:
    """Takes `whole` through its stages, and tells each part, by module name, what became of it."""
    for stage in whole.script.stages:
        result = whole.advance(stage)
        if stage == "quantize":
            outputs = iter(result.graph.output_node().args[0])
            for part in parts.values():
                part.read_quantization(result, outputs)
        elif stage == "lower":
            for module, part in parts.items():
                part.read_delegation(result, module)


class _SideBySide(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__()
        self.parts = torch.nn.ModuleList(part.names["model"] for part in parts)
        self._arguments = _slices(len(part.names["example"]) for part in parts)

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        outputs = []
        for index, model in enumerate(self.parts):
            outputs += model(*tensors[self._arguments[index]])
        return outputs


def _slices(lengths: Iterator[int]) -> list[slice]:
    ends = list(itertools.accumulate(lengths))
    return [slice(start, end) for start, end in zip([0, *ends], ends)]


def lower_together(backend: ScriptBackend, parts: Sequence[Part], progress: Progress) -> None:
    """Prepares parts with the same stages and static shapes. A refusal blames none of them."""

    def joined(rows: Any) -> tuple[Any, ...]:
        return tuple(itertools.chain.from_iterable(rows))

    own_calls = [part.names["calls"] for part in parts]
    calls = [
        joined(own[run % len(own)] for own in own_calls) for run in range(max(map(len, own_calls)))
    ]
    whole = ScriptOperator(backend, parts[0].script, parts[0].path, progress)
    whole.names.update(
        model=_SideBySide(parts).eval(),
        calls=calls,
        example=joined(part.names["example"] for part in parts),
    )
    _advance(whole, {f"parts.{index}": part for index, part in enumerate(parts)})
    (forward,) = whole.state
    with whole.entering("run"):
        for call in calls:
            forward(*call)

    def forward_one(arguments: slice, outputs: slice, *tensors: torch.Tensor) -> Any:
        call = list(calls[0])
        call[arguments] = tensors
        return forward(*call)[outputs]

    arguments = _slices(len(own[0]) for own in own_calls)
    outputs = _slices(part.output_count for part in parts)
    for part, *own in zip(parts, arguments, outputs):
        part.state = (functools.partial(forward_one, *own),)
