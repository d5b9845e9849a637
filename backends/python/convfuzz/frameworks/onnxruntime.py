"""ONNX Runtime, on each of its installed execution providers."""

from __future__ import annotations

import re

import onnxruntime

from convfuzz import limits
from convfuzz.backend import (
    Description,
    Numerics,
    Operator,
    Options,
    Path,
    Progress,
    Status,
    Variant,
)
from convfuzz.frameworks.onnx_model import CONV_NODE, OnnxModel
from convfuzz.limits import Limit
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator, fill, summarize

_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_SUFFIX = "ExecutionProvider"
# It calls a remote service, and has no kernels.
_NOT_FOR_COMPUTE = "AzureExecutionProvider"

_NARROW = Numerics(
    narrow_int8=True,
    source="onnxruntime.ai/docs/performance/model-optimizations/quantization.html: "
    "VPMADDUBSW saturates on CPUs without VNNI",
)

_COMMON_LIMITS = [
    Limit("tensors are dense and channels-first", "layout=channels_last", "noncontiguous"),
    Limit("tensors are dense and channels-first", "weight_layout=channels_last"),
    Limit("a node has one output padding", "output_padding_changes"),
]
_LIMITS = {
    "operator": [
        limits.only_dtypes("no operator takes this type", "f32", "f16", "qint8", "quint8"),
        Limit("a float convolution has one type", "!quantized mixed_weights"),
        Limit("a float convolution has one type", "!quantized mixed_output"),
        Limit("there is no quantized ConvTranspose", "quantized transposed"),
        Limit("QLinearConv's bias has the scale of the products", "bias_scale"),
        Limit("QLinearConv gives 8 bits", *(f"output_dtype={t}" for t in ("f32", "f16", "bf16"))),
        Limit("QLinearConv gives 8 bits", "output_dtype=qint16"),
        Limit("ConvInteger stands alone", "output_dtype=int32 bias", "output_dtype=int32 followed"),
        Limit("ConvInteger has no scales", "output_dtype=int32 per_channel"),
        Limit("ConvInteger has no scales", "output_dtype=int32 output_zero_point"),
        *_COMMON_LIMITS,
    ],
    "qdq": [
        limits.only_dtypes("this variant takes codes", "qint8", "quint8", "qint16"),
        Limit(
            "the graph computes in f32", *(f"output_dtype={t}" for t in ("f16", "bf16", "int32"))
        ),
        Limit("a scale belongs to a slice of the weight", "transposed grouped per_channel"),
        *_COMMON_LIMITS,
    ],
}


class OnnxRuntime(ScriptBackend):
    def __init__(self) -> None:
        onnxruntime.set_default_logger_severity(3)  # Errors only.

    def describe(self, options: Options) -> Description:
        providers = onnxruntime.get_available_providers()
        if options.get("provider") != _NOT_FOR_COMPUTE.removesuffix(_SUFFIX):
            providers = [name for name in providers if name != _NOT_FOR_COMPUTE]
        variants = [
            Variant(
                f"form={form},optimization={level},provider={provider.removesuffix(_SUFFIX)}",
                process=provider,
                numerics=_NARROW,
                avoid=limits.avoid(found),
            )
            for provider in providers
            for form, found in _LIMITS.items()
            for level in _LEVELS
        ]
        return Description("onnxruntime", onnxruntime.__version__, variants, settings=["threads"])

    def script(self, problem: Problem, variant: Options) -> Script:
        limits.enforce(_LIMITS[variant["form"]], problem)
        model = OnnxModel(problem, qdq=variant["form"] == "qdq")
        source = fill(
            __package__,
            "onnxruntime",
            level=_LEVELS[variant["optimization"]],
            threads=int(variant.get("threads", 1)),
            provider=repr(variant["provider"] + _SUFFIX),
            names=list(model.feeds),
        )
        files = {"model": ("model.onnx", model.serialize())}
        return Script(source, ["load"], list(zip(*model.feeds.values())), files=files)

    def classify(self, error: Exception, stage: str) -> Status:
        return "declined" if type(error).__name__ == "NotImplemented" else "failed"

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
        if not hasattr(session, "get_provider_graph_assignment_info"):
            return operator  # An older release does not tell where a node went.
        convs = [
            (subgraph.ep_name.removesuffix(_SUFFIX), node.op_type)
            for subgraph in session.get_provider_graph_assignment_info()
            for node in subgraph.get_nodes()
            if node.name == CONV_NODE
        ]
        if convs:
            operator.path = Path(":".join(convs[0]), ":".join(convs[0]))
            operator.delegated = convs[0][0] == provider
        return operator
