"""Converts a TensorFlow function, and runs the model on LiteRT's interpreter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from convfuzz.tensor import Array


def converter_of(function: Any) -> Any:
    """With a module, the function goes through a SavedModel and keeps its signature."""
    functions = [function.get_concrete_function()]
    return tf.lite.TFLiteConverter.from_concrete_functions(functions, tf.Module())


def in_int8(converter: Any, samples: Sequence[Sequence[Array]], per_channel: bool) -> Any:
    """The model still takes and gives floats."""
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: map(by_name, samples)
    converter._experimental_disable_per_channel = not per_channel
    return converter


def by_name(arrays: Sequence[Array]) -> dict[str, Array]:
    return {f"input_{index}": array for index, array in enumerate(arrays)}


def interpret(model: bytes, first: Sequence[Array], threads: int) -> Interpreter:
    """A size that the model leaves open starts as 1, so the `first` input gives it."""
    interpreter = Interpreter(model_content=model, num_threads=threads)
    details = interpreter.get_signature_runner().get_input_details()
    for name, array in by_name(first).items():
        interpreter.resize_tensor_input(details[name]["index"], array.shape)
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter: Interpreter, *arrays: Array) -> list[Array]:
    outputs = interpreter.get_signature_runner()(**by_name(arrays))
    return [outputs[f"output_{index}"] for index in range(len(outputs))]
