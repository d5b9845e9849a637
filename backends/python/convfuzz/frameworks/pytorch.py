"""PyTorch: floats and their gradients, eager or compiled, and the quantized engines."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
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
    Status,
    StepGrids,
    Variant,
)
from convfuzz.blame import first_cause
from convfuzz.frameworks import pytorch_compile, pytorch_devices, torch_kernel_models, torch_model
from convfuzz.frameworks.grids import unfold
from convfuzz.frameworks.pytorch_kernels import FloatOperator, convolutions
from convfuzz.frameworks.pytorch_script import FLOAT_FORMS, QUANTIZED_FORMS, write_script
from convfuzz.frameworks.saturation import has_single_channels, this_host
from convfuzz.limits import Limit
from convfuzz.problem import Geometry, Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator
from convfuzz.tensor import Tensor

_SATURATING = Numerics(
    narrow_int8=True,
    halves_weights=False,
    source="pytorch.org/docs/stable/quantization.html: reduce_range, for CPUs without VNNI; "
    "FBGEMM's GenerateI8Depthwise.cc and GenerateKernelDirectConvU8S8S32ACC32.cc, on every CPU",
)
_SIGMOID_GRID = Grid([1 / 256], 0, 0, 255)  # Fixed in qsigmoid.cpp.
_MOST_ONEDNN_GROUPS = 100  # With more, the x86 engine takes FBGEMM.
_FEATURES = (
    *(f"gradient={name}" for name in ("input", "weight", "bias")),
    *(f"{name}_view" for name in ("input", "weight", "output_gradient")),
    *torch_model.STEP_FEATURES,
    "special_values",
    "invalid_argument",
    "size=streamed",
)
# oneDNN has other kernels for a model that is channels-last throughout.
_CHANNELS_LAST = {"api": "module", "onednn": "on", "format": "channels_last"}
# With one thread, small 1x1 convolutions never reach oneDNN, and no kernel splits its sums.
_THREADED = [
    ({"api": "functional", "onednn": "on"}, "2"),
    ({"api": "functional", "onednn": "off"}, "2"),
    ({"api": "module", "onednn": "on"}, "3"),
    (_CHANNELS_LAST, "2"),
    ({"api": "prepacked", "engine": "fbgemm"}, "2"),
    ({"api": "prepacked", "engine": "onednn"}, "2"),
    ({"api": "functional", "engine": "qnnpack"}, "2"),
]


def _limits(variant: Options) -> list[Limit]:
    api = variant["api"]
    found = list(torch_model.LIMITS)
    if api in torch_kernel_models.LIMITS:
        return [*torch_kernel_models.LIMITS[api], *found]
    if api != "functional":
        found.append(torch_model.MODULE_LIMIT)
    if api not in ("functional", "compile"):
        found.append(Limit("only the functional form takes weights as it runs", "runtime_weights"))
    sizes = ("invalid=kernel", "invalid=out_channels")
    functional = [size if api == "functional" else f"{size} runtime_weights" for size in sizes]
    found.append(Limit("a function reads these sizes from its weight", *functional))
    if variant.get("mode") == "freezing":
        found.append(Limit("freezing is for inference", "gradients"))
    if "engine" not in variant:
        return [limits.only_dtypes("this variant takes floats", "f32", "f16", "bf16"), *found]
    if api != "functional":
        found.append(Limit("only the function takes invalid quantized calls", "invalid_argument"))
    found.append(Limit("the bias has a scale for each channel", "per_channel invalid=bias_shape"))
    found.append(Limit("a tensor with several scales has no views", "per_channel weight_view"))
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
    if api != "converted" and variant["engine"] == "qnnpack":
        found.append(Limit("QNNPACK's sigmoid takes only the output scale 1/256", "then=sigmoid"))
    if not hasattr(torch.nn.quantized, "ConvTranspose3d"):
        found.append(Limit("this release has no such quantized operator", "transposed rank=3"))
    if api == "functional":
        found.append(Limit("there is no quantized function for it", "transposed"))
    if api in ("functional", "prepacked"):
        found.append(Limit("this form has no named padding", "pad_asymmetric"))
    if api == "converted":
        found.append(Limit("there is no quantized BatchNorm1d", "rank=1 then=batch_norm"))
        found.append(Limit("calibration takes several copies in floats", "size=streamed"))
    else:
        found.append(Limit("only converted modules fold a batch norm", "then=batch_norm"))
    return found


def _variant(options: Options) -> Variant:
    return Variant(
        ",".join(f"{key}={value}" for key, value in options.items()),
        # NNPACK keeps the threads that it first saw.
        process=",".join(options[key] for key in ("device", "threads") if key in options),
        avoid=limits.avoid(_limits(options)),
    )


def _eager_variants(has_own_threads: bool) -> list[Options]:
    engines = sorted(set(torch.backends.quantized.supported_engines) - {"none"})
    if not hasattr(torch, "_make_per_tensor_quantized_tensor"):
        engines = []  # Quantized tensors are deprecated, and will go.
    switches = ("on", "off") if torch.backends.mkldnn.is_available() else ("off",)
    found = [{"api": api, "onednn": on} for api in FLOAT_FORMS for on in switches]
    found += [_CHANNELS_LAST, {"api": "mkldnn"}] * ("on" in switches) + [{"api": "native"}]
    found += [{"api": api, "engine": engine} for api in QUANTIZED_FORMS for engine in engines]
    if not has_own_threads:
        found += [{**base, "threads": count} for base, count in _THREADED if base in found]
    return found + pytorch_devices.eager_variants()


class PyTorch(ScriptBackend):
    def describe(self, options: Options) -> Description:
        # A setting matches any variant, so a stored finding with two threads would be replayed
        # with one. These are settings only where the user gives them.
        settings = ["threads"] * ("threads" in options)
        settings += ["device"] * (options.get("device") == "cpu")
        description = Description(
            "pytorch",
            torch.__version__,
            [_variant(variant) for variant in _eager_variants("threads" in options)],
            settings,
            device=pytorch_devices.names(options),
            unavailable=pytorch_devices.flaw_in(options),
            features=_FEATURES,
        )
        if options.get("api") != "compile":
            return description
        # A compiled case costs as much as thousands of others, so it runs only where it is named.
        return replace(
            description,
            variants=[
                _variant(variant) for variant in pytorch_compile.variants("threads" in options)
            ],
            unavailable=description.unavailable or pytorch_compile.flaw(),
            batch=pytorch_compile.BATCH,
            timeout_seconds=300,
        )

    @staticmethod
    def warm_up(variant: Options) -> None:
        # The first backward pass imports SymPy, which takes as long as a hundred cases.
        modules = ["torch.fx.experimental.symbolic_shapes"]
        modules += ["torch._inductor.compile_fx"] * (variant["api"] == "compile")
        for module in modules:
            with suppress(ImportError):
                importlib.import_module(module)

    def script(self, problem: Problem, variant: Options) -> Script:
        limits.enforce(_limits(variant), problem)
        return write_script(problem, variant)

    def classify(self, error: Exception, stage: str) -> Status:
        return "contract" if type(error).__name__ == "BrokenContract" else "failed"

    def summarize(self, error: Exception) -> str:
        # Dynamo's first line is the same for every error that an operator raises as it is traced.
        traced = re.search(r"\): got \w+\(['\"](.*)['\"]\)", str(first_cause(error)))
        return super().summarize(RuntimeError(f"while tracing: {traced[1]}") if traced else error)

    def prepare_batch(
        self, problems: Sequence[Problem], variant: Options, progress: Progress
    ) -> dict[int, Operator]:
        if variant["api"] != "compile":
            return {}
        return pytorch_compile.compile_together(self, problems, variant, progress)

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        if variant["api"] == "compile":
            return pytorch_compile.Part(self, problem, variant, progress)
        if "engine" not in variant:
            return FloatOperator(self, problem, variant, progress)
        script = self.script(problem, variant)
        torch.backends.mkldnn.enabled = True  # A float variant may have switched it off.
        name = f"quantized:{variant['engine']}"
        operator = ScriptOperator(self, script, Path(name, name), progress)
        model = operator.advance(script.stages[0])
        if variant["api"] == "converted":
            if not hasattr(model.conv, "scale"):
                raise Refusal("declined", "this release has no such quantized module", "quantize")
            operator.quantization = _read_grids(model, problem)
        # A converted model has 7-bit activations, except for a sigmoid's fixed grid.
        has_8_bits = variant["api"] != "converted" or any(s.op == "sigmoid" for s in problem.then)
        if has_8_bits and _saturates(variant["engine"], problem):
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

    return any(one(*conv) for conv in convolutions(problem))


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
        elif step.op == "sigmoid":
            current = _SIGMOID_GRID
        elif step.op in ("batch_norm", "leaky_relu", "hardswish") and not fused[index]:
            current = _grid(module)
    grids.output = current
    return grids
