"""A convolution node's attributes, as the keys of a case."""

from __future__ import annotations

from collections.abc import Sequence

from convfuzz.frames import Json
from convfuzz.model.graph import Node

_AUTOMATIC = {"VALID": "valid", "SAME_UPPER": "same_upper", "SAME_LOWER": "same_lower"}


class InexpressibleError(Exception):
    """Says why no case can describe a layer."""


def geometry(conv: Node, x: Sequence[int], weight: Sequence[int]) -> Json:
    """The attribute `spelled` has keys that replace these, for a model that is not ONNX's."""
    rank, groups = len(x) - 2, conv.attributes.get("group", 1)
    if len(weight) != len(x) or not 1 <= rank <= 3:
        raise InexpressibleError(
            f"its input has the shape {list(x)}, and its weights {list(weight)}"
        )

    def per_axis(key: str, default: int, count: int = rank) -> list[int]:
        values = conv.attributes.get(key) or [default] * count
        if not isinstance(values, list) or len(values) != count:
            raise InexpressibleError(f"{key} is {values}, for {rank} spatial axes")
        return values

    transposed, pads = conv.op == "ConvTranspose", per_axis("pads", 0, 2 * rank)
    case: Json = {
        "op": "conv_transpose" if transposed else "conv",
        "inputs": [list(x)],
        "out_channels": weight[1] * groups if transposed else weight[0],
        "kernel": list(weight[2:]),
        "stride": per_axis("strides", 1),
        "dilation": per_axis("dilations", 1),
        "groups": groups,
        "padding": _spelled(pads[:rank], pads[rank:]),
    }
    if transposed:
        case["output_padding"] = per_axis("output_padding", 0)
    mode = conv.attributes.get("auto_pad") or "NOTSET"
    if mode != "NOTSET" and (mode not in _AUTOMATIC or any(pads)):
        raise InexpressibleError(f"ONNX does not allow auto_pad {mode} with pads {pads}")
    if transposed and (shape := conv.attributes.get("output_shape")):
        _pad_to(case, shape[-rank:], mode == "SAME_UPPER")
    elif transposed and mode.startswith("SAME") and not _has_one_meaning(case):
        sizes = [size * stride for size, stride in zip(x[2:], case["stride"])]
        _pad_to(case, sizes, mode == "SAME_UPPER")
    elif mode != "NOTSET":
        case["padding"] = _AUTOMATIC[mode]
    return {**case, **conv.attributes.get("spelled", {})}


def _spelled(begins: list[int], ends: list[int]) -> list[int] | list[list[int]]:
    return begins if begins == ends else [list(pair) for pair in zip(begins, ends)]


def _spans(case: Json) -> list[int]:
    return [step * (size - 1) + 1 for size, step in zip(case["kernel"], case["dilation"])]


def _has_one_meaning(case: Json) -> bool:
    """Whether a transposed case may name its padding, on which specifications otherwise differ."""
    overlaps = all(span >= stride for span, stride in zip(_spans(case), case["stride"]))
    return overlaps and not any(case["output_padding"])


def _pad_to(case: Json, sizes: Sequence[int], extra_goes_last: bool) -> None:
    """Crops a transposed output to those sizes, or lengthens it."""
    begins, ends, extras = [], [], case["output_padding"]
    for axis, (size, span) in enumerate(zip(sizes, _spans(case))):
        excess = (
            (case["inputs"][0][2 + axis] - 1) * case["stride"][axis] + span + extras[axis] - size
        )
        total = max(excess, 0)
        begins.append(total // 2 if extra_goes_last else total - total // 2)
        ends.append(total - begins[-1])
        extras[axis] += total - excess
    case["padding"] = _spelled(begins, ends)
