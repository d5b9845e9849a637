"""JAX: `lax`'s convolutions and their gradients under `jit`, on each device that it sees."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import jax.extend

from convfuzz import limits
from convfuzz.assemble import Entry, assemble
from convfuzz.backend import Description, Numerics, Operator, Options, Path, Progress, Variant
from convfuzz.expression import quoted, variable
from convfuzz.frameworks import array_graph
from convfuzz.frameworks.jax_graph import JaxGraph
from convfuzz.frameworks.programs import jax as program
from convfuzz.frameworks.programs.logical_order import in_logical_order
from convfuzz.frameworks.transforms import WINOGRAD_GROWTH
from convfuzz.frameworks.xla_path import WIDENED_ON_CPU, read_path
from convfuzz.limits import Limit
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator
from convfuzz.tensor import Array, Tensor

# Or the first worker takes three quarters of a GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

_FEATURES = (
    *array_graph.CURVES,
    *array_graph.GRADIENTS,
    *("pad_negative", "special_values", "invalid_argument", "input_view", "weight_view"),
)
_LIMITS = [
    limits.only_dtypes("this backend takes floats", "f32", "f16", "bf16"),
    *array_graph.LIMITS,
    Limit("no argument is the output padding", "invalid=output_padding"),
    Limit("both operands have one type", "mixed_weights"),
    Limit("the preferred type is no narrower", "mixed_output !output_dtype=f32"),
    Limit("the convolution takes no bias", "invalid=bias_shape"),
    Limit("conv_transpose has no groups", "transposed invalid=groups"),
    Limit("conv_transpose has no groups", "transposed grouped invalid=weight_shape"),
]


@functools.cache
def _devices() -> dict[str, str]:
    """The model of each, by its name: `cpu`, `cuda`, `cuda:1`."""
    return {
        f"{platform}:{index}" if index else platform: device.device_kind
        for platform in jax.extend.backend.backends()
        for index, device in enumerate(jax.devices(platform))
    }


def _numerics(problem: Problem, variant: Options, path: Path) -> Numerics:
    own = array_graph.own_numerics(problem)
    if "tf32" not in variant:
        return own
    steps = [{*conv.each("stride"), *conv.each("dilation")} for conv in problem.convs]
    is_dense = any(s == {1} and max(c.each("kernel")) > 1 for s, c in zip(steps, problem.convs))
    source = "XLA's docs/determinism.md; cuDNN's Winograd engines; TF32 in lax.Precision.DEFAULT"
    return own.also(
        source,
        winograd_growth=WINOGRAD_GROWTH if "cudnn" in path.name and is_dense else 0,
        deterministic=False,
        operand_bits=11 if variant["tf32"] == "on" and problem.dtype == "f32" else 0,
    )


class _Compiled(ScriptOperator):
    """XLA compiles, and so chooses its kernels, anew for each shape."""

    def __init__(self, backend: Jax, problem: Problem, variant: Options, progress: Progress):
        super().__init__(backend, backend.script(problem, variant), Path("jit", "jit"), progress)
        self._problem, self._variant = problem, variant
        self._function = self.advance("load")

    def run(self, index: int) -> Sequence[Array | Tensor]:
        self.path = Path("jit", "jit")
        with self.entering("lower"):
            arguments = self.names["arguments"](*self.script.inputs[index])
            hlo = self._function.lower(*arguments).compile().as_text()  # The run reuses it.
        self.path, has_its_type = read_path(hlo, self._problem.output.dtype)
        self.delegated &= has_its_type
        self.numerics = _numerics(self._problem, self._variant, self.path)
        return super().run(index)

    @contextmanager
    def entering(self, stage: str) -> Iterator[None]:
        with super().entering(stage):
            try:
                yield
            except Exception as error:
                # This cause is no error, only the place in the script that was being transformed.
                if type(error.__cause__).__name__ == "JaxStackTraceBeforeTransformation":
                    error.__cause__ = None
                raise


class Jax(ScriptBackend):
    def describe(self, options: Options) -> Description:
        variants = [
            Variant(
                f"device={device},order={order}{more}",
                device,
                avoid=limits.avoid(_LIMITS, *(WIDENED_ON_CPU if device == "cpu" else ())),
            )
            for device in _devices()
            for more in ((",tf32=off", ",tf32=on") if device.startswith("cuda") else ("",))
            for order in ("NCHW", "NHWC", "mixed")
        ]
        device, seen = options.get("device", "cpu"), ", ".join(_devices())
        is_missing = "device" in options and device not in _devices()
        return Description(
            "jax",
            jax.__version__,
            variants,
            device="" if device.startswith("cpu") else _devices().get(device, ""),
            unavailable=f"JAX sees no device {device}; it sees: {seen}" * is_missing,
            timeout_seconds=60,
            features=_FEATURES,
        )

    def script(self, problem: Problem, variant: Options) -> Script:
        limits.enforce(_LIMITS, problem)
        platform, _, index = variant["device"].partition(":")
        is_default = platform == "cpu" or variant.get("tf32") == "on"
        graph = JaxGraph(problem, variant["order"], None if is_default else "highest")
        function = variable("forward")
        if problem.gradients:
            function = quoted(program.with_gradients)(function, graph.sources)

        def run(function: program.Traced, *arrays: Array) -> list[Array]:
            outputs = quoted(program.call)(function, variable("arguments")(*arrays))
            return quoted(in_logical_order)(outputs, graph.output_orders)

        entries: dict[str, Entry] = {
            "forward": graph.forward,
            "load": lambda: quoted(program.jit)(function),
            "arguments": lambda *arrays: quoted(program.placed)(
                list(arrays), graph.types, platform, int(index or 0)
            ),
            "run": run,
        }
        return assemble(entries, graph.inputs, graph.tensors, output_dtype=problem.output.dtype)

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        return _Compiled(self, problem, variant, progress)
