"""TVM: a model goes through Relax's ONNX importer and LLVM, and runs on the CPU."""

from __future__ import annotations

import re

import tvm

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
from convfuzz.frameworks.onnx_script import FEATURES, FORMS, MODEL, onnx_script, refusing
from convfuzz.frameworks.programs import tvm as program
from convfuzz.limits import Limit
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator

_COMMON = [
    limits.only_dtypes("the importer has no integer convolution", "f32", "f16"),
    # A sum of two inputs with unrelated symbolic sizes has none.
    Limit("LegalizeOps needs a result's shape", "shape_changes then=residual_add"),
]
_LIMITS = {
    "default": _COMMON,
    "fused": _COMMON,
    "channels_last": [
        *_COMMON,
        Limit("TOPI's transposed kernels are channels-first", "transposed"),
    ],
}
_F16 = Numerics(accumulator="f16", source="topi/nn/conv2d.py sums in the output's type")
_CONV = re.compile(r'R\.nn\.(conv\w+)\(.*?data_layout="(\w+)"')


class Tvm(ScriptBackend):
    def describe(self, options: Options) -> Description:
        variants = [
            Variant(f"pipeline={pipeline}", avoid=limits.avoid([*own, *FORMS["operator"]]))
            for pipeline, own in _LIMITS.items()
        ]
        return Description(
            "tvm", tvm.__version__, variants, timeout_seconds=30, features=FEATURES, loads_onnx=True
        )

    def script(self, problem: Problem, variant: Options) -> Script:
        pipeline = variant["pipeline"]
        limits.enforce(_LIMITS[pipeline], problem)
        channels_last = pipeline == "channels_last"
        return onnx_script(
            problem,
            "operator",
            Qdq(),
            program.infer,
            lower=lambda: quoted(program.import_model)(MODEL, channels_last=channels_last),
            load=lambda module: quoted(program.build)(module, fuse=pipeline != "default"),
            declines=program.declines,
        )

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        script = self.script(problem, variant)
        operator = ScriptOperator(self, script, Path("importer", "importer"), progress)
        ((op, layout), *_) = _CONV.findall(operator.advance("lower").script())
        operator.path = Path(f"{op}:{layout}:{variant['pipeline']}", op)
        operator.delegated = layout.endswith("C") == (variant["pipeline"] == "channels_last")
        operator.numerics = _F16 if problem.dtype == "f16" else None
        operator.advance("load")
        return operator

    def run_model(self, model: WholeModel, variant: Options) -> ModelRun:
        pipeline = variant["pipeline"]
        with refusing(self):
            module = program.import_model(model.content, pipeline == "channels_last")
            machine = program.build(module, fuse=pipeline != "default")
            return ModelRun(program.infer(machine, model.feeds, model.outputs))
