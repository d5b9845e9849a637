"""OpenVINO, through its ONNX reader, on each of its devices."""

from __future__ import annotations

import contextlib
import re

import openvino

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
from convfuzz.frameworks.onnx_script import FORMS, form_numerics, onnx_script
from convfuzz.limits import Limit
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator, summarize

_NUMERICS = Numerics(
    narrow_int8=True,
    source="docs.openvino.ai/latest/pot_saturation_issue.html: 8-bit sums saturate without VNNI",
)
_LIMITS = [
    Limit("BatchNormInference has one type", "dtype=f16 then=batch_norm"),
    # By design, in low_precision_transformations/src/qdq_stripping.cpp.
    Limit(
        "it strips 16-bit quantization between two convolutions",
        "dtype=qint16 !mixed_output then=conv",
        "output_dtype=qint16 then=conv",
    ),
]
_DECLINED = "pad_mode=circular"
# The specification of Pad-12 wants a reflected padding below the size on every axis, which rules
# out an empty batch.
_DECLINES = re.compile("not supported|[Uu]nsupported|REFLECT padding mode requires that")
_ISA = re.compile(r"_(sse42|avx512|avx2|avx|amx|uni)")


def _causes(error: Exception) -> list[str]:
    """For each node that failed, the line after those of the files that passed its error on."""
    nodes = str(error).partition("\nSummary:")[0].split("\n-- ")
    return [node.strip().rpartition("\n")[2] for node in nodes]


class OpenVino(ScriptBackend):
    def describe(self, options: Options) -> Description:
        variants = [
            Variant(
                f"form={form},device={device}",
                process=device,
                numerics=form_numerics(form, _NUMERICS),
                avoid=limits.avoid([*found, *_LIMITS], _DECLINED),
            )
            for device in openvino.Core().available_devices
            for form, found in FORMS.items()
        ]
        version = openvino.__version__.partition("-")[0]
        # It compiles a model in some 50 ms, so it is triaged as a slow backend.
        return Description("openvino", version, variants, settings=["threads"], timeout_seconds=30)

    def script(self, problem: Problem, variant: Options) -> Script:
        limits.enforce(_LIMITS, problem)
        config: dict[str, object] = {"INFERENCE_PRECISION_HINT": "f32"}
        if variant["device"] == "CPU":
            config["INFERENCE_NUM_THREADS"] = int(variant.get("threads", 1))
            config["ENABLE_CPU_PINNING"] = False  # Or every worker would take the same core.
        device = repr(variant["device"])
        return onnx_script(problem, variant["form"], "openvino", device=device, config=config)

    def classify(self, error: Exception, stage: str) -> Status:
        # The nodes after one that is declined fail too, so its error need not be the last.
        declined = any(_DECLINES.search(cause) for cause in _causes(error))
        return "declined" if declined and stage == "load" else "failed"

    def summarize(self, error: Exception) -> str:
        return summarize(type(error)(re.sub(r"'[^']*'", "'...'", _causes(error)[-1])))

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        layer = "Deconvolution" if problem.transposed else "Convolution"
        family = f"{variant['device']}:{layer}"
        script = self.script(problem, variant)
        operator = ScriptOperator(self, script, Path(family, family), progress)
        compiled = operator.advance("load").get_compiled_model()
        # It cannot describe every graph that it can run.
        with contextlib.suppress(RuntimeError):
            nodes = (node.get_rt_info() for node in compiled.get_runtime_model().get_ordered_ops())
            convs = [node for node in nodes if node["layerType"].astype(str) == layer]
            family += f":{convs[0]['primitiveType'].astype(str)}" if convs else ""
        # A model with changing shapes goes through other rewrites, and may round elsewhere.
        name = f"{family}:dynamic" if limits.traits(problem)["shape_changes"] else family
        operator.path = Path(name, _ISA.sub("", family))
        return operator
