"""A Conv without the optional kernel_shape does not load."""

import cv2
import numpy as np

from onnx_text import model

GRAPH = "(float[1, 1, 3, 3] x) => (float[1, 1, 1, 1] y) { y = Conv(x, w) }"
content = model(GRAPH, w=np.ones((1, 1, 3, 3), np.float32))
net = cv2.dnn.readNetFromONNX(np.frombuffer(content, np.uint8))
net.setInput(np.ones((1, 1, 3, 3), np.float32))
assert net.forward().item() == 9
