"""The script of any runtime that reads ONNX models."""

from __future__ import annotations

from dataclasses import replace

from convfuzz import limits
from convfuzz.backend import Numerics
from convfuzz.frameworks.onnx_model import OnnxModel, Qdq
from convfuzz.limits import Limit
from convfuzz.problem import Problem
from convfuzz.script import Script, fill
from convfuzz.tensor import STORAGE

_COMMON_LIMITS = [
    Limit("tensors are dense and channels-first", "layout=channels_last", "noncontiguous"),
    Limit("tensors are dense and channels-first", "weight_layout=channels_last"),
    Limit("a node has one output padding", "output_padding_changes"),
]
# For each form that a model can take, what ONNX cannot express in it.
FORMS = {
    "operator": [
        limits.only_dtypes("no operator takes this type", "f32", "f16", "qint8", "quint8"),
        Limit("a float convolution has one type", "!quantized mixed_weights"),
        Limit("a float convolution has one type", "!quantized mixed_output"),
        Limit("there is no quantized ConvTranspose", "quantized transposed"),
        Limit("QLinearConv's bias has the scale of the products", "bias_scale"),
        Limit("QLinearConv gives 8 bits", *(f"output_dtype={t}" for t in ("f32", "f16", "bf16"))),
        Limit("QLinearConv gives 8 bits", "output_dtype=qint16"),
        Limit("ConvInteger stands alone", "output_dtype=int32 bias", "output_dtype=int32 followed"),
        Limit("ConvInteger has no scales", "output_dtype=int32 per_channel"),
        Limit("ConvInteger has no scales", "output_dtype=int32 output_zero_point"),
        *_COMMON_LIMITS,
    ],
    "qdq": [
        limits.only_dtypes("this variant takes codes", "qint8", "quint8", "qint16"),
        Limit(
            "the graph computes in f32", *(f"output_dtype={t}" for t in ("f16", "bf16", "int32"))
        ),
        Limit("a scale belongs to a slice of the weight", "transposed grouped per_channel"),
        *_COMMON_LIMITS,
    ],
}


def form_numerics(form: str, runtime: Numerics) -> Numerics:
    """Adds what ONNX allows in that form to a runtime's own allowances."""
    if form != "qdq":
        return runtime
    source = "ONNX defines a Conv of dequantized tensors in f32, and a runtime need not fuse it"
    sources = "; ".join(filter(None, [runtime.source, source]))
    return replace(runtime, accumulator="f32", source=sources)


def onnx_script(problem: Problem, form: str, qdq: Qdq, skeleton: str, **fields: object) -> Script:
    """The skeleton defines `load` and `infer`, from `model` (bytes), `$names` and `$outputs`."""
    limits.enforce(FORMS[form], problem)
    model = OnnxModel(problem, qdq if form == "qdq" else None)
    source = fill(__package__, skeleton, names=list(model.feeds), outputs=model.outputs, **fields)
    outputs = "outputs"
    if model.dequantizes_outputs:
        output, outputs = problem.output, "[codes(output) for output in outputs]"
        grid = {"scale": output.scale, "zero_point": output.zero_point}
        source += fill(__package__, "onnx_codes", dtype=STORAGE[output.dtype], **grid)
    source += fill(__package__, "onnx_run", dtype=model.output_type, outputs=outputs)
    files = {"model": ("model.onnx", model.serialize())}
    return Script(source, ["load"], list(zip(*model.feeds.values())), files=files)
