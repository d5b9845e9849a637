"""LiteRT's interpreter: one model on its XNNPACK delegate, optimized and reference kernels."""

from __future__ import annotations

import dataclasses
import importlib.metadata

from convfuzz import limits
from convfuzz.assemble import Entry, assemble
from convfuzz.backend import (
    Description,
    Numerics,
    Operator,
    Options,
    Path,
    Progress,
    Variant,
)
from convfuzz.expression import Function, quoted, variable
from convfuzz.frameworks.litert_model import LiteRtModel
from convfuzz.frameworks.programs import litert as program
from convfuzz.limits import Limit
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator

_RESOLVERS = {
    "xnnpack": "BUILTIN",
    "optimized": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
}

_NUMERICS = Numerics(
    rounds_twice=True,
    source="kernels/internal/common.cc: MultiplyByQuantizedMultiplier",
)
_WIDE_ACCUMULATOR = dataclasses.replace(
    _NUMERICS,
    requantization_bits=15,
    source=f"{_NUMERICS.source}, whose int64 overload keeps 15 bits of the multiplier",
)
_SYMMETRIC_INPUT = dataclasses.replace(
    _NUMERICS,
    dynamic_levels=254,
    source=f"{_NUMERICS.source}; kernels/conv.cc: EvalHybrid quantizes its input to -127..127",
)

_FEATURES = ("then=leaky_relu", "then=hardswish", "then=sigmoid")
_SPECIFICATION = "the quantization specification has "
_LIMITS = [
    limits.only_dtypes("no kernel takes it", "f32", "qint8", "quint8", "qint16", "qint8_dynamic"),
    Limit("padding is SAME or VALID", "padded !padding_automatic", "padded padding=same_lower"),
    Limit("tensors are dense and channels-last", "layout=channels_first", "noncontiguous"),
    Limit("tensors are dense and channels-last", "weight_layout=channels_first"),
    Limit("a transposed convolution has no groups", "transposed grouped"),
    Limit("TRANSPOSE_CONV has no dilation", "transposed dilated !rank=3"),
    Limit("CONV_3D has no groups", "rank=3 grouped"),
    Limit("CONV_3D takes floats", "rank=3 quantized"),
    Limit("the output has the input's type", "mixed_output"),
    Limit(
        "float weights are f32 or f16, and others are int8 unless the input is uint8",
        "!quantized mixed_weights !weight_dtype=f16",
        "quantized mixed_weights !dtype=quint8",
        "dtype=quint8 !mixed_weights",
    ),
    Limit("uint8 weights have one scale", "dtype=quint8 per_channel"),
    Limit(_SPECIFICATION + "symmetric int8 weights", "weight_zero_point !dtype=quint8"),
    Limit(_SPECIFICATION + "a bias at the scale of the products", "bias_scale"),
    Limit(_SPECIFICATION + "constant weights", "quantized runtime_weights"),
    Limit("int16 is symmetric", "dtype=qint16 input_zero_point", "dtype=qint16 output_zero_point"),
    Limit(
        "there is no such operator", "then=batch_norm", "pad_mode=replicate", "pad_mode=circular"
    ),
]
# The delegate leaves these to the built-in kernels, which the other variants run.
_HINTS = {"xnnpack": ("dtype=qint16", "rank=3")}


class LiteRt(ScriptBackend):
    def describe(self, options: Options) -> Description:
        variants = [
            Variant(
                f"kernels={kernels}",
                numerics=_NUMERICS,
                avoid=limits.avoid(_LIMITS, *_HINTS.get(kernels, ())),
            )
            for kernels in _RESOLVERS
        ]
        version = importlib.metadata.version("ai-edge-litert")
        return Description("litert", version, variants, ["threads"], features=_FEATURES)

    def script(self, problem: Problem, variant: Options) -> Script:
        limits.enforce(_LIMITS, problem)
        return _script(LiteRtModel(problem), problem, variant)

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        limits.enforce(_LIMITS, problem)
        model, kernels = LiteRtModel(problem), variant["kernels"]
        name = f"{kernels}:{model.conv_op}"
        script = _script(model, problem, variant)
        operator = ScriptOperator(self, script, Path(name, name), progress)
        if problem.dtype == "qint16":
            operator.numerics = _WIDE_ACCUMULATOR
        nodes = operator.advance("load")._get_ops_details()
        # A delegate lists the constants of the nodes that it took among its inputs.
        taken = {i for node in nodes if node["op_name"] == "DELEGATE" for i in node["inputs"]}
        if kernels == "xnnpack" and not taken.intersection(model.conv_operands):
            operator.delegated = False
            operator.path = Path(f"optimized:{model.conv_op}", f"optimized:{model.conv_op}")
        own_kernel = kernels != "xnnpack" or not operator.delegated
        if own_kernel and model.conv_op == "CONV_2D" and _is_hybrid_per_tensor(problem):
            operator.numerics = _SYMMETRIC_INPUT
        return operator


def _is_hybrid_per_tensor(problem: Problem) -> bool:
    """With groups, or weight scales that differ, CONV_2D gives its input a zero point."""
    one_scale = len(set(problem.weight.scales)) == 1
    return problem.dtype == "qint8_dynamic" and problem.conv.groups == 1 and one_scale


def _script(model: LiteRtModel, problem: Problem, variant: Options) -> Script:
    resolver, threads = _RESOLVERS[variant["kernels"]], int(variant.get("threads", 1))

    feeds = {index: variable(f"tensor{index}") for index in model.inputs}
    run = Function("interpreter", *(f"tensor{index}" for index in feeds))
    resizes = any(len({array.shape for array in arrays}) > 1 for arrays in model.feeds)
    outputs = quoted(program.invoke)(variable("interpreter"), feeds, model.outputs, resizes)
    run.returns(quoted(program.without_height)(outputs) if problem.rank == 1 else outputs)
    entries: dict[str, Entry] = {
        "load": lambda: quoted(program.interpret)(variable("model"), resolver, threads=threads),
        "run": run,
        "declines": program.declines,
    }
    files = {"model": ("model.tflite", model.serialize())}
    return assemble(entries, list(zip(*model.feeds)), files=files, builders={"model": model.source})
