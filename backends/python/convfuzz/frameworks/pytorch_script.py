"""Writes the script that runs a problem in PyTorch, in eager mode or compiled."""

from __future__ import annotations

from typing import Any

from convfuzz.assemble import Entry, assemble
from convfuzz.backend import Options
from convfuzz.expression import Function, imported, quoted, variable
from convfuzz.frameworks import pytorch_devices
from convfuzz.frameworks.programs import pytorch as program
from convfuzz.frameworks.programs import pytorch_compile as compiler
from convfuzz.frameworks.torch_kernel_models import NativeOperator, OneDnnTensors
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
KERNEL_FORMS = {"mkldnn": OneDnnTensors, "native": NativeOperator}
QUANTIZED_FORMS = {
    "functional": QuantizedFunctional,
    "prepacked": QuantizedPrepacked,
    "direct": QuantizedModule,
    "converted": Stubbed,
}
COMPILER_MODES = ("static", "dynamic", "freezing", "autotune")

_MODEL = variable("model")


def write_script(problem: Problem, variant: Options) -> Script:
    engine, is_compiled = variant.get("engine"), variant["api"] == "compile"
    setup = Function()
    setup.do(torch.set_num_threads(int(variant.get("threads", 1))))
    if engine:
        setup.assign(torch.backends.quantized.engine, engine)
    else:
        pytorch_devices.switch_libraries(setup, variant)
    placement = pytorch_devices.placement(variant)
    floats = {**FLOAT_FORMS, **KERNEL_FORMS, "compile": FloatModule}
    form = (QUANTIZED_FORMS if engine else floats)[variant["api"]]
    model = form(problem, setup, placement)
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
        built = model.build().to(placement.device) if placement.device else model.build()
        setup.returns(_compiled(built, variant["mode"], setup) if is_compiled else built)
    entries: dict[str, Entry] = {
        stage: setup,
        "forward": model.forward,
        "arguments": model.arguments,
    }
    inputs, run = model.inputs, Function("model", *model.feeds)
    tensors = variable("arguments")(*map(variable, model.feeds))
    if problem.gradients:
        entries["sources"] = sources = Function("model", "tensors")
        sources.returns([model.sources[name] for name in problem.gradients])
        entries["output_gradient"] = lambda array: model.output_gradient(array)
        inputs = [(*arrays, g.real()) for arrays, g in zip(inputs, problem.output_gradients)]
        run.parameters.append("gradient")
        tensors = run.assign("tensors", tensors)
        wanted = variable("sources")(_MODEL, tensors)
        gradient = variable("output_gradient")(variable("gradient"))
        run.returns(quoted(program.differentiate)(_MODEL, tensors, wanted, gradient))
    else:
        run.returns(quoted(infer)(_MODEL, tensors))
    if is_compiled:
        entries["evaluate"] = run
        compare = quoted(compiler.as_in_eager_mode)
        entries["run"] = lambda models, *arrays: compare(variable("evaluate"), models, *arrays)
    else:
        entries["run"] = run
    entries["declines"] = program.declines
    dtype = None if engine else problem.dtype
    return assemble(entries, inputs, model.tensors, output_dtype=dtype)


def _compiled(model: Any, mode: str, setup: Function) -> Any:
    # Freezing starts as the graph is traced, too early for the options of `torch.compile`.
    config = imported("torch._inductor.config", "inductor")
    setup.assign(config.freezing, mode in ("freezing", "autotune"))
    setup.assign(config.max_autotune, mode == "autotune")
    setup.assign(config.compile_threads, 1)
    return quoted(compiler.with_compiled)(model, dynamic=mode == "dynamic")
