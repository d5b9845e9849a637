"""A negative padding that crops a whole axis reads beyond the input, in place of zeros."""

import numpy as np
from jax import lax

x, weight = np.ones((1, 15, 6, 17), np.float32), np.ones((1, 1, 17, 17), np.float32)
order = ("NHWC", "HWIO", "NHWC")
y = lax.conv_general_dilated(x, weight, (1, 1), [(-15, 1), (0, 0)], dimension_numbers=order)
assert not y.any(), "wrong values"
