"""The variants of ONNX Runtime on its WebGPU provider."""

from __future__ import annotations

import importlib.metadata
import os
from dataclasses import replace

import onnx.parser
import onnxruntime

from convfuzz import limits
from convfuzz.assemble import Entry
from convfuzz.backend import Description, Numerics, Options, Path, Variant
from convfuzz.expression import quoted, variable
from convfuzz.frameworks.onnx_script import FORMS, MODEL
from convfuzz.frameworks.programs import onnxruntime_webgpu as program
from convfuzz.problem import Problem
from convfuzz.script import ScriptOperator

NAME = "webgpu"

_NUMERICS = Numerics(
    rounds_either_way=True, source="WGSL, Floating Point Evaluation: no rounding mode is specified"
)
_F16 = replace(
    _NUMERICS,
    accumulator="f16",
    source=f"{_NUMERICS.source}; webgpu/nn/conv_backprop.cc sums in the output's type",
)
_LIMITS = [
    limits.only_dtypes("the provider has no integer convolution", "f32", "f16"),
    limits.Limit("WGSL may assume that there is no NaN or infinity", "special_values"),
]
_DECLINED = ("rank=3 grouped", "rank=3 transposed")
_PROBE = '<ir_version: 10, opset_import: ["": 21]> probe (float[1] x) => (float[1] y) {y = Abs(x)}'


def added_to(cpu: Description, options: Options) -> Description:
    """The description with these variants too, where they can run."""
    if options.get("provider", NAME) != NAME:
        return cpu
    if reason := _why_unavailable():
        return replace(cpu, unavailable=reason) if "provider" in options else cpu
    plugin, driver = _plugin_version(), os.path.basename(program.choose_driver())
    return replace(
        cpu,
        version=f"{cpu.version} (WebGPU plug-in {plugin})" if plugin else cpu.version,
        variants=[*cpu.variants, *_variants(driver)],
        device=f"the host's CPU, and WebGPU on {driver or 'the default GPU'}",
        timeout_seconds=30,  # Each new worker compiles its shaders, so it is triaged as slow.
    )


def _plugin_version() -> str:
    try:
        return importlib.metadata.version("onnxruntime-ep-webgpu")
    except importlib.metadata.PackageNotFoundError:
        return ""


def _why_unavailable() -> str:
    """Empty if a session opens. The provider is listed even where it finds no adapter."""
    if not _plugin_version() and program.PROVIDER not in onnxruntime.get_available_providers():
        return "this ONNX Runtime has no WebGPU provider; run `pip install onnxruntime-ep-webgpu`"
    model = onnx.parser.parse_model(_PROBE).SerializeToString()
    try:
        session = program.open_on_webgpu(model, onnxruntime.SessionOptions(), "NHWC")
        if program.PROVIDER in session.get_providers():
            return ""
    except Exception as error:
        print(error)
    return "WebGPU finds no adapter; install a GPU's Vulkan driver, or chromium-common"


def _variants(driver: str) -> list[Variant]:
    avoid = limits.avoid([*_LIMITS, *FORMS["operator"]], *_DECLINED)
    if "swiftshader" in driver:
        avoid.append(["dtype=f16"])
    return [
        Variant(
            f"form=operator,optimization={level},provider={NAME},layout={layout}",
            NAME,
            _NUMERICS,
            avoid,
        )
        for layout in ("NHWC", "NCHW")
        for level in ("none", "all")
    ]


def entries(problem: Problem, variant: Options) -> dict[str, Entry]:
    limits.enforce(_LIMITS, problem)
    layout = variant["layout"]
    return {
        "load": lambda: quoted(program.open_on_webgpu)(MODEL, variable("options"), layout),
        "declines": lambda error, stage: quoted(program.declines_on_webgpu)(error, MODEL),
    }


def read_placement(operator: ScriptOperator, problem: Problem, variant: Options) -> None:
    """Says where the loaded session runs its convolutions."""
    (session,) = operator.state
    # A node that is rewritten for channels-last has a new name, or is not listed at all.
    on_cpu = [
        node.op_type
        for subgraph in session.get_provider_graph_assignment_info()
        for node in subgraph.get_nodes()
        if subgraph.ep_name != program.PROVIDER and "Conv" in node.op_type
    ]
    op = "ConvTranspose" if problem.transposed else "Conv"
    operator.delegated = program.PROVIDER in session.get_providers() and not on_cpu
    if operator.delegated:
        operator.path = Path(f"{NAME}:{op}:{variant['layout']}", f"{NAME}:{op}")
        operator.numerics = _F16 if problem.dtype == "f16" else None
    else:
        operator.path = Path(*[f"CPU:{(on_cpu or [op])[0]}"] * 2)
