"""OpenCV's DNN module, through its ONNX reader."""

from __future__ import annotations

import cv2
import numpy as np

from convfuzz import limits
from convfuzz.backend import Description, Operator, Options, Path, Progress, Status, Variant
from convfuzz.frameworks.onnx_script import FORMS, onnx_script
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator, summarize
from convfuzz.tensor import STORAGE


class OpenCv(ScriptBackend):
    def describe(self, options: Options) -> Description:
        variants = [
            Variant(f"form={form}", avoid=limits.avoid(found)) for form, found in FORMS.items()
        ]
        return Description("opencv", cv2.__version__, variants, settings=["threads"])

    def script(self, problem: Problem, variant: Options) -> Script:
        threads, dtype = int(variant.get("threads", 1)), np.dtype(STORAGE[problem.output.dtype])
        return onnx_script(problem, variant["form"], "opencv", threads=threads, dtype=dtype)

    def classify(self, error: Exception, stage: str) -> Status:
        return "declined" if getattr(error, "code", 0) == cv2.Error.StsNotImplemented else "failed"

    def summarize(self, error: Exception) -> str:
        return summarize(type(error)(str(error).rpartition("error: ")[2]))

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        layer = "ConvTranspose" if problem.transposed else "Conv"
        script = self.script(problem, variant)
        operator = ScriptOperator(self, script, Path(layer, layer), progress)
        operator.advance("load")
        return operator
