"""TensorFlow on the CPU: eager, under XLA, and through its converter to LiteRT."""

from __future__ import annotations

import importlib.metadata
import re
from collections.abc import Sequence
from dataclasses import replace

import tensorflow as tf
from tensorflow.python.util._pywrap_util_port import IsMklEnabled

from convfuzz.backend import (
    Description,
    Numerics,
    Operator,
    Options,
    Path,
    Progress,
    Quantization,
    Reproducer,
    Variant,
)
from convfuzz.frameworks import array_graph, tensorflow_limits
from convfuzz.frameworks.tensorflow_converted import Converted
from convfuzz.frameworks.tensorflow_kernels import Compiled, eager_numerics, eager_path
from convfuzz.frameworks.tensorflow_script import write_script
from convfuzz.problem import Expected, Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator

_FEATURES = (*array_graph.CURVES, *array_graph.GRADIENTS, "special_values", "invalid_argument")
_MODES = [
    {"mode": "eager"},
    {"mode": "xla"},
    {"mode": "litert", "quantization": "none"},
    {"mode": "litert", "quantization": "int8"},
]
_INT8 = Numerics(
    rounds_twice=True, source="kernels/internal/common.cc: MultiplyByQuantizedMultiplier"
)


class TensorFlow(ScriptBackend):
    def describe(self, options: Options) -> Description:
        variants = [
            Variant(
                ",".join(f"{key}={value}" for key, value in variant.items()),
                avoid=tensorflow_limits.avoid(variant),
            )
            for variant in (
                {**mode, "api": api} for mode in _MODES for api in tensorflow_limits.APIS
            )
        ]
        version = f"{tf.__version__} (LiteRT {importlib.metadata.version('ai-edge-litert')})"
        return Description(
            "tensorflow", version, variants, ["threads"], timeout_seconds=60, features=_FEATURES
        )

    def script(self, problem: Problem, variant: Options) -> Script:
        tensorflow_limits.enforce(variant, problem)
        return write_script(problem, variant)

    def summarize(self, error: Exception) -> str:
        # An operator's error starts with its device, and the converter's with a place in a stack.
        text = super().summarize(error)
        return re.sub(r"\{\{.*?\}\} |(?<=ConverterError: ).*?error: ", "", text)

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        script, mode = self.script(problem, variant), variant["mode"]
        kind = Compiled if mode == "xla" else ScriptOperator
        operator = kind(self, script, Path(mode, mode), progress)
        operator.numerics = array_graph.own_numerics(problem)
        for stage in script.stages:
            operator.advance(stage)
        if mode == "eager":
            operator.path = eager_path(problem, variant["api"])
            operator.numerics = eager_numerics(problem, variant["api"]) or operator.numerics
        if mode == "litert":
            converted = Converted(operator.state[0])
            operator.path = converted.path()
        if variant.get("quantization") == "int8":
            grids = converted.grids(problem)
            operator.delegated, operator.numerics = grids is not None, _INT8
            operator.quantization = grids or Quantization()
        if mode == "litert" and "shape_changes" in problem.traits:
            # Its graph is not the one that any of its inputs would get alone.
            operator.path = replace(operator.path, name=f"{operator.path.name} (open sizes)")
        return operator

    def export(
        self, problem: Problem, variant: Options, expected: Sequence[Sequence[Expected]]
    ) -> Reproducer:
        # Its default depends on the CPU, and it is read as TensorFlow loads.
        switch = f"TF_ENABLE_ONEDNN_OPTS={int(IsMklEnabled())}"
        reproducer = super().export(problem, variant, expected)
        return replace(reproducer, command=f"{switch} {reproducer.command}")
