"""An output padding that only the dilation allows gives wrong values."""

import numpy as np
import onnxruntime

from onnx_text import model

GRAPH = """(float[1, 1, 6, 6] x) => (float[1, 1, 3, 3] y) {
    y = ConvTranspose <pads = [3, 3, 3, 3], dilations = [2, 2], output_padding = [1, 1]> (x, w)
}"""
x = np.arange(36, dtype=np.float32).reshape(6, 6)
session = onnxruntime.InferenceSession(model(GRAPH, w=np.ones((1, 1, 2, 2), np.float32)))
(y,) = session.run(None, {"x": x[None, None]})
expected = sum(x[row : row + 3, column : column + 3] for row in (1, 3) for column in (1, 3))
assert np.array_equal(y[0, 0], expected), f"wrong values {y.ravel()}"
