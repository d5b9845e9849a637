"""Lowers an exported program with ExecuTorch, and runs it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable

import torch
from executorch.exir import (
    EdgeProgramManager,
    ExecutorchProgramManager,
    to_edge_transform_and_lower,
)
from executorch.exir.backend.partitioner import Partitioner
from executorch.runtime import Runtime

from convfuzz.tensor import Array

Forward = Callable[..., Sequence[torch.Tensor]]


class BrokenContract(Exception):  # noqa: N818 - findings and known issues hold this name.
    """A graph is not what its maker promises, or what its runtime needs."""


def to_edge(
    program: torch.export.ExportedProgram, partitioners: list[Partitioner]
) -> EdgeProgramManager:
    return to_edge_transform_and_lower(program, partitioner=partitioners)


def load(lowered: ExecutorchProgramManager) -> Forward:
    program = Runtime.get().load_program(lowered.buffer)
    method = program.load_method("forward")
    return lambda *tensors, owner=program: method.execute(tensors)  # `program` holds the bytes.


def in_pytorch(edge: EdgeProgramManager) -> torch.nn.Module:
    """This install lacks the delegate's runtime, so PyTorch runs what the delegate was given."""
    return edge.exported_program().module()


def infer(forward: Forward, tensors: Sequence[torch.Tensor]) -> list[Array]:
    return [output.detach().float().numpy() for output in forward(*tensors)]


def declines(error: BaseException, stage: str) -> bool:
    cause = error
    while cause.__cause__:
        cause = cause.__cause__
    # The second is how it turns down an empty tensor.
    return isinstance(error, NotImplementedError) or "in strides is not supported" in str(cause)
