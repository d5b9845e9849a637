"""OpenCV's DNN module, through its ONNX reader."""

from __future__ import annotations

import cv2

from convfuzz import limits
from convfuzz.backend import Description, Numerics, Operator, Options, Path, Progress, Variant
from convfuzz.expression import quoted
from convfuzz.frameworks.onnx_model import Qdq
from convfuzz.frameworks.onnx_script import FEATURES, FORMS, MODEL, form_numerics, onnx_script
from convfuzz.frameworks.programs import opencv as program
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator, summarize

# It fuses no such QDQ graph, so they say little about its integer kernels.
_IN_FLOATS = (
    "transposed",
    "runtime_weights",
    "mixed_weights",
    "weight_zero_point",
    "output_dtype=f32",
)


class OpenCv(ScriptBackend):
    def describe(self, options: Options) -> Description:
        variants = [
            Variant(
                f"form={form}",
                numerics=form_numerics(form, Numerics()),
                avoid=limits.avoid(found, *(_IN_FLOATS if form == "qdq" else ())),
            )
            for form, found in FORMS.items()
        ]
        return Description("opencv", cv2.__version__, variants, ["threads"], features=FEATURES)

    def script(self, problem: Problem, variant: Options) -> Script:
        return onnx_script(
            problem,
            variant["form"],
            Qdq(),
            program.infer,
            load=lambda: quoted(program.read_net)(MODEL, threads=int(variant.get("threads", 1))),
            declines=program.declines,
        )

    def summarize(self, error: Exception) -> str:
        return summarize(type(error)(str(error).rpartition("error: ")[2]))

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        layer = "ConvTranspose" if problem.transposed else "Conv"
        script = self.script(problem, variant)
        operator = ScriptOperator(self, script, Path(layer, layer), progress)
        net = operator.advance("load")
        if problem.dtype == "f16":
            operator.delegated = False  # DNN_TARGET_CPU widens an f16 model's tensors to f32.
        elif problem.dtype != "f32":
            types = (net.getLayer(name).type for name in net.getLayerNames())
            operator.delegated = next((t for t in types if "conv" in t.lower()), "").endswith(
                "Int8"
            )
        return operator
