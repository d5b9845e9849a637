"""Writes a problem as a function of JAX arrays, with any order of dimensions."""

from __future__ import annotations

from typing import Any

from convfuzz.expression import imported, quoted
from convfuzz.frameworks.array_graph import TYPES, ArrayGraph, Orders, channels_last
from convfuzz.frameworks.programs import jax as program
from convfuzz.problem import BATCH_NORM_EPSILON, NUMPY_PAD_MODES, Geometry, Problem, Step

_LAX, _NN, _JNP = imported("jax.lax"), imported("jax.nn"), imported("jax.numpy", "jnp")
_NAMED = {"valid": "VALID", "same": "SAME", "same_upper": "SAME", "same_lower": "SAME_LOWER"}
_ACTIVATIONS = {"relu": "relu", "relu6": "relu6", "hardswish": "hard_swish", "sigmoid": "sigmoid"}


def _orders(problem: Problem, name: str) -> Orders:
    """The variant's, for each tensor whose order the case leaves open."""
    first, last = list(range(problem.rank + 2)), channels_last(problem.rank)
    spatial, layouts = first[2:], {"channels_first": first, "channels_last": last}
    x, weight, y = {
        "NCHW": (first, first, first),
        "NHWC": (last, [*spatial, 1, 0], last),
        "mixed": ([1, *spatial, 0], [1, *spatial[::-1], 0], [*spatial[::-1], 0, 1]),
    }[name]
    if "order" in problem.layout:
        x = y = layouts[problem.layout["order"]]
    weight = layouts.get(problem.case.get("weight_layout", ""), weight)
    views = (problem.case.get(f"{tensor}_view", {}) for tensor in ("input", "weight"))
    x, weight = (view.get("order") or order for view, order in zip(views, (x, weight)))
    return Orders(x, weight, y)


class JaxGraph(ArrayGraph):
    def __init__(self, problem: Problem, order: str, precision: str | None) -> None:
        self._precision = {"precision": precision} if precision else {}
        super().__init__(problem, _orders(problem, order))

    def constant(self, array: Any, dtype: str) -> Any:
        return array if dtype == "float32" else _JNP.asarray(array, dtype)

    def pad(self, x: Any, mode: str, amounts: list[list[int]]) -> Any:
        return _JNP.pad(x, amounts, NUMPY_PAD_MODES[mode])

    def convolve(self, x: Any, weight: Any) -> Any:
        problem, numbers = self.problem, self._numbers(self.orders.input)
        stride, padding = self._listed(self.problem.amounts("stride")), self._padding()
        groups = problem.invalid.get("groups", problem.conv.groups)
        keywords: dict[str, object] = {
            "rhs_dilation": self._listed(self.problem.amounts("dilation")),
            "dimension_numbers": numbers,
            **self._precision,
        }
        if "mixed_output" in problem.traits:
            keywords["preferred_element_type"] = TYPES.get(problem.output.dtype, "float32")
        if problem.transposed and groups == 1:
            return _LAX.conv_transpose(
                x, weight, stride, padding, transpose_kernel=True, **keywords
            )
        if problem.transposed:
            weight = quoted(program.turned_round)(weight, numbers[1], groups)
            keywords["lhs_dilation"], stride = stride, [1] * problem.rank
        return _LAX.conv_general_dilated(
            x, weight, stride, padding, feature_group_count=groups, **keywords
        )

    def convolve_again(self, x: Any, weight: Any, conv: Geometry) -> Any:
        return _LAX.conv_general_dilated(
            x,
            weight,
            conv.each("stride"),
            [(axis.pad_begin, axis.pad_end) for axis in conv.axes],
            dimension_numbers=self._numbers(self.orders.output),
            feature_group_count=conv.groups,
            **self._precision,
        )

    def add_bias(self, x: Any, bias: Any) -> Any:
        return _JNP.add(x, bias.reshape([-1 if axis == 1 else 1 for axis in self.orders.output]))

    def apply(self, step: Step, x: Any, *operands: Any) -> Any:
        if step.op in _ACTIVATIONS:
            return getattr(_NN, _ACTIVATIONS[step.op])(x)
        if step.op == "leaky_relu":
            return _NN.leaky_relu(x, step.fields["slope"])
        if step.op == "batch_norm":
            gamma, beta, mean, variance = operands
            return quoted(program.batch_norm)(x, gamma, beta, mean, variance, BATCH_NORM_EPSILON)
        return _JNP.clip(x, *step.bounds) if step.bounds else _JNP.add(x, *operands)

    def _numbers(self, input_order: list[int]) -> tuple[str, ...]:
        spatial = "DHW"[-self.problem.rank :]
        specs = ("NC", input_order), ("OI", self.orders.weight), ("NC", self.orders.output)
        return tuple("".join((two + spatial)[axis] for axis in order) for two, order in specs)

    def _listed(self, amounts: list[Any]) -> list[Any]:
        """Arguments follow the kernel's order of spatial axes."""
        if len(amounts) != self.problem.rank:
            return amounts
        return [amounts[axis - 2] for axis in self.orders.weight if axis >= 2]

    def _padding(self) -> object:
        problem, pairs = self.problem, self.padding_pairs()
        name = (
            None if "padding" in problem.invalid else _NAMED.get(str(problem.case.get("padding")))
        )
        if not problem.transposed:
            return name or self._listed(pairs)
        # Only `conv_transpose` takes a name. Its VALID gives at least a stride for each input.
        differs = {"grouped", "output_padded", "stride_exceeds_kernel", "invalid_argument"}
        if name in ("SAME", "VALID") and not differs & problem.traits:
            return name
        # The amounts are those of the forward convolution on the dilated input.
        reach = [(a.dilation * (a.kernel - 1), a.output_padding) for a in problem.conv.axes]
        reach += [(0, 0)] * (len(pairs) - len(reach))
        return self._listed(
            [(taps - begin, taps - end + more) for (taps, more), (begin, end) in zip(reach, pairs)]
        )
