"""Compiles a model, and holds the compiler to what eager mode accepts."""

from __future__ import annotations

from typing import Callable

import torch
from torch import nn

from convfuzz.program.flags import MAY_BE_DEGENERATE, MUST_INSPECT
from convfuzz.tensor import Array


class BrokenContract(Exception):  # noqa: N818 - an export knows it by this name.
    """Eager mode and the compiler disagree on whether the arguments are valid."""


def with_compiled(model: nn.Module, dynamic: bool) -> tuple[nn.Module, nn.Module]:
    # With `fullgraph`, what cannot be compiled is an error, and never runs in eager mode.
    compiled = torch.compile(model, fullgraph=True, dynamic=dynamic)
    torch._dynamo.config.cache_size_limit = 256  # Each new shape may be compiled anew.
    return model, compiled


def as_in_eager_mode(
    evaluate: Callable[..., list[Array]], models: tuple[nn.Module, nn.Module], *arrays: Array
) -> list[Array]:
    eager, compiled = models
    if not MAY_BE_DEGENERATE:
        if MUST_INSPECT:
            evaluate(eager, *arrays)
        return evaluate(compiled, *arrays)
    try:
        evaluate(eager, *arrays)
    except Exception as refusal:
        try:
            evaluate(compiled, *arrays)
        except Exception:
            raise refusal from None
        raise BrokenContract(f"only the compiler accepts it; eager mode says: {refusal}") from None
    try:
        return evaluate(compiled, *arrays)
    except Exception as error:
        # Every error of the compiler comes wrapped in one that starts with the same line.
        cause = getattr(error, "inner_exception", error)
        raise BrokenContract("only eager mode accepts it") from cause
