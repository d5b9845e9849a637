"""The backward pass of PyTorch's and JAX's functions and modules."""

from __future__ import annotations

import pytest
import torch

import convfuzz
from convfuzz.conftest import Convfuzz
from convfuzz.function.conftest import Functions, pasted_call

ALL = ["input", "weight", "bias"]
FLAGS = "--gradients=input,weight,bias"


def custom(mended: bool):
    class Conv1d(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, weight):
            ctx.save_for_backward(x, weight)
            return torch.conv1d(x, weight)

        @staticmethod
        def backward(ctx, dy):
            x, weight = ctx.saved_tensors
            filters = weight.transpose(0, 1).flip(2) if mended else weight.transpose(0, 1)
            dx = torch.conv1d(dy, filters, padding=weight.shape[2] - 1)
            return dx, torch.einsum("ncwk,now->ock", x.unfold(2, weight.shape[2], 1), dy)

    def conv1d(x: torch.Tensor, weight):
        return Conv1d.apply(x, weight)

    return conv1d


def test_a_backward_pass_that_does_not_flip_its_kernel_is_explained() -> None:
    with pytest.raises(AssertionError) as found:
        convfuzz.check(custom(mended=False), gradients=True)
    headline, call = str(found.value).partition("\n")[0], pasted_call(str(found.value))
    assert "gradient=input" in headline
    assert "spatial_kernel" in headline
    assert "y.backward(dy)" in call
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        exec(call, {"conv1d": custom(mended=False)})
    exec(call, {"conv1d": custom(mended=True)})
    convfuzz.check(custom(mended=False), gradients="weight", cases=40)


def with_filters(count: int, **more: object) -> dict[str, object]:
    case = {"inputs": [[2, 2, 3], [1, 2, 4]], "out_channels": count, "kernel": 1, "bias": True}
    return {**case, "gradients": ALL, **more}


def test_each_fault_of_a_backward_pass_has_its_verdict(functions: Functions) -> None:
    source = """
import torch
class Identity(torch.autograd.Function):
    @staticmethod
    def forward(ctx, y): return y.clone()
    @staticmethod
    def backward(ctx, dy):
        if dy.shape[1] == 2: return dy.mul_(2) / 2
        if dy.shape[1] == 3: return dy.as_strided(dy.shape, torch.empty(dy.shape).stride())
        return dy
def conv1d(x: torch.Tensor, w, bias):
    y = Identity.apply(torch.conv1d(x, w, bias.detach() if len(w) == 4 else bias))
    return y.detach() if len(w) == 5 else y[:, 1:] if len(w) == 6 else y
"""
    views = [{"output_gradient_view": view} for view in ({"step": 0}, {"order": [2, 0, 1]})]
    cases = [with_filters(1, **view) for view in views] + [with_filters(3)]
    cases += [with_filters(4, gradients=["weight"]), with_filters(2), with_filters(3, **views[1])]
    cases += [with_filters(4), with_filters(5), with_filters(6)]
    rows = functions.rows(source, "conv1d", *cases, flags=FLAGS)
    assert [row["verdict"] for row in rows] == [
        *["pass"] * 4,
        *("memory", "wrong_values", "wrong_values", "refused", "wrong_shape"),
    ]
    assert "no graph, so it is not differentiable" in rows[7]["reason"]


def test_a_module_gives_the_gradients_of_its_parameters(
    functions: Functions, convfuzz: Convfuzz
) -> None:
    source = """
import torch
class Pointwise1d(torch.nn.Sequential):
    def __init__(self, in_channels, out_channels, bias):
        super().__init__(torch.nn.Linear(in_channels, out_channels, bias))
        if out_channels == 3: self[0].bias.register_hook(lambda gradient: 2 * gradient)
    def forward(self, x): return self[0](x.mT).mT
"""
    cases = [with_filters(2), with_filters(3, gradients=["input"]), with_filters(3)]
    rows = functions.rows(source, "Pointwise1d", *cases, flags=FLAGS)
    assert [row["verdict"] for row in rows] == ["pass", "pass", "wrong_values"]
    assert "Arrays are not equal" in convfuzz.run_exported(rows[2]).stderr


@pytest.mark.parametrize("name", ["conv1d", "Conv1d"])
def test_jax_is_differentiated_by_vjp(functions: Functions, convfuzz: Convfuzz, name: str) -> None:
    source = """
import jax
def conv1d(x: jax.Array, w, bias):
    w = jax.lax.stop_gradient(w) if len(w) == 2 else w
    return jax.lax.conv(x, w, [1], "VALID") + bias[:, None]
class Conv1d:
    def __init__(self, in_channels, out_channels, bias): pass
    def __call__(self, x: jax.Array): return conv1d(x, self.weight, self.bias)
"""
    cases = [with_filters(count, inputs=[[2, 2, 3]]) for count in (1, 2)]
    rows = functions.rows(source, name, *cases, flags=FLAGS)
    assert [row["verdict"] for row in rows] == ["pass", "wrong_values"]
    assert "Arrays are not equal" in convfuzz.run_exported(rows[1]).stderr
