"""ncnn, on the CPU and on its own Vulkan shaders."""

from __future__ import annotations

import dataclasses

import ncnn

from convfuzz import limits
from convfuzz.assemble import Entry, assemble
from convfuzz.backend import Description, Numerics, Operator, Options, Path, Progress, Variant
from convfuzz.expression import quoted, variable
from convfuzz.frameworks.ncnn_model import CONV_LAYER, NcnnModel, grids, layer_type
from convfuzz.frameworks.programs import ncnn as program
from convfuzz.frameworks.transforms import WINOGRAD_GROWTH
from convfuzz.limits import Limit
from convfuzz.problem import Geometry, Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator
from convfuzz.tensor import Array

_FEATURES = ("then=leaky_relu", "then=hardswish", "then=sigmoid")
# The layers that have no bf16 storage, and so get f32; and those that have no shader.
_HINTS = {
    "cpu": ("dtype=bf16 rank=3", "dtype=bf16 grouped rank=1", "dtype=bf16 grouped transposed"),
    "vulkan": ("rank=3", "grouped rank=1"),
}


def _limits(device: str) -> list[Limit]:
    found = [
        limits.only_dtypes(
            "no layer takes it here", "f32", "qint8", "f16" if device == "vulkan" else "bf16"
        ),
        Limit("a network computes in one type", "mixed_weights", "float mixed_output"),
        Limit("an int8 layer gives int8 or f32", "mixed_output !output_dtype=f32"),
        Limit("int8 is forward and 2-D", "quantized transposed", "quantized !rank=2"),
        Limit("int8 is symmetric", "input_zero_point", "weight_zero_point", "output_zero_point"),
        Limit("a group has one scale", "grouped per_channel out_channels_several"),
        Limit("a Mat is channels-first", "layout=channels_last", "weight_layout=channels_last"),
        Limit("a Mat is dense", "noncontiguous"),
        Limit("a Mat cannot be empty", "empty_batch"),
        Limit("a layer has one output padding", "output_padding_changes"),
        Limit("Padding has no circular type", "pad_mode=circular"),
        Limit("this backend stores weights in the model", "runtime_weights"),
    ]
    if not hasattr(ncnn.Mat, "batch"):
        found.append(Limit("this release has no batches", "batched"))
    return found


def _may_use_winograd(conv: Geometry) -> bool:
    return [(axis.kernel, axis.stride) for axis in conv.axes] == [(3, 1), (3, 1)]


class Ncnn(ScriptBackend):
    def describe(self, options: Options) -> Description:
        gpus = ncnn.get_gpu_count() if hasattr(ncnn, "get_gpu_count") else 0
        variants = [
            Variant(
                f"device={device},winograd={on}",
                device,
                avoid=limits.avoid(_limits(device), *_HINTS[device]),
            )
            for device in ("cpu", "vulkan")[: 2 if gpus else 1]
            for on in ("on", "off")
        ]
        gpu = ncnn.get_gpu_info(ncnn.get_default_gpu_index()).device_name() if gpus else ""
        unavailable = ""
        if options.get("device") == "vulkan" and not gpus:
            unavailable = (
                "ncnn finds no Vulkan device; install a driver such as mesa-vulkan-drivers"
            )
        return Description(
            "ncnn",
            ncnn.__version__,
            variants,
            settings=["threads"],
            device=f"the host's CPU, and {gpu}" if gpu else "",
            unavailable=unavailable,
            # On Vulkan, each new network compiles shaders.
            timeout_seconds=60 if gpus and options.get("device") != "cpu" else 10,
            features=_FEATURES,
        )

    def script(self, problem: Problem, variant: Options) -> Script:
        limits.enforce(_limits(variant["device"]), problem)
        model, batched = NcnnModel(problem), "batched" in problem.traits

        def run(net: ncnn.Net, *arrays: Array) -> list[Array]:
            outputs = quoted(program.extract)(
                net, *arrays, names=list(model.feeds), outputs=model.outputs, batched=batched
            )
            has_codes, scale = problem.output.dtype == "qint8", problem.output.scale
            return quoted(program.dequantized)(outputs, scale) if has_codes else outputs

        entries: dict[str, Entry] = {
            "load": lambda: quoted(program.load_net)(
                variable("param"),
                variable("weights"),
                problem.dtype,
                vulkan=variant["device"] == "vulkan",
                winograd=variant["winograd"] == "on",
                threads=int(variant.get("threads", 1)),
            ),
            "run": run,
        }
        files = {
            "param": ("model.param", model.param().encode()),
            "weights": ("model.bin", model.weights()),
        }
        inputs = list(zip(*model.feeds.values()))
        dtype = "f32" if problem.dtype == "qint8" else problem.dtype
        builders = {
            "param": model.param_source,
            "weights": model.weights_source,
        }
        return assemble(entries, inputs, files=files, output_dtype=dtype, builders=builders)

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        layer, device = layer_type(problem.conv, problem.transposed), variant["device"]
        layer += ":int8" * (problem.dtype == "qint8")
        path = Path(f"{device}:{layer}", f"{device}:{layer}")
        operator = ScriptOperator(self, self.script(problem, variant), path, progress)
        net = operator.advance("load")
        (conv,) = (each for each in net.layers() if each.name == CONV_LAYER)
        # A network gives f32 to a layer without bf16, and drops the options that its GPU lacks.
        if problem.dtype == "bf16":
            operator.delegated = conv.support_bf16_storage
        elif problem.dtype == "f16":
            operator.delegated = net.opt.use_fp16_packed or net.opt.use_fp16_storage
        elif problem.dtype == "qint8":
            operator.delegated = net.opt.use_int8_inference
            operator.quantization = grids(problem)
        if device == "vulkan" and not conv.support_vulkan:
            operator.delegated = False
            operator.path = Path(f"cpu:{layer}", f"cpu:{layer}")
        operator.numerics = Numerics(
            accumulator="f16" if problem.dtype == "f16" else None,
            rounds_either_way=device == "vulkan" or problem.dtype == "bf16",
            inexact_scales=(device, problem.dtype) == ("vulkan", "qint8")
            and any(conv.groups > 1 for conv in problem.convs),
            source="Option::use_fp16_arithmetic; float32_to_bfloat16 in mat.h truncates; "
            "the Vulkan specification leaves the rounding direction open; "
            "convolutiondepthwise_vulkan.cpp inverts its scales under -ffast-math; "
            "convolution_3x3_winograd.h",
        )
        convs = [step.conv for step in problem.then if step.conv]
        convs += [] if problem.transposed else [problem.conv]
        in_floats = problem.dtype != "qint8"  # Its integer transforms are exact.
        if in_floats and variant["winograd"] == "on" and any(map(_may_use_winograd, convs)):
            operator.numerics = dataclasses.replace(
                operator.numerics, winograd_growth=WINOGRAD_GROWTH
            )
        return operator
