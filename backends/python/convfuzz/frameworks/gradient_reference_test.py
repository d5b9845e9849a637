"""Holds `convfuzz reference` to PyTorch's autograd in float64, with none of the adapter between."""

from __future__ import annotations

import json
import pickle
import shlex
import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from convfuzz.conftest import Convfuzz
from convfuzz.problem import BATCH_NORM_EPSILON, Geometry, Problem, Step
from convfuzz.tensor import Tensor

CASES = 1000
# Keeps each problem that the search generates, and runs none.
RECORDER = """
import pickle, sys
from convfuzz.backend import Backend, Description, Refusal
from convfuzz.serve import serve

class Recorder(Backend):
    def describe(self, options):
        features = [f"gradient={name}" for name in ("input", "weight", "bias")]
        features += ["then=leaky_relu", "then=hardswish", "then=sigmoid", "pad_negative"]
        return Description("recorder", "1", features=[*features, "output_gradient_view"])

    def prepare(self, problem, variant, progress):
        with open(sys.argv[1], "ab") as file:
            pickle.dump(problem, file)
        raise Refusal("inexpressible", "recorded")

serve(Recorder())
"""


def recorded(convfuzz: Convfuzz, command: str, *arguments: object) -> list[Problem]:
    worker, log = convfuzz.folder / "recorder.py", convfuzz.folder / f"{command}.pickle"
    worker.write_text(RECORDER)
    recorder = shlex.join([sys.executable, str(worker), str(log)])
    # Two workers would mix their writes to the log.
    flags = ("--jobs", 1, "--worker", recorder, "--out", convfuzz.folder / command)
    convfuzz.call(command, *arguments, *flags)
    problems = {}
    with log.open("rb") as file:
        while file.peek(1):
            problem = pickle.load(file)
            problems[json.dumps(problem.case)] = problem
    return list(problems.values())


def saved(convfuzz: Convfuzz, problem: Problem) -> Path:
    """A worker is not told all that chose its tensors, so this sets that anew."""
    data = problem.case.get("data", {})
    return convfuzz.save({**problem.case, "data": {**data, "reach_bounds": True}})


def generated(convfuzz: Convfuzz) -> list[Problem]:
    aim = ("--only", "gradients,dtype=f32,!impossible,!size=layer", "--unguided", "--seed", 1)
    drawn = recorded(convfuzz, "fuzz", *aim, "--cases", CASES * 5 // 4)
    return recorded(convfuzz, "repro", *(saved(convfuzz, one) for one in drawn[:CASES]))[:CASES]


def double(tensor: Tensor) -> torch.Tensor:
    return torch.tensor(tensor.values, dtype=torch.float64, requires_grad=True)


def padded(x: torch.Tensor, ends: list[list[int]], mode: str = "constant") -> torch.Tensor:
    return functional.pad(x, [amount for pair in reversed(ends) for amount in pair], mode)


def resized(x: torch.Tensor, ends: list[list[int]]) -> torch.Tensor:
    """Pads before it crops, since one end may crop into the other's padding."""
    x = padded(x, [[max(amount, 0) for amount in pair] for pair in ends])
    return padded(x, [[min(amount, 0) for amount in pair] for pair in ends])


def convolve(x: torch.Tensor, w: torch.Tensor, conv: Geometry, transposed: bool) -> torch.Tensor:
    name = f"conv{'_transpose' * transposed}{len(conv.axes)}d"
    keywords = {key: conv.each(key) for key in ("stride", "dilation")}
    if not transposed:
        x = resized(x, [[axis.pad_begin, axis.pad_end] for axis in conv.axes])
    y = getattr(functional, name)(x, w, groups=conv.groups, **keywords)
    ends = [[-axis.pad_begin, axis.output_padding - axis.pad_end] for axis in conv.axes]
    return resized(y, ends) if transposed else y


def per_channel(values: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return values.reshape(-1, *[1] * (x.dim() - 2))


def follow(x: torch.Tensor, step: Step, index: int) -> torch.Tensor:
    operands = [double(operand).detach() for operand in step.operands]
    if step.bounds:
        return functional.hardtanh(x, *step.bounds)
    if step.conv:
        return convolve(x, operands[0], step.conv, False)
    return {
        "leaky_relu": lambda: functional.leaky_relu(x, step.fields["slope"]),
        "hardswish": lambda: functional.hardswish(x),
        "sigmoid": lambda: torch.sigmoid(x),
        "channel_add": lambda: x + per_channel(operands[0], x),
        "residual_add": lambda: x + operands[index],
        "batch_norm": lambda: functional.batch_norm(
            x, *operands[2:], *operands[:2], eps=BATCH_NORM_EPSILON
        ),
        "second_consumer": lambda: x,
    }[step.op]()


def autograd(problem: Problem, index: int) -> dict[str, torch.Tensor]:
    leaves = {"input": double(problem.inputs[index]), "weight": double(problem.weight)}
    x = leaves["input"]
    for pad in problem.before:
        x = padded(x, pad.padding, "constant" if pad.mode == "zeros" else pad.mode)
    x = convolve(x, leaves["weight"], problem.geometries[index], problem.transposed)
    if problem.bias:
        leaves["bias"] = double(problem.bias)
        x = x + per_channel(leaves["bias"], x)
    for step in problem.then:
        x = follow(x, step, index)
    x.backward(double(problem.output_gradients[index]))
    return {name: leaves[name].grad for name in problem.gradients}


def test_the_gradient_reference_agrees_with_autograd_in_float64(convfuzz: Convfuzz) -> None:
    torch.set_num_threads(1)
    problems = generated(convfuzz)
    assert len(problems) == CASES
    traits = frozenset().union(*(problem.traits for problem in problems))
    assert traits >= {"transposed", "grouped", "pad_mode=reflect", "then=conv", "then=hardswish"}
    for problem in problems:
        answer = json.loads(convfuzz.call("reference", saved(convfuzz, problem)).stdout)
        assert len(answer["gradients"]) == len(problem.inputs)
        for index, gradients in enumerate(answer["gradients"]):
            expected = autograd(problem, index)
            assert gradients.keys() == expected.keys()
            for name, gradient in gradients.items():
                # The reference is stored as f32. It takes the same side of a corner as PyTorch.
                np.testing.assert_allclose(
                    np.reshape(gradient["values"], gradient["shape"]),
                    expected[name].numpy(),
                    rtol=2**-23,
                    atol=1e-12,
                    err_msg=f"{name}: {json.dumps(problem.case)}",
                )
