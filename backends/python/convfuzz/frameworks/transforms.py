"""How much a fast convolution's transforms can magnify one input times one weight."""

from __future__ import annotations

import math
from collections.abc import Sequence

# For F(6x6, 3x3): on each axis, the row sums of |G| and |B| weighted by a row of |A| come to 67.8.
WINOGRAD_GROWTH = 67.8**2
_LARGEST_FOURIER_TILE = 16 * 16


def nnpack_growth(kernel: Sequence[int]) -> float:
    """A frequency sums a whole tile, or every tap, and the inverse transform only averages."""
    fourier = _LARGEST_FOURIER_TILE * math.prod(kernel)
    return WINOGRAD_GROWTH if list(kernel) == [3, 3] else fourier
