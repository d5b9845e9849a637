"""The arrays that a model is run on: the user's, or else seeded ones."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from onnx import helper

from convfuzz.model.onnx_file import BadModelError
from convfuzz.tensor import Array

_MOST_SEEDED = 2**27
_USUAL_SIZE = 224


def choose_inputs(
    graph: Any, files: list[str], dims: list[str], notes: list[str]
) -> dict[str, Array]:
    """Also gives the graph's inputs those shapes."""
    constants = {tensor.name for tensor in graph.initializer}
    declared = {value.name: value for value in graph.input if value.name not in constants}
    for name, value in declared.items():
        if not value.type.tensor_type.elem_type:
            raise BadModelError(f"its input {name!r} is not a tensor")
    sizes = dict(map(_parse_dim, dims))
    labels = {label for value in declared.values() for label in _axes(value)}
    if unknown := sizes.keys() - labels:
        dynamic = sorted(label for label in labels if isinstance(label, str))
        raise BadModelError(f"--dim names {unknown.pop()!r}, but its dynamic axes are {dynamic}")
    feeds: dict[str, Array] = {}
    for text in files:
        name, file = _parse_input(text, list(declared))
        if name in feeds:
            raise BadModelError(f"--input gives {name!r} twice")
        feeds[name] = _read(file, declared[name])
        for label, size in zip(_axes(declared[name]), feeds[name].shape):
            if isinstance(label, str):
                sizes[label] = size
    random = np.random.default_rng(1)
    for name, value in declared.items():
        if name not in feeds:
            feeds[name] = _seeded(value, sizes, random)
            notes.append(f"{name} has seeded values, of the shape {list(feeds[name].shape)}")
        value.type.CopyFrom(helper.make_tensor_type_proto(_element(value), feeds[name].shape))
    return {name: feeds[name] for name in declared}


def _element(value: Any) -> int:
    return int(value.type.tensor_type.elem_type)


def _axes(value: Any) -> list[int | str]:
    """Each one's size, or its name if it is dynamic."""
    return [
        dim.dim_value if dim.dim_value > 0 else dim.dim_param or f"{value.name}:{axis}"
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
    ]


def _parse_dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise BadModelError(f"--dim is {text!r}; write NAME=N")
    return name, int(size)


def _parse_input(text: str, names: list[str]) -> tuple[str, str]:
    for name in sorted(names, key=len, reverse=True):
        if text.startswith(f"{name}="):
            return name, text[len(name) + 1 :]
    if len(names) == 1 and "=" not in text:
        return names[0], text
    raise BadModelError(f"--input is {text!r}; write NAME=FILE.npy, with one of {names}")


def _read(file: str, value: Any) -> Array:
    try:
        array = np.lib.format.open_memmap(file, "r")
    except (OSError, ValueError) as error:
        raise BadModelError(f"--input {file} is no whole .npy file of numbers: {error}") from None
    axes, dtype = _axes(value), helper.tensor_dtype_to_np_dtype(_element(value))
    fits = len(axes) == array.ndim and all(
        isinstance(axis, str) or axis == size for axis, size in zip(axes, array.shape)
    )
    if value.type.tensor_type.HasField("shape") and not fits:
        raise BadModelError(f"{value.name!r} has the shape {axes}, but {file} has {array.shape}")
    if array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = np.array(array, dtype, order="C")
        # Rounding a float64 is harmless. Anything else must keep every value.
        if (array.dtype.kind == "f" and dtype.kind not in "biu") or (converted == array).all():
            return converted
    raise BadModelError(f"{value.name!r} holds {dtype}, which the {array.dtype} of {file} is not")


def _seeded(value: Any, sizes: dict[str, int], random: np.random.Generator) -> Array:
    dtype = helper.tensor_dtype_to_np_dtype(_element(value))
    if not value.type.tensor_type.HasField("shape") or dtype.kind == "O":
        raise BadModelError(f"it does not say enough of {value.name!r} to seed it; give --input")
    shape = [
        sizes.setdefault(axis, _USUAL_SIZE if index else 1) if isinstance(axis, str) else axis
        for index, axis in enumerate(_axes(value))
    ]
    if math.prod(shape) > _MOST_SEEDED:
        raise BadModelError(f"its input {value.name!r} of the shape {shape} is over 2^27 elements")
    if dtype in (np.uint8, np.int8):
        return np.asarray(random.integers(0, 256, shape)).astype(dtype)
    if dtype.kind in "biu" or len(shape) < 2:
        return np.ones(shape, dtype)  # An index, a length, a mask or a setting.
    return np.asarray(random.normal(size=shape)).astype(dtype)
