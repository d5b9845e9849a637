"""ONNX Runtime, on each of its installed execution providers."""

from __future__ import annotations

import platform
import re
from dataclasses import replace

import onnxruntime

from convfuzz import limits
from convfuzz.assemble import Entry
from convfuzz.backend import (
    Description,
    ModelRun,
    Numerics,
    Operator,
    Options,
    Path,
    Progress,
    Variant,
    WholeModel,
)
from convfuzz.expression import quoted, variable
from convfuzz.frameworks import onnxruntime_webgpu as webgpu
from convfuzz.frameworks.onnx_model import CONV_NODE, Qdq
from convfuzz.frameworks.onnx_script import (
    FEATURES,
    FORMS,
    MODEL,
    form_numerics,
    onnx_script,
    refusing,
)
from convfuzz.frameworks.onnxruntime_graph import optimized_convs
from convfuzz.frameworks.programs import onnxruntime as program
from convfuzz.frameworks.programs.onnxruntime_webgpu import open_on_webgpu
from convfuzz.frameworks.saturation import this_host
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator, summarize

_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_FEATURES = (*FEATURES, "special_values", "invalid_argument")
_SUFFIX = "ExecutionProvider"
# It calls a remote service, and has no kernels.
_NOT_FOR_COMPUTE = "AzureExecutionProvider"
# Its x86 kernels want unsigned codes, and it shifts signed ones to those only between a
# QuantizeLinear and a DequantizeLinear.
_QDQ = Qdq(float_inputs=True, pairs_everywhere=True)
_INTEGER_CONVS = ("QLinearConv", "ConvInteger")
# QDQ graphs are fused from this level on. Below it, a variant asks for their float Conv.
_FUSING_LEVELS = ("extended", "all")

_SATURATING = Numerics(
    narrow_int8=True,
    halves_weights=False,
    source="onnxruntime.ai/docs/performance/model-optimizations/quantization.html: "
    "VPMADDUBSW saturates on U8S8 with AVX2 and AVX-512, without VNNI",
)


def _hints(form: str, level: str, provider: str) -> tuple[str, ...]:
    """What the CPU provider computes in f32."""
    if provider != "CPU" + _SUFFIX:
        return ()
    if form != "qdq":
        return ("dtype=f16",) if platform.machine() == "x86_64" else ()  # MLAS has f16 on ARM.
    if level not in _FUSING_LEVELS:
        return ()
    # These QDQ graphs are not fused even so. The lower levels run them.
    return ("transposed", "dtype=qint16", "output_dtype=qint16", "output_dtype=f32")


class OnnxRuntime(ScriptBackend):
    def __init__(self) -> None:
        onnxruntime.set_default_logger_severity(3)  # Errors only.

    def describe(self, options: Options) -> Description:
        providers = [name for name in onnxruntime.get_available_providers() if "WebGpu" not in name]
        if options.get("provider") != _NOT_FOR_COMPUTE.removesuffix(_SUFFIX):
            providers = [name for name in providers if name != _NOT_FOR_COMPUTE]
        variants = [
            Variant(
                f"form={form},optimization={level},provider={provider.removesuffix(_SUFFIX)}",
                process=provider,
                numerics=form_numerics(form, Numerics()),
                avoid=limits.avoid(found, *_hints(form, level, provider)),
            )
            for provider in providers
            for form, found in FORMS.items()
            for level in _LEVELS
        ]
        version = onnxruntime.__version__
        found = Description(
            "onnxruntime",
            version,
            variants,
            ["threads", "input", "output"],
            features=_FEATURES,
            loads_onnx=True,
        )
        return webgpu.added_to(found, options)

    def script(self, problem: Problem, variant: Options) -> Script:
        level, provider = _LEVELS[variant["optimization"]], variant["provider"] + _SUFFIX
        threads = int(variant.get("threads", 1))
        entries: dict[str, Entry] = {
            "options": quoted(program.session_options)(level, threads=threads),
            "load": lambda: quoted(program.open_session)(MODEL, variable("options"), provider),
            "declines": lambda error, stage: quoted(program.is_documented)(error, MODEL),
        }
        if variant["provider"] == webgpu.NAME:
            entries.update(webgpu.entries(problem, variant))
        return onnx_script(
            problem, variant["form"], _QDQ.sharing(variant), program.infer, **entries
        )

    def summarize(self, error: Exception) -> str:
        # What is wrong comes last, after the node, the source file and the function's signature.
        message = re.sub(r"^.*(Status Message: |was false\. )", "", str(error).partition("\n")[0])
        return summarize(type(error)(message))

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        script, provider = self.script(problem, variant), variant["provider"]
        operator = ScriptOperator(self, script, Path(provider, provider), progress)
        operator.names["options"].add_session_config_entry(
            "session.record_ep_graph_assignment_info", "1"
        )
        session = operator.advance("load")
        if provider == webgpu.NAME:
            webgpu.read_placement(operator, problem, variant)
            return operator
        assigned = _assignment(session)
        if assigned:
            operator.path = Path(":".join(assigned), ":".join(assigned))
            operator.delegated = assigned[0] == provider
        on_cpu = (assigned[0] if assigned else provider) == "CPU"
        if on_cpu and (problem.dtype != "f32" or problem.from_model):
            _read_kernels(operator, problem, variant)
        # The last level fuses an Add into its Conv if it knows that their shapes are equal, and
        # does so after nodes are assigned. That changes the order of the sum.
        unfused = {"then=residual_add", "shape_changes"} <= problem.traits
        if assigned and unfused and variant["optimization"] == "all":
            operator.path = replace(operator.path, name=f"{operator.path.name} (symbolic shapes)")
        return operator

    def run_model(self, model: WholeModel, variant: Options) -> ModelRun:
        level, provider = _LEVELS[variant["optimization"]], variant["provider"]
        options = program.session_options(level, int(variant.get("threads", 1)))
        with refusing(self):
            if provider == webgpu.NAME:
                session = open_on_webgpu(model.content, options, variant["layout"])
            else:
                session = program.open_session(model.content, options, provider + _SUFFIX)
            outputs = program.infer(session, model.feeds, model.outputs)
        if provider != "CPU":
            return ModelRun(outputs)
        del session
        convs = optimized_convs(model.content, options.graph_optimization_level)
        return ModelRun(outputs, [conv.kernel for conv in convs])


def _assignment(session: onnxruntime.InferenceSession) -> tuple[str, str] | None:
    """The provider and the operator of the convolution, before most fusions."""
    if not hasattr(session, "get_provider_graph_assignment_info"):
        return None  # An older release does not tell where a node went.
    for subgraph in session.get_provider_graph_assignment_info():
        for node in subgraph.get_nodes():
            if node.name == CONV_NODE:
                return subgraph.ep_name.removesuffix(_SUFFIX), node.op_type
    return None


def _read_kernels(operator: ScriptOperator, problem: Problem, variant: Options) -> None:
    """Says in which type the CPU provider runs the convolutions, and with which arithmetic."""
    level = operator.names["options"].graph_optimization_level
    nodes = optimized_convs(operator.names["model"], level)
    first = nodes[0]
    if problem.dtype == "f16":
        operator.delegated &= first.weight == "float16"
    elif first.op in _INTEGER_CONVS:
        operator.path = Path(f"CPU:{first.op}", f"CPU:{first.op}")
    elif problem.dtype != "f32" and variant["optimization"] in _FUSING_LEVELS:
        operator.delegated = False
    if problem.from_model:
        operator.path = replace(operator.path, name=first.kernel)
    if any(
        (node.input, node.weight) == ("uint8", "int8") and this_host().mlas_saturates(conv, node.op)
        for node, conv in zip(nodes, problem.convs)
    ):
        operator.numerics = form_numerics(variant["form"], _SATURATING)
