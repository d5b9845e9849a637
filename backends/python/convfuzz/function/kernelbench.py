"""A KernelBench solution: a module whose arguments mean what its problem's `Model` makes of them.

A case is given to the solution only if `Model`, built from the same arguments, is that convolution.
"""

from __future__ import annotations

import importlib
import inspect
from dataclasses import replace
from typing import Any

from convfuzz.backend import Refusal
from convfuzz.function import signature
from convfuzz.function.module import OWN_WEIGHTS, SIZES, Module
from convfuzz.function.settings import Settings
from convfuzz.function.signature import NEEDED_BY, Arguments, Signature
from convfuzz.function.target import Target


class Solution(Module):
    def __init__(self, target: Target, settings: Settings) -> None:
        if target.model_arguments is None:
            raise TypeError(f"{target.name} has a Model beside it, but no get_init_inputs")
        given = inspect.signature(target.model).bind(*target.model_arguments())
        given.apply_defaults()
        conv = _only_convolution(target.model(*given.args, **given.kwargs))
        op, rank = "conv_transpose" if conv.transposed else "conv", len(conv.kernel_size)
        self.target, self.settings = target, replace(settings, op=op, rank=rank, arrays="torch")
        known = SIZES + signature.argument_names(self.settings)
        parameters = given.signature.parameters
        varied = [p for name, p in parameters.items() if signature.meaning_of(name)[0] in known]
        taken = Signature.of("Model", varied, known).parameters
        ints = frozenset(name for name in taken if isinstance(given.arguments[name], int))
        self.signature = Signature(taken, ints)
        self._fixed = {name: value for name, value in given.arguments.items() if name not in taken}
        self.limits = [OWN_WEIGHTS]
        self.hints = self._hints(_values_of(conv), rank)

    def _hints(self, sample: dict[str, Any], rank: int) -> list[str]:
        """What the constructor does not take stays as it is in the problem."""
        hints = [*self.signature.hints(rank), "output_padding_changes"]
        if len(set(sample["kernel_size"])) > 1 and "kernel_nonsquare" in hints:
            hints.remove("kernel_nonsquare")
        if sample["groups"] == sample["in_channels"] > 1:
            hints.append("!depthwise")
            if not self.signature.takes("out_channels"):
                hints.append("depthwise_multiplier")
        plain = {"bias": False, "groups": 1, "padding": (0,) * rank, "output_padding": (0,) * rank}
        for name, trait in {**NEEDED_BY, "kernel_size": "spatial_kernel"}.items():
            if not self.signature.takes(name):
                hints.append(trait if sample[name] == plain.get(name, (1,) * rank) else f"!{trait}")
        return hints

    def arguments(self, values: dict[str, Any]) -> Arguments:
        # An int may stand for one axis alone, as in a kernel of (kernel_size, 1).
        varied = self.signature.bind(values, lambda _, per_axis: max(per_axis))
        arguments = Arguments(varied.positional, {**varied.named, **self._fixed})
        try:
            (conv,) = _convolutions(self.target.model(*arguments.positional, **arguments.named))
        except Exception as error:
            raise Refusal("inexpressible", "Model does not take these arguments") from error
        if _values_of(conv) != values:
            raise Refusal("inexpressible", "no arguments make Model this convolution")
        return arguments


def _values_of(conv: Any) -> dict[str, Any]:
    return {name: getattr(conv, name) for name in (*SIZES, *NEEDED_BY)} | {
        "bias": conv.bias is not None
    }


def _convolutions(model: Any) -> list[Any]:
    base = importlib.import_module("torch.nn.modules.conv")._ConvNd
    return [module for module in model.modules() if isinstance(module, base)]


def _only_convolution(model: Any) -> Any:
    """Raises unless the model computes one convolution and nothing else."""
    torch, convolutions = importlib.import_module("torch"), _convolutions(model)
    if len(convolutions) == 1 and (conv := convolutions[0]).padding_mode == "zeros":
        if isinstance(conv.padding, str):
            raise TypeError(f'Model pads by "{conv.padding}"; only amounts can be varied')
        axes = zip(conv.kernel_size, conv.dilation, conv.padding)
        sizes = [kernel * dilation + 2 * padding + 1 for kernel, dilation, padding in axes]
        x = 100 * torch.randn(2, conv.in_channels, *sizes)  # Large, so that any clamp shows.
        with torch.no_grad():
            if torch.equal(model(x), conv(x)):
                return conv
    raise TypeError(
        "Model is not one convolution and nothing else, so there is no reference for it"
    )
