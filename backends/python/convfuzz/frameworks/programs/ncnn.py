"""Runs a network on ncnn."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import ncnn
import numpy as np

from convfuzz.program.flags import MAY_BE_DEGENERATE, MUST_INSPECT
from convfuzz.tensor import Array


def load_net(
    param: bytes, weights: bytes, dtype: str, vulkan: bool, winograd: bool, threads: int
) -> ncnn.Net:
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = vulkan
    net.opt.use_winograd_convolution = winograd
    f16 = dtype == "f16"
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = f16
    net.opt.use_bf16_storage = dtype == "bf16"
    status = net.load_param_mem(param.decode())
    if MUST_INSPECT and status:
        raise RuntimeError(f"load_param returned {status}")
    net.load_model_mem(weights)
    return net


def extract(
    net: ncnn.Net, *arrays: Array, names: list[str], outputs: list[str], batched: bool
) -> list[Any]:
    extractor = net.create_extractor()
    for name, array in zip(names, arrays):
        mat = ncnn.Mat(array, batch_index=0) if batched else ncnn.Mat(array[0])
        extractor.input(name, mat.clone())
    return [to_array(batched, extractor.extract(name)) for name in outputs]


def dequantized(outputs: list[Any], scale: float) -> list[Any]:
    """The first output holds codes, which `extract` has cast to floats."""
    if not MAY_BE_DEGENERATE:
        return [outputs[0] * np.float32(scale), *outputs[1:]]
    first, *others = outputs
    return [first * np.float32(scale) if isinstance(first, np.ndarray) else first, *others]


def to_array(batched: bool, extracted: tuple[int, ncnn.Mat]) -> Array | SimpleNamespace:
    status, mat = extracted
    if MUST_INSPECT and status:
        raise RuntimeError(f"extract returned {status}")
    if MAY_BE_DEGENERATE and min(shape := (mat.c, mat.d, mat.h, mat.w)) < 0:
        return SimpleNamespace(shape=shape)  # numpy's error for that must not pass for ncnn's.
    return np.array(mat.numpy(batch_index=0) if batched else mat.numpy()[None])
