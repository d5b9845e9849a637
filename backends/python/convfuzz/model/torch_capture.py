"""Runs a `torch.nn.Module` once, and records its convolutions and their neighbours."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Callable

import torch
from torch.overrides import TorchFunctionMode

from convfuzz.model import layer
from convfuzz.model.graph import Graph, Node, Value

_PLAIN = {"relu": "Relu", "hardswish": "HardSwish", "sigmoid": "Sigmoid"}
_PAD_MODES = {"replicate": "edge", "circular": "wrap"}
_FORWARD = ("input", "weight", "bias", "stride", "padding", "dilation", "groups")
_TRANSPOSED = (*_FORWARD[:5], "output_padding", "groups", "dilation")
_SIGNATURES = {
    **{f"conv{rank}d": _FORWARD for rank in (1, 2, 3)},
    **{f"conv_transpose{rank}d": _TRANSPOSED for rank in (1, 2, 3)},
    "convolution": (*_FORWARD[:6], "transposed", "output_padding", "groups"),
    "batch_norm": ("input", "running_mean", "running_var", "weight", "bias", "training"),
    "hardtanh": ("input", "min_val", "max_val"),
    "leaky_relu": ("input", "negative_slope"),
    "pad": ("input", "pad", "mode", "value"),
    "add": ("input", "other"),
}


def layers_of(module: Any, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> list[layer.Layer]:
    """In inference mode, which leaves the module as it was."""
    recorder = _Recorder()
    with ExitStack() as stack:
        for name, part in module.named_modules():
            if isinstance(part, torch.jit.ScriptModule):
                raise TypeError(f"{name or 'the model'} is TorchScript, whose calls cannot be seen")
            stack.callback(setattr, part, "training", part.training)
            stack.enter_context(part.register_forward_pre_hook(recorder.entering(name)))
            stack.enter_context(part.register_forward_hook(recorder.leave))
        module.eval()
        with torch.no_grad(), recorder:
            outputs = module(*inputs, **keywords)
    graph = Graph(recorder.nodes, map(recorder.name, _tensors(outputs)))
    graph.values = recorder.values
    graph.varying = set(graph.producers) - recorder.weights
    layers = [layer.cut(graph, node) for node in graph.nodes if node.convolves]
    for name, part in module.named_modules():
        if isinstance(part, torch.nn.modules.conv._ConvNd) and not recorder.has_used(name, part):
            layers.append(layer.Layer(name, type(part).__name__, "these inputs do not reach it"))
    return layers


def _tensors(nested: Any) -> Iterator[Any]:
    if isinstance(nested, torch.Tensor):
        yield nested
    elif isinstance(nested, (list, tuple, dict)):
        for item in nested.values() if isinstance(nested, dict) else nested:
            yield from _tensors(item)


class _Recorder(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[Node] = []
        self.values: dict[str, Value] = {}
        self.weights: set[str] = set()
        self._names: dict[int, str] = {}
        self._kept: list[Any] = []  # So that no two tensors share an id.
        self._modules: list[str] = []
        self._entered: set[str] = set()

    def entering(self, name: str) -> Callable[..., None]:
        return functools.partial(self._enter, name)

    def _enter(self, name: str, *_: object) -> None:
        self._modules.append(name)
        self._entered.add(name)

    def leave(self, *_: object) -> None:
        self._modules.pop()

    def has_used(self, name: str, module: Any) -> bool:
        return name in self._entered or self._names.get(id(module.weight)) in self.weights

    def name(self, tensor: Any, is_new: bool = False) -> str:
        if is_new or id(tensor) not in self._names:
            self._kept.append(tensor)
            self._names[id(tensor)] = f"value{len(self._kept)}"
        return self._names[id(tensor)]

    def _keep(self, tensor: Any) -> str:
        """Its name, with its values as they are now."""
        if tensor is None:
            return ""
        plain = tensor.detach().cpu()
        array = (plain.float() if plain.dtype == torch.bfloat16 else plain).numpy().copy()
        dtype = str(tensor.dtype).removeprefix("torch.")
        name = self.name(tensor)
        self.values[name] = Value(dtype, array.shape, array)
        return name

    def __torch_function__(
        self, function: Any, types: object, arguments: Sequence[Any] = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        name = function.__name__.partition(".")[0].strip("_")
        given = {**dict(zip(_SIGNATURES.get(name, ()), arguments)), **keywords}
        read = list(_tensors([arguments, keywords]))
        node = None
        if read and read[0].is_quantized and "conv" in name and "transpose" not in name:
            node = self._quantized(name, *arguments)
        elif read and all(tensor.is_floating_point() for tensor in read):
            node = self._translate(name, given, read, function is torch.nn.functional.batch_norm)
        node = node or Node(f"torch.{name}", [self.name(tensor) for tensor in read], [])
        result = function(*arguments, **keywords)
        if outputs := [self.name(tensor, is_new=True) for tensor in _tensors(result)]:
            node.outputs, node.name = outputs, self._place(name)
            self.nodes.append(node)
        return result

    def _place(self, function: str) -> str:
        return self._modules[-1] if self._modules and self._modules[-1] else function

    def _translate(
        self, name: str, given: dict[str, Any], read: list[Any], is_functional: bool
    ) -> Node | None:
        x = self.name(read[0])
        if name in _PLAIN:
            return Node(_PLAIN[name], [x], [])
        if name in ("hardtanh", "relu6"):
            low, high = (0, 6) if name == "relu6" else (-1, 1)
            bounds = {"min": given.get("min_val", low), "max": given.get("max_val", high)}
            return Node("Clip", [x], [], bounds)
        if name == "leaky_relu":
            return Node("LeakyRelu", [x], [], {"alpha": given.get("negative_slope", 0.01)})
        if name == "add" and len(read) == 2 and given.get("alpha", 1) == 1:
            return Node("Add", [self._keep(tensor) for tensor in read], [])
        if is_functional and not given.get("training"):
            keys = ("weight", "bias", "running_mean", "running_var")
            inputs = [x, *(self._keep(given.get(key)) for key in keys)]
            return Node("BatchNormalization", inputs, [], {"epsilon": given.get("eps", 1e-5)})
        if name == "pad":
            amounts = [*given["pad"], *[0] * (2 * read[0].ndim - len(given["pad"]))]
            mode = given.get("mode", "constant")
            attributes = {"mode": _PAD_MODES.get(mode, mode), "value": given.get("value") or 0}
            pads = amounts[-2::-2] + amounts[::-2]
            return Node("Pad", [self._keep(read[0])], [], {**attributes, "pads": pads})
        return self._convolution(name, given) if name in _SIGNATURES and "conv" in name else None

    def _convolution(self, name: str, given: dict[str, Any]) -> Node:
        x, weight = given["input"], given["weight"]
        transposed = given.get("transposed", "transpose" in name)
        keys = ("stride", "padding", "dilation", *["output_padding"] * transposed)
        spelled = {key: given[key] for key in keys if key in given}
        # Under autocast the kernel gets other types than the call does.
        dtype = torch.get_autocast_dtype(x.device.type)
        casts = torch.is_autocast_enabled(x.device.type)
        batched = x if x.ndim == weight.ndim else x[None]
        if not batched.is_contiguous() and batched.movedim(1, -1).is_contiguous():
            spelled["layout"] = "channels_last"
        tensors = (batched, weight, given.get("bias"))
        inputs = [self._keep(t.to(dtype) if casts and t is not None else t) for t in tensors]
        self.weights.update((inputs[1], self.name(weight)))
        attributes = {"group": given.get("groups", 1), "spelled": spelled}
        return Node("ConvTranspose" if transposed else "Conv", inputs, [], attributes)

    def _quantized(self, name: str, x: Any, *rest: Any) -> Node | None:
        """A call of `torch.ops.quantized`, as a QLinearConv."""
        if len(rest) != 3 or x.ndim < 4 or name.removesuffix("_relu") not in _SIGNATURES:
            return None
        packed, scale, zero_point = rest
        weight, bias = packed.unpack()
        if weight.qscheme() == torch.per_tensor_affine:
            scales, points = torch.tensor(weight.q_scale()), torch.tensor(weight.q_zero_point())
        else:
            scales, points = weight.q_per_channel_scales(), weight.q_per_channel_zero_points()
        codes = x.int_repr()
        tensors = [codes, torch.tensor(x.q_scale()), torch.tensor(x.q_zero_point())]
        tensors += [weight.int_repr(), scales, points]
        tensors += [torch.tensor(scale), torch.tensor(zero_point, dtype=codes.dtype)]
        tensors += [None if bias is None else (bias / (x.q_scale() * scales)).round().int()]
        spelled = {key: getattr(packed, key)() for key in ("stride", "padding", "dilation")}
        if name.endswith("_relu"):
            spelled["then"] = [{"op": "relu"}]
        attributes = {"group": packed.groups(), "spelled": spelled}
        return Node("QLinearConv", [self._keep(tensor) for tensor in tensors], [], attributes)
