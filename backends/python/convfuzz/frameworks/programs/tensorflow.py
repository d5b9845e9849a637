"""Runs a function of TensorFlow's operators on the CPU, eagerly or under XLA."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Callable, Optional

import tensorflow as tf

from convfuzz.program.flags import MAY_BE_DEGENERATE
from convfuzz.tensor import Array

Traced = Callable[..., list[Any]]
Shapes = list[list[Optional[int]]]


def configure(threads: int) -> None:
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.debugging.disable_traceback_filtering()  # Shows where an error comes from.


def traced(function: Traced, shapes: Shapes, dtype: str, jit_compile: bool) -> Any:
    specs = [tf.TensorSpec(shape, dtype, f"input_{i}") for i, shape in enumerate(shapes)]
    return tf.function(function, specs, autograph=False, jit_compile=jit_compile)


def with_gradients(forward: Traced, sources: list[int]) -> Traced:
    """Also takes the first output's gradient, and also gives those of the arguments `sources`."""

    def both(*tensors: Any) -> list[Any]:
        *primals, gradient = tensors
        watched = [primals[i] for i in sources]
        with tf.GradientTape() as tape:
            tape.watch(watched)
            outputs = forward(*primals)
        if MAY_BE_DEGENERATE and not gradient.shape.is_compatible_with(outputs[0].shape):
            gradient = None  # An error here would hide the wrong shape.
        return [*outputs, *tape.gradient(outputs[0], watched, gradient)]

    return both


def backward_alone(op: Any, x: Any, weight: Any, shape: list[int], **attributes: object) -> None:
    """A tape never gets past a forward pass that raises, but `tf.raw_ops` is public."""
    with suppress(tf.errors.OpError, ValueError):
        gradient = tf.ones(shape, x.dtype)
        op(input=x, filter_sizes=tf.shape(weight), out_backprop=gradient, **attributes)


def as_tensors(arrays: Sequence[Array], dtype: str) -> list[Any]:
    return [tf.constant(array.astype(tf.as_dtype(dtype).as_numpy_dtype)) for array in arrays]


def output_shape(x: Any, factors: list[int], addends: list[int]) -> list[Any]:
    """Each size of `x`, times its factor, plus its addend."""
    sizes = [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]
    return [size * factor + addend for size, factor, addend in zip(sizes, factors, addends)]


def hard_swish(x: Any) -> Any:
    return x * tf.nn.relu6(x + 3) * (1 / 6)


def declines(error: Exception, stage: str) -> bool:
    refusals = (
        r"Gradients for grouped convolutions are not supported on CPU",
        r"(Current|CPU) implementations? .*(only supports|not yet support)",
        r"only supports? ND?HWC",
        r"ERROR_NEEDS_FLEX_OPS|neither a custom op nor a flex op",  # LiteRT has no such operator.
    )
    is_unimplemented = isinstance(error, tf.errors.UnimplementedError)
    return is_unimplemented or any(re.search(refusal, str(error)) for refusal in refusals)
