"""The allowances that `arithmetic=` declares. docs/functions.md gives their derivations."""

from __future__ import annotations

import math

from convfuzz.backend import Numerics
from convfuzz.problem import Geometry, Problem

_WINOGRAD_GROWTH_PER_AXIS = 67.8  # Of F(6, 3), the largest tile in use.
_TF32_BITS = 11
# The oracle allows growth * (channels + 48) * 2^-24 of the largest product, for each channel.
_TRANSFORM_ROUNDINGS = 48


def numerics_of(arithmetic: str | None, problem: Problem | None = None) -> Numerics:
    """With no problem it is the variant's, which only tells the oracle what data to make."""
    growth = 0.0
    if problem is None:
        growth = float(arithmetic in ("winograd", "fft"))
    elif arithmetic == "winograd":
        growth = _WINOGRAD_GROWTH_PER_AXIS**problem.rank
    elif arithmetic == "fft":
        growth = max(map(_fourier_growth, problem.geometries))
    source = "a function may add in another order on each call, as atomics do"
    if arithmetic:
        source += f"; its author declares arithmetic={arithmetic}"
    return Numerics(
        winograd_growth=growth,
        deterministic=False,
        source=source,
        spreads_special=growth > 0,  # A transform mixes every pixel of a tile.
        operand_bits=_TF32_BITS if arithmetic == "tf32" else 0,
    )


def _fourier_growth(conv: Geometry) -> float:
    """Each of three transforms of N points errs by under 7u log2(N) |x|_2 |w|_1."""
    points = math.prod(
        2 * (a.input * a.stride + a.pad_begin + a.pad_end + a.kernel * a.dilation)
        for a in conv.axes
    )
    norms = math.sqrt(math.prod(conv.each("input"))) * math.prod(conv.each("kernel"))
    return 3 * 7 / _TRANSFORM_ROUNDINGS * math.log2(points) * norms
