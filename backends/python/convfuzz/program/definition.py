"""Writes the loops that compute one output of a case from the definition of a convolution.

They are for a reader. Whether they agree with the oracle is checked before they are used.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from convfuzz.problem import BATCH_NORM_EPSILON, NUMPY_PAD_MODES, Geometry, Problem, Step
from convfuzz.program.tensors import Tensors, number, scalar
from convfuzz.tensor import STORAGE, Tensor

_CURVES = {
    "hardswish": "expected * np.clip(expected + 3, 0, 6) / 6",
    "sigmoid": "1 / (1 + np.exp(-expected))",
}


def definition(
    problem: Problem, tensors: Tensors, run: int, output: int, in_codes: bool
) -> list[str] | None:
    """Statements that set `expected`. None for a gradient through other operators."""
    writer = _Writer(problem, tensors, run)
    consumers = [index for index, step in enumerate(problem.then) if step.op == "second_consumer"]
    if output > len(consumers):
        if problem.before or problem.then:
            return None
        writer.gradient(problem.gradients[output - len(consumers) - 1])
        return writer.lines
    writer.forward(problem.then[: consumers[output - 1]] if output else problem.then)
    if in_codes:
        grid, ends = problem.output, np.iinfo(STORAGE[problem.output.dtype])
        shift = f" + {grid.zero_point}" if grid.zero_point else ""
        codes = f"np.rint(expected / {scalar(grid.scale)}){shift}"
        writer.set(f"np.clip({codes}, {ends.min}, {ends.max})")
    return writer.lines


class _Indices:
    """The variables of a loop over one convolution, and the slices that they give."""

    def __init__(self, conv: Geometry, transposed: bool) -> None:
        letters = "ijk"[: len(conv.axes)]
        self.channel = "c" if transposed else "o"
        self.place = ", ".join(["n", self.channel, *letters])
        counts = conv.in_channels // conv.groups, conv.out_channels // conv.groups
        own, other = counts if transposed else counts[::-1]
        group = self.channel + f" // {own}" * (own > 1)
        slices = [":" if conv.groups == 1 else _slice(group, other, other, 1)]
        for letter, axis in zip(letters, conv.axes):
            span = axis.dilation * (axis.kernel - 1) + 1
            slices.append(_slice(letter, axis.stride, span, axis.dilation))
        self.window = ", ".join(["n", *slices])


def _slice(index: str, stride: int, span: int, step: int) -> str:
    start = index + f" * {stride}" * (stride > 1)
    return f"{start}:{start} + {span}" + f":{step}" * (step > 1)


class _Writer:
    def __init__(self, problem: Problem, tensors: Tensors, run: int) -> None:
        self.lines: list[str] = []
        self._problem, self._tensors, self._run = problem, tensors, run
        self._conv, self._batch = problem.geometries[run], len(problem.inputs[run].values)

    def set(self, value: str, name: str = "expected") -> str:
        self.lines.append(f"{name} = {value}")
        return name

    def forward(self, steps: list[Step]) -> None:
        problem, conv = self._problem, self._conv
        x = self._wide(problem.inputs[self._run])
        for pad in problem.before:
            amounts = [(0, 0), (0, 0), *map(tuple, pad.padding)]
            x = f'np.pad({x}, {amounts}, "{NUMPY_PAD_MODES[pad.mode]}")'
        if problem.transposed:
            self._scatter(self._named(x, "image"), self._weight(problem.weight), conv)
        else:
            self._gather(x, self._weight(problem.weight), conv)
        if problem.bias:
            self.lines.append(f"expected += {self._per_channel(problem.bias)}")
        sizes = conv.each("output")
        for step in steps:
            if step.conv:
                axes = [
                    a._replace(output=(size + 2 * a.pad_begin - a.kernel) // a.stride + 1)
                    for a, size in zip(step.conv.axes, sizes)
                ]
                later = replace(step.conv, axes=(*axes,))
                self._gather("expected.copy()", self._weight(step.operands[0]), later)
                sizes = later.each("output")
            elif step.op != "second_consumer":
                self.set(self._elementwise(step))

    def gradient(self, of: str) -> None:
        problem, conv = self._problem, self._conv
        x, dy = (self._wide(each[self._run]) for each in (problem.inputs, problem.output_gradients))
        if of == "bias":
            self.set(f"{dy}.sum(axis={(0, *range(2, problem.rank + 2))})")
            return
        weight, at = self._weight(problem.weight), _Indices(conv, problem.transposed)
        # Each element of one tensor meets a window of the other.
        single, windowed = (x, dy) if problem.transposed else (dy, x)
        if of == "weight":
            windowed = self._named(_padded(windowed, conv), "padded")
            single = self._named(single, "factors")
            self.set(f"np.zeros({weight}.shape)")
            self.lines.append(f"for {at.place} in np.ndindex({single}.shape):")
            self.lines.append(
                f"    expected[{at.channel}] += {windowed}[{at.window}] * {single}[{at.place}]"
            )
            return
        axes = (a._replace(input=a.output, output=a.input) for a in conv.axes)
        back = Geometry(conv.out_channels, conv.in_channels, conv.groups, (*axes,))
        if problem.transposed:
            self._gather(dy, weight, back)
        else:
            self._scatter(self._named(dy, "factors"), weight, back)

    def _gather(self, x: str, weight: str, conv: Geometry) -> None:
        x, at = self._named(_padded(x, conv), "image"), _Indices(conv, transposed=False)
        self.set(f"np.zeros({(self._batch, conv.out_channels, *conv.each('output'))})")
        self.lines.append(f"for {at.place} in np.ndindex(expected.shape):")
        self.lines.append(f"    expected[{at.place}] = ({x}[{at.window}] * {weight}[o]).sum()")

    def _scatter(self, x: str, weight: str, conv: Geometry) -> None:
        at = _Indices(conv, transposed=True)
        sizes = [a.output + a.pad_begin + a.pad_end for a in conv.axes]
        self.set(f"np.zeros({(self._batch, conv.out_channels, *sizes)})")
        self.lines.append(f"for {at.place} in np.ndindex({x}.shape):")
        self.lines.append(f"    expected[{at.window}] += {x}[{at.place}] * {weight}[c]")
        if (cropped := _padded("expected", conv, sign=-1)) != "expected":
            self.set(cropped)

    def _elementwise(self, step: Step) -> str:
        if step.bounds:
            return f"np.clip(expected, {', '.join(map(number, step.bounds))})"
        if step.op == "leaky_relu":
            return f"np.where(expected < 0, expected * {step.fields['slope']}, expected)"
        if step.op == "residual_add":
            return f"expected + {self._tensors.shortest_real(step.operands[self._run])}"
        if step.op == "batch_norm":
            gamma, beta, mean, variance = map(self._per_channel, step.operands)
            deviation = f"np.sqrt({variance} + {BATCH_NORM_EPSILON})"
            return f"((expected - {mean}) / {deviation} * {gamma} + {beta})"
        return _CURVES.get(step.op) or f"expected + {self._per_channel(step.operands[0])}"

    def _wide(self, tensor: Tensor) -> str:
        """Small whole numbers are summed exactly as they are."""
        real, values = self._tensors.shortest_real(tensor), tensor.values
        is_whole = values.dtype == np.float32 and np.array_equal(values, np.rint(values))
        return real if tensor.scales or is_whole else f"np.float64({real})"

    def _weight(self, tensor: Tensor) -> str:
        return self._named(self._tensors.shortest_real(tensor), "taps")

    def _named(self, value: str, name: str) -> str:
        return value if value.isidentifier() else self.set(value, name)

    def _per_channel(self, tensor: Tensor) -> str:
        real = self._tensors.shortest_real(tensor)
        shape = ", ".join(["-1", *["1"] * self._problem.rank])
        return f"{real if real.isidentifier() else f'({real})'}.reshape({shape})"


def _padded(x: str, conv: Geometry, sign: int = 1) -> str:
    """With the convolution's padding put on, or with a sign of -1 taken off."""
    ends = [(sign * axis.pad_begin, sign * axis.pad_end) for axis in conv.axes]
    added = [(max(begin, 0), max(end, 0)) for begin, end in ends]
    if any(map(any, added)):
        x = f"np.pad({x}, {[(0, 0), (0, 0), *added]})"
    crops = [f"{-begin if begin < 0 else ''}:{end if end < 0 else ''}" for begin, end in ends]
    if set(crops) == {":"}:
        return x
    return (
        f"{x if x.isidentifier() or x.startswith('np.pad') else f'({x})'}[:, :, {', '.join(crops)}]"
    )
