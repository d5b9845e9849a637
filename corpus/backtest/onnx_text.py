"""Builds the scripts' ONNX models from text."""

from typing import Any

import numpy as np
import onnx.parser
from onnx import numpy_helper


def model(graph: str, **constants: Any) -> bytes:
    parsed = onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["": 13]> graph {graph}')
    for name, values in constants.items():
        parsed.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    return bytes(parsed.SerializeToString())
