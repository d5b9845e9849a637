"""Says which kernels TensorFlow runs, eagerly or under XLA, and what arithmetic those have."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from tensorflow.python.util._pywrap_util_port import IsMklEnabled

from convfuzz.backend import Numerics, Path, Refusal
from convfuzz.frameworks.xla_path import read_path
from convfuzz.problem import Problem
from convfuzz.script import ScriptOperator
from convfuzz.tensor import Array, Tensor


def _op(problem: Problem, api: str) -> str:
    """As python/ops/nn_ops.py chooses it. A 1-D convolution gets a height of 1."""
    if api == "depthwise":
        return "DepthwiseConv2dNative"
    return f"Conv{max(problem.rank, 2)}D" + "BackpropInput" * problem.transposed


def eager_path(problem: Problem, api: str) -> Path:
    name = f"eager{'+onednn' * IsMklEnabled()}:{_op(problem, api)}"
    return Path(name, name)


def eager_numerics(problem: Problem, api: str) -> Numerics | None:
    if problem.dtype == "f32" or (_op(problem, api) == "Conv2D" and not problem.gradients):
        return None
    return Numerics(
        accumulator=problem.dtype,
        source="core/kernels/conv_3d.h, conv_grad_input_ops.h and depthwise_conv_op.cc sum in the "
        "tensors' type; only conv_2d.h's forward kernel casts to float",
    )


class Compiled(ScriptOperator):
    """XLA compiles, and so chooses its kernels, anew for each shape."""

    def run(self, index: int) -> Sequence[Array | Tensor]:
        self.path = Path("xla", "xla")
        # This call raises any error as a ValueError, so the run is left to raise the real one.
        with suppress(Refusal), self.entering("lower"):
            arguments = self.names["arguments"](self.script.inputs[index])
            hlo = self.state[0].experimental_get_compiler_ir(*arguments)("optimized_hlo")
            path, has_its_type = read_path(hlo, str(self.script.output_dtype))
            self.path = Path(f"xla:{path.name}", f"xla:{path.family}")
            self.delegated &= has_its_type
        return super().run(index)
