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
from convfuzz.frameworks.onnx_model import CONV_NODE
from convfuzz.frameworks.onnx_script import FORMS, form_numerics, onnx_script
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator, summarize

_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_SUFFIX = "ExecutionProvider"
# It calls a remote service, and has no kernels.
_NOT_FOR_COMPUTE = "AzureExecutionProvider"
_OUTPUT_PADDING = re.compile(
    r"output_padding \((?P<padding>\d+)\) may be too large for stride \((?P<stride>\d+)\)"
)

_NARROW = Numerics(
    narrow_int8=True,
    source="onnxruntime.ai/docs/performance/model-optimizations/quantization.html: "
    "VPMADDUBSW saturates on CPUs without VNNI",
)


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
                numerics=form_numerics(form, _NARROW),
                avoid=limits.avoid(found),
            )
            for provider in providers
            for form, found in FORMS.items()
            for level in _LEVELS
        ]
        return Description("onnxruntime", onnxruntime.__version__, variants, settings=["threads"])

    def script(self, problem: Problem, variant: Options) -> Script:
        return onnx_script(
            problem,
            variant["form"],
            "onnxruntime",
            level=_LEVELS[variant["optimization"]],
            threads=int(variant.get("threads", 1)),
            provider=repr(variant["provider"] + _SUFFIX),
        )

    def classify(self, error: Exception, stage: str) -> Status:
        # ONNX asks for an output padding below the "stride/dilation". ONNX Runtime takes that to
        # mean the stride, and says so: github.com/microsoft/onnxruntime/pull/29446.
        sizes = _OUTPUT_PADDING.search(str(error))
        if sizes and int(sizes["padding"]) >= int(sizes["stride"]):
            return "declined"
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
            family = name = ":".join(convs[0])
            # The last level fuses an Add into its Conv if it knows that their shapes are equal, and
            # does so after nodes are assigned. That changes the order of the sum.
            facts = limits.traits(problem)
            unfused = facts["then=residual_add"] and facts["shape_changes"]
            if unfused and variant["optimization"] == "all":
                name += " (symbolic shapes)"
            operator.path = Path(name, family)
            operator.delegated = convs[0][0] == provider
        return operator
