"""What each of TensorFlow's variants cannot express, by the documentation of `tf.nn`."""

from __future__ import annotations

from convfuzz import limits
from convfuzz.backend import Options, Refusal
from convfuzz.frameworks import array_graph
from convfuzz.frameworks.xla_path import WIDENED_ON_CPU
from convfuzz.limits import Limit
from convfuzz.problem import Problem

_COMMON = [
    *array_graph.LIMITS,
    Limit("the output's shape stands for its padding", "invalid=output_padding !invalid_length"),
    Limit("all tensors have one type", "mixed_weights", "mixed_output"),
    Limit("filters are HWIO", "weight_layout=channels_first", "weight_layout=channels_last"),
    Limit("tf.pad has no such mode", "pad_mode=replicate", "pad_mode=circular"),
    Limit("tf.pad reflects less than the size of every axis", "pad_mode=reflect empty_batch"),
    Limit("a transposed convolution has no groups", "transposed grouped"),
    Limit("the groups follow from the shapes", "invalid=groups"),
    Limit("a function has one padding", "padding=same_lower strided shape_changes"),
]
_NAMED_ONLY = ("padded !padding_automatic", "padded padding=same_lower", "invalid=padding")
_WRAPPED = [
    Limit("a dilation takes no stride here", "dilated strided"),
    Limit("only api=conv takes invalid arguments", "invalid_argument"),
    Limit("it is a forward convolution", "transposed"),
]
APIS = {
    "conv": [Limit("only 2-D padding has amounts", *(f"{p} !rank=2" for p in _NAMED_ONLY))],
    "convolution": [
        *_WRAPPED,
        Limit("with no dilation it is api=conv", "!dilated"),
        Limit("padding is SAME or VALID", *_NAMED_ONLY),
    ],
    "depthwise": [
        *_WRAPPED,
        Limit("it is 2-D, with one channel per group", "!rank=2", "!in_channel_single"),
    ],
}
_CONVERTED = [
    Limit("a converted model has no gradients", "gradients"),
    # With no activation, CalculateActivationRange in kernel_util.h gives the finite floats.
    Limit("LiteRT's kernels clamp an infinity", "special_values"),
]
_MODES = {
    "none": [limits.only_dtypes("this variant takes f32", "f32"), *_CONVERTED],
    "int8": [
        limits.only_dtypes("this variant takes qint8", "qint8"),
        *_CONVERTED,
        Limit("the converter quantizes constant weights", "runtime_weights"),
        Limit(
            "the adapter reads the scales of a convolution and one activation",
            *("then_chain", "followed !then=relu !then=relu6", "invalid_argument"),
        ),
    ],
}
_FLOATS = [limits.only_dtypes("this variant takes floats", "f32", "f16", "bf16")]
# What the library itself declines.
_HINTS = {
    ("eager", "conv"): (
        *("layout=channels_first", "grouped gradients", "rank=3 grouped"),
        *("dilated gradients", "dilated transposed", "dilated rank=3"),
    ),
    ("eager", "convolution"): ("layout=channels_first", "grouped gradients", "rank=3 grouped"),
    ("eager", "depthwise"): ("layout=channels_first", "stride_nonsquare"),
    ("litert", "conv"): ("rank=3 grouped", "dilated transposed"),
    ("litert", "convolution"): ("rank=3 grouped",),
    ("litert", "depthwise"): ("layout=channels_first",),
}


def _of(variant: Options) -> list[Limit]:
    return [*_MODES.get(variant.get("quantization", ""), _FLOATS), *_COMMON, *APIS[variant["api"]]]


def enforce(variant: Options, problem: Problem) -> None:
    limits.enforce(_of(variant), problem)
    # No trait says whether a later convolution has groups.
    is_grouped = any(conv.groups > 1 for conv in problem.convs)
    if problem.rank == 3 and is_grouped and variant["mode"] != "xla":
        raise Refusal("inexpressible", "only under XLA does conv3d have groups")


def avoid(variant: Options) -> list[list[str]]:
    widened = WIDENED_ON_CPU if variant["mode"] == "xla" else ()
    return limits.avoid(_of(variant), *widened, *_HINTS.get((variant["mode"], variant["api"]), ()))
