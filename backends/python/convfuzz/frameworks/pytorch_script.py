"""Writes the script that runs a problem in PyTorch's eager mode."""

from __future__ import annotations

from convfuzz.assemble import Entry, assemble
from convfuzz.backend import Options
from convfuzz.expression import Function, quoted, variable
from convfuzz.frameworks.programs import pytorch as program
from convfuzz.frameworks.torch_model import FloatFunctional, FloatModule, torch
from convfuzz.frameworks.torch_quantized_model import (
    QuantizedFunctional,
    QuantizedModule,
    QuantizedPrepacked,
    Stubbed,
    quantization,
)
from convfuzz.problem import Problem
from convfuzz.script import Script

FLOAT_FORMS = {"functional": FloatFunctional, "module": FloatModule}
QUANTIZED_FORMS = {
    "functional": QuantizedFunctional,
    "prepacked": QuantizedPrepacked,
    "direct": QuantizedModule,
    "converted": Stubbed,
}


def write_script(problem: Problem, variant: Options) -> Script:
    engine, arguments = variant.get("engine"), variable("arguments")
    setup = Function()
    setup.do(torch.set_num_threads(int(variant.get("threads", 1))))
    if engine:
        setup.assign(torch.backends.quantized.engine, engine)
    else:
        setup.assign(torch.backends.mkldnn.enabled, variant["onednn"] == "on")
    model = (QUANTIZED_FORMS if engine else FLOAT_FORMS)[variant["api"]](problem, setup)
    if isinstance(model, Stubbed):
        stage, infer = "quantize", program.infer
        observer = f"default_{'per_channel_' * problem.per_channel}weight_observer"
        converted = quoted(program.convert)(
            quantization,
            setup.assign("model", model.build()),
            model.calls(),
            fused=model.fused(),
            reduce_range=engine != "qnnpack",
            weight_observer=getattr(quantization, observer),
        )
        setup.returns(converted)
    else:
        stage, infer = "load", program.infer_codes if engine else program.infer
        setup.returns(model.build())
    entries: dict[str, Entry] = {
        stage: setup,
        "forward": model.forward,
        "arguments": model.arguments,
        "run": lambda model, *arrays: quoted(infer)(model, arguments(*arrays)),
        "declines": program.declines,
    }
    dtype = None if engine else problem.dtype
    return assemble(entries, model.inputs, model.tensors, output_dtype=dtype)
