"""SAME padding gives zeros where the stride leaves input unread."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflite_layer import run

x, weight = np.ones((1, 17, 18, 7), np.float32), np.ones((16, 3, 3, 7), np.float32)
options = schema.Conv2DOptionsT(schema.Padding.SAME, strideW=10, strideH=10)
y = run("CONV_2D", options, [x, weight, np.zeros(16, np.float32)], 0, [1, 2, 2, 16])
assert (y == 3 * 3 * 7).all(), f"wrong values {np.unique(y)}"
