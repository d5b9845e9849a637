"""The arrays of NumPy, PyTorch and JAX: making them, reading them, and writing both as source."""

from __future__ import annotations

import abc
import contextlib
import importlib
from collections.abc import Mapping, Sequence
from typing import Any, Callable, ClassVar

import numpy as np

from convfuzz.backend import Refusal
from convfuzz.function.poison import poison_torch
from convfuzz.tensor import Array

TYPE_NAMES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}

Operands = Mapping[str, Any]  # By the names "input", "weight" and "bias".
# From the output's gradient to those that are wanted. One that nothing reaches is None.
Backward = Callable[[Any], Sequence[Any]]


class Arrays(abc.ABC):
    """Making one only imports. A device is first touched by a case, and so after any fork."""

    package: ClassVar[str]
    alias: ClassVar[str]  # As source names it.
    imports: ClassVar[tuple[str, ...]]
    has_views: ClassVar[bool] = True  # Whether an array can have strides, and be written to.
    traces: ClassVar[bool] = False  # Whether differentiating calls the function on other arrays.

    def __init__(self, device: str | None) -> None:
        self.device = device
        self.library = importlib.import_module(self.package)

    @abc.abstractmethod
    def make(self, values: Array, dtype: str) -> Any:
        """A copy of `values` on the device."""

    @abc.abstractmethod
    def make_source(self, values: str, dtype: str) -> str:
        """`make` for a list or a NumPy array in source."""

    def read(self, array: Any) -> Array:
        """Waits for an array, and gives its values."""
        return np.asarray(array)

    def read_source(self, array: str) -> str:
        return f"np.array({array}, np.float32)"

    def import_autograd(self) -> None:  # noqa: B027 - most have nothing to import.
        """Imports now what each forked worker would import on its first backward pass."""

    def differentiate(
        self, call: Callable[[Operands], Any], operands: Operands, wanted: Sequence[str]
    ) -> tuple[Any, Backward]:
        """The result of `call`, and its backward pass."""
        raise TypeError(f"{self.package} has no gradients")

    def differentiate_source(
        self, call: str, operands: Mapping[str, str]
    ) -> tuple[list[str], list[str], list[str]]:
        """Lines that make `y`, lines that take `dy` back, and the gradient of each operand."""
        raise TypeError(f"{self.package} has no gradients")

    def device_name(self) -> str:
        """Empty for the host's CPU. Raises if there is no such device."""
        return ""

    def is_usable(self) -> bool:
        """Whether the device still works after an error."""
        return True


class NumPy(Arrays):
    package, alias, imports = "numpy", "np", ()

    def make(self, values: Array, dtype: str) -> Any:
        library = importlib.import_module("ml_dtypes") if dtype == "bf16" else np
        return values.astype(getattr(library, TYPE_NAMES[dtype]))

    def make_source(self, values: str, dtype: str) -> str:
        return f"np.array({values}, {'ml_dtypes' if dtype == 'bf16' else 'np'}.{TYPE_NAMES[dtype]})"


class Torch(Arrays):
    package, alias, imports = "torch", "torch", ("import torch",)

    def __init__(self, device: str | None) -> None:
        super().__init__(device)
        poison_torch(self.library)

    def make(self, values: Array, dtype: str) -> Any:
        kind = getattr(self.library, TYPE_NAMES[dtype])
        return self.library.from_numpy(values).to(self.device or "cpu", kind, copy=True)

    def make_source(self, values: str, dtype: str) -> str:
        device = f', device="{self.device}"' if self.device else ""
        return f"torch.tensor({values}, dtype=torch.{TYPE_NAMES[dtype]}{device})"

    def read(self, array: Any) -> Array:
        if isinstance(array, self.library.Tensor):
            array = array.detach().cpu()
            array = (array.float() if array.dtype == self.library.bfloat16 else array).numpy()
        return np.asarray(array)

    def read_source(self, array: str) -> str:
        return f"{array}.detach().float().cpu().numpy()"

    def import_autograd(self) -> None:
        with contextlib.suppress(ImportError):
            importlib.import_module("torch.fx.experimental.symbolic_shapes")

    def differentiate(
        self, call: Callable[[Operands], Any], operands: Operands, wanted: Sequence[str]
    ) -> tuple[Any, Backward]:
        for name, array in operands.items():
            array.requires_grad_(name in wanted).grad = None
        result = call(operands)

        def backward(gradient: Any) -> list[Any]:
            if getattr(result, "requires_grad", False):
                result.backward(gradient)
            elif gradient.numel():
                raise Refusal("failed", "its result has no graph, so it is not differentiable")
            return [operands[name].grad for name in wanted]

        return result, backward

    def differentiate_source(
        self, call: str, operands: Mapping[str, str]
    ) -> tuple[list[str], list[str], list[str]]:
        leaves = [f"{array}.requires_grad_().grad = None" for array in operands.values()]
        gradients = [f"{array}.grad" for array in operands.values()]
        return [*leaves, f"y = {call}"], ["y.backward(dy)"], gradients

    def device_name(self) -> str:
        device = self.library.zeros(1, device=self.device or "cpu").device
        if device.type == "cuda":
            return str(self.library.cuda.get_device_name(device))
        return "" if device.type == "cpu" else str(device)

    def is_usable(self) -> bool:
        try:
            self.library.ones(1, device=self.device or "cpu").item()
        except RuntimeError:
            return False
        return True


class Jax(Arrays):
    package, alias, imports = "jax", "jnp", ("import jax", "import jax.numpy as jnp")
    has_views, traces = False, True

    def _place(self) -> tuple[str | None, int]:
        platform, _, index = (self.device or "").partition(":")
        return platform or None, int(index or 0)

    def _device(self) -> Any:
        platform, index = self._place()
        return self.library.devices(platform)[index]

    def make(self, values: Array, dtype: str) -> Any:
        kind = getattr(self.library.numpy, TYPE_NAMES[dtype])
        return self.library.device_put(values.astype(kind), self._device())

    def make_source(self, values: str, dtype: str) -> str:
        platform, index = self._place()
        device = f', device=jax.devices("{platform}")[{index}]' if platform else ""
        return f"jnp.array({values}, jnp.{TYPE_NAMES[dtype]}{device})"

    def differentiate(
        self, call: Callable[[Operands], Any], operands: Operands, wanted: Sequence[str]
    ) -> tuple[Any, Backward]:
        def traced(*tracers: Any) -> Any:
            return call({**operands, **dict(zip(wanted, tracers))})

        result, backward = self.library.vjp(traced, *(operands[name] for name in wanted))
        return result, lambda gradient: backward(gradient.astype(result.dtype))

    def differentiate_source(
        self, call: str, operands: Mapping[str, str]
    ) -> tuple[list[str], list[str], list[str]]:
        names, gradients = ", ".join(operands.values()), [f"d{a}" for a in operands.values()]
        return (
            [f"y, backward = jax.vjp(lambda {names}: {call}, {names})"],
            [f"[{', '.join(gradients)}] = backward(dy.astype(y.dtype))"],
            gradients,
        )

    def device_name(self) -> str:
        return "" if self._device().platform == "cpu" else str(self._device().device_kind)


ARRAYS: dict[str, type[Arrays]] = {"numpy": NumPy, "torch": Torch, "jax": Jax}


def rounded(values: Array, dtype: str) -> Array:
    """The nearest values of `dtype`, held as `Tensor` holds them."""
    if dtype != "bf16":
        return values.astype(TYPE_NAMES[dtype])
    single = values.astype(np.float32)
    bits = single.view(np.uint32)
    nearest = (bits + np.uint32(0x7FFF) + ((bits >> 16) & 1)) & np.uint32(0xFFFF0000)
    return np.where(np.isnan(single), np.float32("nan"), nearest.view(np.float32))
