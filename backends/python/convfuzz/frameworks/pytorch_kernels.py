"""Asks PyTorch which float kernels take a problem, and says what arithmetic those have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch

from convfuzz.backend import Numerics, Options, Path, Progress
from convfuzz.frameworks.torch_kernel_models import native_operator
from convfuzz.frameworks.transforms import WINOGRAD_GROWTH, nnpack_growth
from convfuzz.problem import Geometry, Problem
from convfuzz.script import ScriptBackend, ScriptOperator
from convfuzz.tensor import Array, Tensor

_UNKNOWN = "float"
_FORCED = {"mkldnn": "MkldnnTensors", "native": "Native"}  # These APIs choose the kernel.
_TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# From `_convolution_backward_nogroup_backend`, in Convolution.cpp. The others have their own.
_BACKWARD = {"NnpackSpatial": "SlowDilated2d"}


def convolutions(problem: Problem) -> list[tuple[Geometry, Tensor, bool]]:
    """Each convolution's geometry and weight, and whether it is transposed."""
    later = [(step.conv, step.operands[0], False) for step in problem.then if step.conv]
    return [(problem.conv, problem.weight, problem.transposed), *later]


class FloatOperator(ScriptOperator):
    """PyTorch chooses among its float kernels anew for each input."""

    def __init__(
        self, backend: ScriptBackend, problem: Problem, variant: Options, progress: Progress
    ) -> None:
        script = backend.script(problem, variant)
        super().__init__(backend, script, Path(_UNKNOWN, _UNKNOWN), progress)
        self.problem = problem
        self.variant = variant
        self.advance("load")  # The choice depends on the switches that this sets.
        self._kernels = [
            self._kernel(index, conv, problem.weight, problem.transposed)
            for index, conv in enumerate(problem.geometries)
        ]
        used = [(kernel, problem.conv) for kernel in self._kernels]
        for later in convolutions(problem)[1:]:
            used += [(self._kernel(run, *later), later[0]) for run in range(len(problem.inputs))]
        self.numerics = _numerics(problem, variant, used)

    def _kernel(self, index: int, conv: Geometry, weight: Tensor, transposed: bool) -> str:
        problem = self.problem
        if weight is problem.weight and self.variant["api"] in _FORCED:
            return _FORCED[self.variant["api"]]
        if not (problem.geometries[index].possible and conv.possible) or problem.invalid:
            return _UNKNOWN
        batch = len(problem.inputs[index].values)
        if not hasattr(torch._C, "_select_conv_backend"):
            is_plain = problem.dtype == "f32" and problem.rank < 3 and not transposed
            return "NnpackSpatial" if is_plain and _reaches_old_nnpack(conv, batch) else _UNKNOWN
        # PyTorch adds an axis to a 1-D convolution, and would copy the input to do so.
        ones, zeros = [1] * (problem.rank == 1), [0] * (problem.rank == 1)
        # "same" first pads the odd element on.
        sizes = [axis.input + axis.pad_end - axis.pad_begin for axis in conv.axes]
        one = torch.empty(1, dtype=_TYPES[problem.dtype], device=self.variant.get("device"))
        kernel = torch._C._select_conv_backend(
            one.expand(batch, conv.in_channels, *ones, *sizes),
            one.expand(*weight.values.shape[:2], *ones, *conv.each("kernel")),
            None,
            ones + conv.each("stride"),
            zeros + conv.each("pad_begin"),
            ones + conv.each("dilation"),
            transposed,
            zeros + conv.each("output_padding"),
            conv.groups,
        )
        # The bindings have no name for the kernel after Mkldnn in ConvUtils.h.
        unnamed = int(kernel) == int(torch._C._ConvBackend.Mkldnn) + 1
        return "MkldnnTranspose" if unnamed else str(kernel.name)

    def path_on(self, index: int) -> Path:
        """The family is the forward kernel's, so that shrinking can drop a needless gradient."""
        kernel = self._kernels[index]
        if kernel == _FORCED["native"]:
            return Path(f"{kernel}:{native_operator(self.problem)[0]}", kernel)
        if self.problem.gradients and kernel in _BACKWARD:
            return Path(f"{kernel}+{_BACKWARD[kernel]}Backward", kernel)
        return Path(kernel, kernel)

    def run(self, index: int) -> Sequence[Array | Tensor]:
        self.path = self.path_on(index)
        return super().run(index)


def _reaches_old_nnpack(conv: Geometry, batch: int) -> bool:
    """`use_nnpack` in Convolution.cpp, for releases before 1.11, which cannot be asked."""
    has_onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    is_dense = set(conv.each("dilation")) == {1}
    return batch >= 16 and is_dense and not has_onednn and bool(torch._nnpack_available())


def _numerics(
    problem: Problem, variant: Options, used: Sequence[tuple[str, Geometry]]
) -> Numerics | None:
    """`used` has each kernel that runs, with its convolution."""
    numerics, sources = Numerics(), []
    # A release that cannot name its kernel has only PyTorch's own for 16 bits.
    own = [kernel for kernel, _ in used if kernel.startswith("Slow") or kernel == _UNKNOWN]
    if problem.dtype != "f32" and own and problem.gradients:
        numerics = replace(numerics, accumulator=problem.dtype)
        sources.append(
            "ATen/native/ConvolutionMM2d.cpp, NaiveDilatedConvolution.cpp: "
            "windows and images are added in the gradient's type"
        )
    elif problem.dtype != "f32" and any("SlowTranspose" in kernel for kernel in own):
        numerics = replace(numerics, accumulator=problem.dtype)
        sources.append("ATen/native/im2col.h, vol2col.h: windows are added in the output's type")
    if growths := [nnpack_growth(c.each("kernel")) for k, c in used if k == "NnpackSpatial"]:
        numerics = replace(numerics, winograd_growth=max(growths))
        sources.append("ATen/native/NNPACK.cpp lets NNPACK choose its FFT or Winograd transforms")
    if on_cudnn := [conv for kernel, conv in used if kernel.startswith("Cudnn")]:
        growth = WINOGRAD_GROWTH if any(map(_suits_transforms, on_cudnn)) else 0
        numerics = replace(numerics, winograd_growth=growth, deterministic=False)
        sources.append(
            "filterEngineConfigs in ATen/native/cudnn/Conv_v8.cpp keeps cuDNN's "
            "FFT, Winograd and nondeterministic engines"
        )
    if on_cudnn and variant.get("tf32") == "on" and problem.dtype == "f32":
        numerics = replace(numerics, operand_bits=11)
        sources.append("torch.backends.cudnn.allow_tf32 admits TF32, with 10 stored bits")
    return replace(numerics, source="; ".join(sources)) if sources else None


def _suits_transforms(conv: Geometry) -> bool:
    is_dense = {*conv.each("stride"), *conv.each("dilation")} == {1}
    return is_dense and max(conv.each("kernel")) > 1
