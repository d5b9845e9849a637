"""What the workers that read a framework's scales share."""

from __future__ import annotations

import numpy as np

from convfuzz.backend import Grid
from convfuzz.problem import BATCH_NORM_EPSILON, Step


def unfold(grid: Grid, batch_norm: Step) -> Grid:
    """The grid that a weight was rounded to, given the grid of its product with a batch norm."""
    gamma, _, _, variance = (operand.values.astype(np.float64) for operand in batch_norm.operands)
    scales = np.array(grid.scales) * np.sqrt(variance + BATCH_NORM_EPSILON) / np.abs(gamma)
    # A negative gamma mirrors its channel's codes. Weight observers clip nothing, so the range can
    # cover both sides.
    reach = grid.max - grid.min
    return Grid(scales.tolist(), 0, -reach, reach)
