"""The script of any runtime that reads ONNX models."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Callable

from convfuzz import limits
from convfuzz.assemble import Entry, assemble
from convfuzz.backend import Numerics, Refusal
from convfuzz.expression import Function, quoted, variable
from convfuzz.frameworks.onnx_model import OnnxModel, Qdq
from convfuzz.frameworks.onnx_source import model_source
from convfuzz.frameworks.programs.onnx_outputs import as_codes, of_type
from convfuzz.limits import Limit
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend
from convfuzz.tensor import STORAGE, Array

MODEL = variable("model")  # The bytes of the model, in the script.
FEATURES = ("then=leaky_relu", "then=hardswish", "then=sigmoid")  # What a model can hold.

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


@contextmanager
def refusing(backend: ScriptBackend) -> Iterator[None]:
    """Around the library's calls on a user's whole model."""
    try:
        yield
    except Exception as error:
        raise Refusal("failed", backend.summarize(error)) from error


def form_numerics(form: str, runtime: Numerics) -> Numerics:
    """Adds what ONNX allows in that form to a runtime's own allowances."""
    if form != "qdq":
        return runtime
    source = "ONNX defines a Conv of dequantized tensors in f32, and a runtime need not fuse it"
    return runtime.also(source, accumulator="f32")


def onnx_script(
    problem: Problem,
    form: str,
    qdq: Qdq,
    infer: Callable[[Any, dict[str, Array], list[str]], list[Array]],
    **entries: Entry,
) -> Script:
    """`infer` takes what the entry `load` made of `MODEL`, the inputs, and the outputs' names."""
    limits.enforce(FORMS[form], problem)
    model = OnnxModel(problem, qdq if form == "qdq" else None)
    run, feeds = Function("operator", *model.feeds), {name: variable(name) for name in model.feeds}
    outputs = quoted(infer)(variable("operator"), feeds, model.outputs)
    outputs = quoted(of_type)(outputs, model.output_type)
    if model.dequantizes_outputs:
        grid = problem.output
        outputs = quoted(as_codes)(outputs, grid.scale, grid.zero_point, STORAGE[grid.dtype])
    run.returns(outputs)
    proto = model.proto()
    return assemble(
        {**entries, "run": run},
        list(zip(*model.feeds.values())),
        files={"model": ("model.onnx", proto.SerializeToString())},
        builders={"model": partial(model_source, proto)},
    )
