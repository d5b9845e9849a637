"""MNN on the CPU, through its expression API and through its ONNX converter."""

from __future__ import annotations

import math
import re

import MNN

from convfuzz import limits
from convfuzz.backend import (
    Description,
    ModelRun,
    Numerics,
    Operator,
    Options,
    Path,
    Progress,
    Refusal,
    Variant,
    WholeModel,
)
from convfuzz.expression import quoted
from convfuzz.frameworks.mnn_graph import MnnGraph
from convfuzz.frameworks.onnx_model import Qdq
from convfuzz.frameworks.onnx_script import FEATURES, FORMS, MODEL, onnx_script, refusing
from convfuzz.frameworks.programs import mnn as program
from convfuzz.frameworks.saturation import has_single_channels
from convfuzz.limits import Limit
from convfuzz.problem import Geometry, Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator

_COMMON = [
    limits.only_dtypes("this backend takes f32", "f32"),
    *FORMS["operator"],
    Limit("Padding has no circular mode", "pad_mode=circular"),
]
_LIMITS = {
    "expr": [
        *_COMMON,
        Limit("the expressions are 2-D", "!rank=2"),
        Limit("both ends have one padding", "pad_asymmetric !padding_automatic"),
        Limit("SAME puts the odd element last", "padding=same_lower"),
        Limit("there is no such argument", "output_padded", "pad_mode=replicate"),
        Limit("there is no such expression", "then=batch_norm", "then=hardswish"),
    ],
    "converter": [*_COMMON, Limit("a 3-D weight is a constant", "rank=3 runtime_weights")],
}
_VARIANTS = [("expr", ""), ("converter", ",winograd=on"), ("converter", ",winograd=off")]
_CONV = re.compile("Convolution|Deconvolution|ConvTranspose")
# For each tile size, the most that one axis's transforms magnify, on the points 0, ±1, ±2 and ±3.
_GROWTH = {4: 8.0, 6: 57.7, 8: 747.5}


def _winograd_growth(conv: Geometry, largest_unit: float) -> float:
    """By the conditions of `canUseWinograd` and `bestWinogradUnit`."""
    kernel, plane = conv.axes[-1].kernel, conv.axes[-2:]
    if [(a.kernel, a.stride, a.dilation) for a in plane] != [(kernel, 1, 1)] * 2 or kernel == 1:
        return 0
    growths = [_GROWTH[tile] ** 2 for tile in _GROWTH if 2 <= tile + 1 - kernel <= largest_unit]
    # The converter makes a 3-D convolution a sum of 2-D ones.
    return max(growths, default=0) * math.prod(conv.each("kernel")[:-2])


def _numerics(problem: Problem) -> Numerics:
    outputs = max(math.prod(conv.each("output")[-2:]) for conv in problem.geometries)
    growths = [_winograd_growth(conv, math.inf) for conv in problem.convs[1:]]
    is_depthwise = problem.conv.groups > 1 and has_single_channels(problem.conv)
    if not (problem.transposed or is_depthwise or "runtime_weights" in problem.traits):
        growths.append(_winograd_growth(problem.conv, max(2, math.isqrt(outputs))))
    return Numerics(
        winograd_growth=max(growths, default=0),
        source="compute/ConvolutionPackWinograd.cpp; math/WingoradGenerater.cpp",
    )


class Mnn(ScriptBackend):
    def describe(self, options: Options) -> Description:
        variants = [
            Variant(f"api={api}{more}", process=api, avoid=limits.avoid(_LIMITS[api]))
            for api, more in _VARIANTS
        ]
        return Description(
            "mnn", MNN.version(), variants, ["threads"], features=FEATURES, loads_onnx=True
        )

    def script(self, problem: Problem, variant: Options) -> Script:
        limits.enforce(_LIMITS[variant["api"]], problem)
        threads = int(variant.get("threads", 1))
        if variant["api"] == "expr":
            return MnnGraph(problem, threads).script()
        winograd = variant["winograd"] == "on"
        return onnx_script(
            problem,
            "operator",
            Qdq(),
            program.infer,
            lower=lambda: quoted(program.convert)(MODEL),
            load=lambda folder: quoted(program.load_module)(
                folder, winograd=winograd, threads=threads
            ),
        )

    def summarize(self, error: Exception) -> str:
        # Each model has a folder of its own, which would make each failure a new finding.
        return re.sub(r"/\S*/(?=model\.mnn)", "", super().summarize(error))

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        api = variant["api"]
        operator = ScriptOperator(self, self.script(problem, variant), Path(api, api), progress)
        family = f"{api}:{_expression_op(problem)}"
        if api == "converter":
            file = f"{operator.advance('lower').name}/model.mnn"
            ops = (variable.op_type for variable in MNN.expr.load_as_list(file))
            family = f"{api}:{next(filter(_CONV.match, ops), 'other')}"
        # A convolution keeps the algorithm that suited its first input.
        name = f"{family} (changing shapes)" if "shape_changes" in problem.traits else family
        operator.path = Path(name, family)
        operator.numerics = _numerics(problem) if variant.get("winograd") == "on" else None
        operator.advance("load")
        return operator

    def run_model(self, model: WholeModel, variant: Options) -> ModelRun:
        if variant["api"] != "converter" or any(x.dtype != "float32" for x in model.feeds.values()):
            raise Refusal("inexpressible", "it takes api=converter, and inputs of f32")
        with refusing(self):
            folder, threads = program.convert(model.content), int(variant.get("threads", 1))
            module = program.load_module(folder, variant["winograd"] == "on", threads)
            return ModelRun(program.infer(module, model.feeds, model.outputs))


def _expression_op(problem: Problem) -> str:
    """As `_Conv` and `_Deconv` choose it, in express/NeuralNetWorkOp.cpp."""
    op = "Deconvolution" if problem.transposed else "Convolution"
    return op + "Depthwise" * has_single_channels(problem.conv)
