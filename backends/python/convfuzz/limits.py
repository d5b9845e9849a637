"""What an API cannot express, stated once as trait patterns.

A variant's limits give both its `avoid` hints and its `inexpressible` answers, so the two agree.
"""

from __future__ import annotations

from collections.abc import Iterable

from convfuzz.backend import Refusal
from convfuzz.problem import Problem

_DTYPES = ("f32", "f16", "bf16", "qint8", "quint8", "qint16", "qint8_dynamic")


class Limit:
    """Cases that match any of `patterns`, such as "transposed !rank=2", cannot be expressed."""

    def __init__(self, reason: str, *patterns: str) -> None:
        self.reason = reason
        self.patterns = [pattern.split() for pattern in patterns]


def only_dtypes(reason: str, *dtypes: str) -> Limit:
    return Limit(reason, *(f"dtype={dtype}" for dtype in _DTYPES if dtype not in dtypes))


def avoid(limits: Iterable[Limit], *hints: str) -> list[list[str]]:
    """The patterns of `limits`, and of `hints`: cases that the library itself declines."""
    return [pattern for limit in (*limits, Limit("", *hints)) for pattern in limit.patterns]


def enforce(limits: Iterable[Limit], problem: Problem) -> None:
    facts = traits(problem)
    for limit in limits:
        for pattern in limit.patterns:
            if all(facts[term.lstrip("!")] != term.startswith("!") for term in pattern):
                raise Refusal("inexpressible", limit.reason)


def traits(problem: Problem) -> dict[str, bool]:
    """The traits that a limit may name, as `convfuzz traits` defines them."""
    case, layout, weight = problem.case, problem.layout, problem.weight
    axes = [axis for conv in problem.geometries for axis in conv.axes]
    shapes = [tensor.values.shape for tensor in problem.inputs]
    quantized = problem.dtype.startswith("q")
    usual_weight = "qint8" if quantized else problem.dtype
    usual_output = "f32" if problem.dtype == "qint8_dynamic" else problem.dtype
    gaps = ("input_channel_gap", "input_row_gap", "output_channel_gap")
    facts = {
        "transposed": problem.transposed,
        "impossible": not problem.possible,
        "bias": problem.bias is not None,
        "spatial_kernel": any(axis.kernel > 1 for axis in axes),
        "strided": any(axis.stride > 1 for axis in axes),
        "dilated": any(axis.dilation > 1 for axis in axes),
        "grouped": problem.conv.groups > 1,
        "padded": any(axis.pad_begin + axis.pad_end > 0 for axis in axes),
        "pad_asymmetric": any(axis.pad_begin != axis.pad_end for axis in axes),
        "padding_automatic": case.get("padding") in ("same", "same_upper", "same_lower"),
        "output_padded": any(axis.output_padding > 0 for axis in axes),
        "output_padding_changes": any(
            conv.each("output_padding") != problem.conv.each("output_padding")
            for conv in problem.geometries
        ),
        "empty_batch": any(shape[0] == 0 for shape in shapes),
        "batched": any(shape[0] > 1 for shape in shapes),
        "shape_changes": len(set(shapes)) > 1,
        "quantized": quantized,
        "mixed_weights": weight.dtype != usual_weight,
        "mixed_output": problem.output.dtype != usual_output,
        "per_channel": problem.per_channel,
        "input_zero_point": problem.inputs[0].zero_point != 0,
        "weight_zero_point": weight.zero_point != (128 if weight.dtype == "quint8" else 0),
        "output_zero_point": problem.output.zero_point != 0,
        "bias_scale": problem.bias is not None and "bias_scale" in case.get("quantization", {}),
        "noncontiguous": any(gap in layout for gap in gaps),
        "runtime_weights": case.get("runtime_weights", False),
        "before=pad": bool(problem.before),
        "followed": bool(problem.then),
        **{gap: gap in layout for gap in gaps},
    }

    def add(key: str, values: Iterable[object], *present: object) -> None:
        facts.update({f"{key}={value}": value in present for value in values})

    orders = ("channels_first", "channels_last")
    add("rank", (1, 2, 3), problem.rank)
    add("padding", ("valid", "same", "same_upper", "same_lower"), case.get("padding"))
    add("dtype", _DTYPES, problem.dtype)
    add("weight_dtype", _DTYPES[:5], facts["mixed_weights"] and weight.dtype)
    add("output_dtype", (*_DTYPES[:6], "int32"), facts["mixed_output"] and problem.output.dtype)
    add("layout", orders, layout.get("order"))
    add("weight_layout", orders, case.get("weight_layout"))
    add("pad_mode", ("reflect", "replicate", "circular"), *(pad.mode for pad in problem.before))
    steps = ("clamp", "channel_add", "residual_add", "batch_norm", "second_consumer", "conv")
    add("then", steps, *(step.op for step in problem.then))
    return facts
