"""Runs one f32 LiteRT operator for the scripts."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter


def run(name: str, options: Any, operands: list[Any], fed: int, output_shape: list[int]) -> Any:
    """The operand at `fed` is the graph's input, and the others are constants."""
    buffers, tensors = [schema.BufferT()], []
    for index, array in enumerate(operands):
        kind = getattr(schema.TensorType, array.dtype.name.upper())
        tensors.append(schema.TensorT(list(array.shape), kind, 0 if index == fed else len(buffers)))
        buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
    result = len(tensors)
    tensors.append(schema.TensorT(output_shape, schema.TensorType.FLOAT32))
    options_kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
    operator = schema.OperatorT(0, list(range(result)), [result], options_kind, options)
    code = getattr(schema.BuiltinOperator, name)
    codes = [schema.OperatorCodeT(min(code, 127), builtinCode=code)]
    graph = schema.SubGraphT(tensors, [fed], [result], [operator])
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(3, codes, [graph], buffers=buffers).Pack(builder), b"TFL3")
    interpreter = Interpreter(model_content=bytes(builder.Output()))
    interpreter.allocate_tensors()
    interpreter.set_tensor(fed, operands[fed])
    interpreter.invoke()
    return interpreter.get_tensor(result)
