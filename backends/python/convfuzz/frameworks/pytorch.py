"""PyTorch in eager mode on the CPU: float convolutions and the quantized engines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from convfuzz import limits
from convfuzz.backend import (
    Description,
    Grid,
    Numerics,
    Operator,
    Options,
    Path,
    Progress,
    Quantization,
    Refusal,
    StepGrids,
    Variant,
)
from convfuzz.frameworks import torch_model
from convfuzz.frameworks.grids import unfold
from convfuzz.frameworks.pytorch_script import FLOAT_FORMS, QUANTIZED_FORMS, write_script
from convfuzz.frameworks.saturation import has_single_channels, this_host
from convfuzz.frameworks.transforms import nnpack_growth
from convfuzz.limits import Limit
from convfuzz.problem import Geometry, Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator
from convfuzz.tensor import Array, Tensor

_SATURATING = Numerics(
    narrow_int8=True,
    halves_weights=False,
    source="pytorch.org/docs/stable/quantization.html: reduce_range, for CPUs without VNNI; "
    "FBGEMM's GenerateI8Depthwise.cc and GenerateKernelDirectConvU8S8S32ACC32.cc, on every CPU",
)
_MOST_ONEDNN_GROUPS = 100  # With more, the x86 engine takes FBGEMM.


def _limits(variant: Options) -> list[Limit]:
    api = variant["api"]
    found = list(torch_model.LIMITS)
    if api != "functional":
        found.append(torch_model.MODULE_LIMIT)
        found.append(Limit("only the functional form takes weights as it runs", "runtime_weights"))
    if "engine" not in variant:
        return [limits.only_dtypes("this variant takes floats", "f32", "f16", "bf16"), *found]
    found.insert(0, limits.only_dtypes("the quantized operators document only quint8", "quint8"))
    found.append(
        Limit("a scale belongs to a slice of the weight", "transposed grouped per_channel")
    )
    found.append(
        Limit(
            "a tensor with several scales cannot be transposed",
            "rank=1 per_channel weight_layout=channels_last",
        )
    )
    if api == "converted" and variant["engine"] == "qnnpack":
        found.append(Limit("QNNPACK cannot give back a 3-D weight's scales", "rank=3"))
    if api == "functional":
        found.append(Limit("there is no quantized function for it", "transposed"))
    if api in ("functional", "prepacked"):
        found.append(Limit("this form has no named padding", "pad_asymmetric"))
    if api == "converted":
        found.append(Limit("there is no quantized BatchNorm1d", "rank=1 then=batch_norm"))
    else:
        found.append(Limit("only converted modules fold a batch norm", "then=batch_norm"))
    return found


def _variant(**options: str) -> Variant:
    return Variant(
        ",".join(f"{key}={value}" for key, value in options.items()),
        avoid=limits.avoid(_limits(options)),
    )


class PyTorch(ScriptBackend):
    def describe(self, options: Options) -> Description:
        engines = sorted(set(torch.backends.quantized.supported_engines) - {"none"})
        if not hasattr(torch, "_make_per_tensor_quantized_tensor"):
            engines = []  # Quantized tensors are deprecated, and will go.
        switches = ("on", "off") if torch.backends.mkldnn.is_available() else ("off",)
        variants = [_variant(api=api, onednn=on) for api in FLOAT_FORMS for on in switches]
        variants += [_variant(api=api, engine=e) for api in QUANTIZED_FORMS for e in engines]
        return Description("pytorch", torch.__version__, variants, settings=["threads"])

    def script(self, problem: Problem, variant: Options) -> Script:
        limits.enforce(_limits(variant), problem)
        return write_script(problem, variant)

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        script = self.script(problem, variant)
        if "engine" not in variant:
            return _FloatOperator(self, script, problem, progress)
        torch.backends.mkldnn.enabled = True  # A float variant may have switched it off.
        name = f"quantized:{variant['engine']}"
        operator = ScriptOperator(self, script, Path(name, name), progress)
        model = operator.advance(script.stages[0])
        if variant["api"] == "converted":
            if not hasattr(model.conv, "scale"):
                raise Refusal("declined", "this release has no such quantized module", "quantize")
            operator.quantization = _read_grids(model, problem)
        elif _saturates(variant["engine"], problem):  # A converted model has 7-bit activations.
            operator.numerics = _SATURATING
        return operator


def _saturates(engine: str, problem: Problem) -> bool:
    host = this_host()

    def one(conv: Geometry, weight: Tensor, transposed: bool) -> bool:
        # The x86 engine chooses by `should_use_onednn_quant`, in OnednnUtils.h.
        symmetric = weight.zero_point == 0 and not (transposed and problem.per_channel)
        usual = conv.groups <= _MOST_ONEDNN_GROUPS and not any(conv.each("output_padding"))
        prefers_onednn = "avx512_vnni" in host.flags and symmetric and usual
        if engine == "onednn" or (engine == "x86" and prefers_onednn):
            widened = conv.groups > 1 and has_single_channels(conv)
            return host.onednn_is_narrow() and not widened
        return engine in ("fbgemm", "x86") and host.fbgemm_saturates(conv, transposed)

    return any(one(*conv) for conv in _convs(problem))


def _convs(problem: Problem) -> list[tuple[Geometry, Tensor, bool]]:
    """Each convolution's geometry and weight, and whether it is transposed."""
    later = [(step.conv, step.operands[0], False) for step in problem.then if step.conv]
    return [(problem.conv, problem.weight, problem.transposed), *later]


class _FloatOperator(ScriptOperator):
    """PyTorch chooses among its float kernels anew for each input."""

    def __init__(
        self, backend: PyTorch, script: Script, problem: Problem, progress: Progress
    ) -> None:
        super().__init__(backend, script, Path("float", "float"), progress)
        self._problem = problem
        self.advance("load")
        self._kernels = [
            self._kernel(index, conv, problem.weight, problem.transposed)
            for index, conv in enumerate(problem.geometries)
        ]
        if problem.dtype != "f32" and any("SlowTranspose" in name for name in self._kernels):
            self.numerics = Numerics(
                accumulator=problem.dtype,
                source="ATen/native/im2col.h, vol2col.h: windows are added in the output's type",
            )
        growths = [
            nnpack_growth(conv[0].each("kernel"))
            for conv in _convs(problem)
            if any(
                self._kernel(run, *conv) == "NnpackSpatial" for run in range(len(problem.inputs))
            )
        ]
        if growths:
            self.numerics = Numerics(
                winograd_growth=max(growths),
                source="ATen/native/NNPACK.cpp lets NNPACK choose its FFT or Winograd transforms",
            )

    def _kernel(self, index: int, conv: Geometry, weight: Tensor, transposed: bool) -> str:
        problem = self._problem
        if not problem.possible or not hasattr(torch._C, "_select_conv_backend"):
            return "float"
        dtype = self.names["arguments"](*self.script.inputs[index])[0].dtype
        # "same" first pads the odd element on.
        sizes = [axis.input + axis.pad_end - axis.pad_begin for axis in conv.axes]
        batch = len(problem.inputs[index].values)
        kernel = torch._C._select_conv_backend(
            torch.empty(batch, conv.in_channels, *sizes, dtype=dtype),
            torch.empty(weight.values.shape, dtype=dtype),
            None,
            *map(conv.each, ("stride", "pad_begin", "dilation")),
            transposed,
            conv.each("output_padding"),
            conv.groups,
        )
        # The bindings have no name for the kernel after Mkldnn in ConvUtils.h.
        unnamed = int(kernel) == int(torch._C._ConvBackend.Mkldnn) + 1
        return "MkldnnTranspose" if unnamed else str(kernel.name)

    def run(self, index: int) -> Sequence[Array | Tensor]:
        self.path = Path(self._kernels[index], self._kernels[index])
        return super().run(index)


def _grid(module: Any) -> Grid:
    return Grid([float(module.scale)], int(module.zero_point), 0, 255)


def _weight_grid(module: Any, folded: Sequence[Any]) -> Grid:
    weight = module.weight()
    per_channel = weight.qscheme() == torch.per_channel_affine
    scales = weight.q_per_channel_scales().tolist() if per_channel else [weight.q_scale()]
    grid = Grid(scales, 0, -128, 127)  # The default weight observers are symmetric.
    return unfold(grid, folded[0]) if folded else grid


def _read_grids(model: Any, problem: Problem) -> Quantization:
    """The scales of a converted model. `fuse_modules` left an identity for each fused step."""
    modules = [getattr(model, f"then{index}", None) for index in range(len(problem.then))]
    fused = [isinstance(module, torch.nn.Identity) for module in modules]

    def folded(index: int) -> list[Any]:
        following = list(zip(problem.then, fused))[index : index + 1]
        return [step for step, is_fused in following if is_fused and step.op == "batch_norm"]

    grids = Quantization(_grid(model.quantize), _weight_grid(model.conv, folded(0)))
    current = _grid(model.conv)
    for index, (step, module) in enumerate(zip(problem.then, modules)):
        grids.steps.append(StepGrids(None if fused[index] else current))
        if step.op in ("channel_add", "residual_add"):
            grids.steps[-1].operand = _grid(getattr(model, f"then{index}_quantize"))
            current = _grid(getattr(model, f"then{index}_add"))
        elif step.conv:
            grids.steps[-1].operand = _weight_grid(module, folded(index + 1))
            current = _grid(module)
        elif step.op == "batch_norm" and not fused[index]:
            current = _grid(module)
    grids.output = current
    return grids
