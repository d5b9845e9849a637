"""Compiles a function with JAX, and differentiates it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import jax
import jax.numpy as jnp

from convfuzz.program.flags import MAY_BE_DEGENERATE
from convfuzz.tensor import Array

Traced = Callable[..., list[Any]]


def jit(function: Traced) -> Any:
    jax.config.update("jax_traceback_filtering", "off")  # Shows where an error comes from.
    return jax.jit(function)


def with_gradients(forward: Traced, sources: list[int]) -> Traced:
    """Also takes the first output's gradient, and also gives those of the arguments `sources`."""

    def both(*arrays: Any) -> list[Any]:
        *primals, gradient = arrays

        def of_sources(*values: Any) -> tuple[Any, list[Any]]:
            given = dict(zip(sources, values))
            result, *others = forward(*(given.get(i, x) for i, x in enumerate(primals)))
            return result, others

        result, pull, others = jax.vjp(of_sources, *(primals[i] for i in sources), has_aux=True)
        # An error here would hide the wrong shape.
        if MAY_BE_DEGENERATE and gradient.shape != result.shape:
            gradient = jnp.ones_like(result)
        return [result, *others, *pull(gradient)]

    return both


def placed(arrays: Sequence[Array], types: list[str], platform: str, index: int) -> list[Any]:
    device = jax.devices(platform)[index]
    return [jax.device_put(x.astype(jnp.dtype(name)), device) for x, name in zip(arrays, types)]


def call(function: Traced, arguments: list[Any]) -> list[Any]:
    return list(jax.block_until_ready(function(*arguments)))


def turned_round(weight: Any, spec: str, groups: int) -> Any:
    """What `transpose_kernel` does to a kernel, within each group."""
    channels = spec.index("O"), spec.index("I")
    weight = jnp.moveaxis(weight, channels, (0, 1))
    weight = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    weight = weight.reshape(-1, *weight.shape[2:])
    return jnp.moveaxis(jnp.flip(weight, range(2, weight.ndim)), (0, 1), channels)


def batch_norm(x: Any, gamma: Any, beta: Any, mean: Any, variance: Any, epsilon: float) -> Any:
    return ((x - mean) * (gamma * jax.lax.rsqrt(variance + epsilon)) + beta).astype(x.dtype)
