"""OpenCV's DNN module, through its ONNX reader."""

from __future__ import annotations

import cv2

from convfuzz import limits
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
from convfuzz.expression import quoted
from convfuzz.frameworks.onnx_model import Qdq
from convfuzz.frameworks.onnx_script import (
    FEATURES,
    FORMS,
    MODEL,
    form_numerics,
    onnx_script,
    refusing,
)
from convfuzz.frameworks.programs import opencv as program
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator, summarize

# It computes these in f32, so they say little about its kernels for their type.
_IN_FLOATS = ("dtype=f16", "weight_dtype=quint8", "quantized depthwise")
# Likewise, since it leaves such QDQ graphs unfused.
_UNFUSED = (
    "activation",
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
                avoid=limits.avoid(found, *_IN_FLOATS, *(_UNFUSED if form == "qdq" else ())),
            )
            for form, found in FORMS.items()
        ]
        return Description(
            "opencv", cv2.__version__, variants, ["threads"], features=FEATURES, loads_onnx=True
        )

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
        kernel = (
            next(iter(_kernels(net)), "") if problem.from_model or problem.dtype != "f32" else ""
        )
        if problem.dtype == "f16":
            operator.delegated = False  # DNN_TARGET_CPU widens an f16 model's tensors to f32.
        elif problem.dtype != "f32":
            operator.delegated = kernel.endswith("Int8")
        if problem.from_model and kernel:
            operator.path = Path(kernel, layer)
        return operator

    def run_model(self, model: WholeModel, variant: Options) -> ModelRun:
        with refusing(self):
            net = program.read_net(model.content, int(variant.get("threads", 1)))
            kernels = _kernels(net)
            return ModelRun(program.infer(net, model.feeds, model.outputs), kernels)


def _kernels(net: cv2.dnn.Net) -> list[str]:
    types = (net.getLayer(name).type for name in net.getLayerNames())
    return [name for name in types if "conv" in name.lower()]
