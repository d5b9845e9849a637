"""A transposed 3-D convolution takes its end padding in depth from the height."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflite_layer import run

shape = [1, 3, 1, 1, 1]
x, weight = np.ones(shape, np.float32), np.ones((3, 1, 1, 1, 1), np.float32)
options = schema.Conv3DOptionsT(schema.Padding.SAME, strideD=1, strideW=1, strideH=1)
y = run("CONV_3D_TRANSPOSE", options, [np.array(shape, np.int32), weight, x], 2, shape)
assert y.ravel().tolist() == [2, 3, 2], f"wrong values {y.ravel()}"
