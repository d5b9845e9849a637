"""Writes a problem as calls of MNN's expression API, whose pairs are (width, height)."""

from __future__ import annotations

from typing import Any

import numpy as np

from convfuzz.assemble import assemble
from convfuzz.expression import Function, imported, quoted, variable
from convfuzz.frameworks.programs import mnn as program
from convfuzz.problem import Geometry, Problem, Step
from convfuzz.script import Script
from convfuzz.tensor import Array

_EXPR = imported("MNN.expr")
_NAMED_PADDING = {"valid": "VALID", "same": "SAME", "same_upper": "SAME"}
_PAD_MODES = {"zeros": "CONSTANT", "reflect": "REFLECT"}


class MnnGraph:
    def __init__(self, problem: Problem, threads: int) -> None:
        self._load = Function()
        self._tensors: dict[str, Array] = {}
        self._feeds: dict[str, list[Array]] = {}  # For each placeholder, its array in each run.

        self._load.do(_EXPR.set_thread_number(threads))
        self._load.do(_EXPR.lazy_eval(True))  # So that one graph takes every input.
        y = self._feed("x", [tensor.values for tensor in problem.inputs])
        for pad in problem.before:
            amounts = [0, 0, 0, 0, *(amount for ends in pad.padding for amount in ends)]
            paddings = _EXPR.const(amounts, [4, 2], _EXPR.NCHW, _EXPR.int)
            y = self._load.assign("y", _EXPR.pad(y, paddings, getattr(_EXPR, _PAD_MODES[pad.mode])))
        if "runtime_weights" in problem.traits:
            weight = self._feed("weight", [problem.weight.values] * len(problem.inputs))
        else:
            weight = self._constant("weight", problem.weight.values)
        mode = _NAMED_PADDING.get(str(problem.case.get("padding")), "CAFFE")
        op = _EXPR.conv2d_transpose if problem.transposed else _EXPR.conv2d
        bias = self._constant("bias", problem.bias.values) if problem.bias else None
        y = self._load.assign("y", self._convolve(op, y, problem.conv, weight, bias, mode))
        seen = []
        for index, step in enumerate(problem.then):
            if step.op == "second_consumer":
                seen.append(self._load.assign(f"seen{index}", y))
            else:
                y = quoted(program.checked)(self._apply(f"then{index}", step, y))
                y = self._load.assign("y", y)
        self._load.returns(([variable(name) for name in self._feeds], [y, *seen]))

    def script(self) -> Script:
        def run(graph: Any, *arrays: Array) -> list[Any]:
            return quoted(program.evaluate)(graph, *arrays)

        inputs = list(zip(*self._feeds.values()))
        return assemble({"load": self._load, "run": run}, inputs, self._tensors)

    def _feed(self, name: str, arrays: list[Array]) -> Any:
        self._feeds[name] = arrays
        return self._load.assign(name, _EXPR.placeholder(list(arrays[0].shape), _EXPR.NCHW))

    def _constant(self, name: str, array: Array) -> Any:
        self._tensors[name] = array
        return quoted(program.constant)(variable(name))

    def _convolve(self, op: Any, x: Any, conv: Geometry, weight: Any, bias: Any, mode: str) -> Any:
        if bias is None:  # The argument is required.
            name = f"zeros{len(self._tensors)}"
            bias = self._constant(name, np.zeros(conv.out_channels, np.float32))
        stride, dilate, padding = (conv.each(f)[::-1] for f in ("stride", "dilation", "pad_begin"))
        packed = op(
            _EXPR.convert(x, _EXPR.NC4HW4),
            weight,
            bias,
            stride=stride,
            padding=padding if mode == "CAFFE" else [0, 0],
            dilate=dilate,
            group=conv.groups,
            padding_mode=getattr(_EXPR, mode),
        )
        return _EXPR.convert(quoted(program.checked)(self._load.assign("y", packed)), _EXPR.NCHW)

    def _apply(self, name: str, step: Step, x: Any) -> Any:
        if step.op in ("relu", "leaky_relu"):
            return _EXPR.relu(x, float(step.fields.get("slope", 0)))
        if step.bounds:
            return _EXPR.relu6(x, *step.bounds)
        if step.op == "sigmoid":
            return _EXPR.sigmoid(x)
        operands = [operand.values for operand in step.operands]
        if step.conv:
            weight = self._constant(name, operands[0])
            return self._convolve(_EXPR.conv2d, x, step.conv, weight, None, "CAFFE")
        if step.op == "residual_add":
            return _EXPR.add(x, self._feed(name, operands))
        return _EXPR.add(x, self._constant(name, operands[0].reshape(-1, 1, 1)))
