"""Runs a model on LiteRT's interpreter."""

from __future__ import annotations

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from convfuzz.tensor import Array


def interpret(model: bytes, resolver: str, threads: int) -> Interpreter:
    interpreter = Interpreter(
        model_content=model,
        num_threads=threads,
        experimental_op_resolver_type=OpResolverType[resolver],
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(
    interpreter: Interpreter, feeds: dict[int, Array], outputs: list[int], resizes: bool
) -> list[Array]:
    """Takes channels-last arrays, and returns channels-first ones."""
    if resizes:
        for index, array in feeds.items():
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
    for index, array in feeds.items():
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [np.moveaxis(interpreter.get_tensor(index), -1, 1) for index in outputs]


def without_height(outputs: list[Array]) -> list[Array]:
    return [y.squeeze(2) if y.shape[2] == 1 else y for y in outputs]


def declines(error: Exception, stage: str) -> bool:
    # tf.pad documents that a reflected padding is below the size on every axis, which rules out an
    # empty batch. Any other check that a kernel fails as it prepares is not a documented limit.
    return "MirrorPad paddings must be no greater than the input dimension size" in str(error)
