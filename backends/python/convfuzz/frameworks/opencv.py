"""OpenCV's DNN module, through its ONNX reader."""

from __future__ import annotations

import cv2

from convfuzz import limits
from convfuzz.backend import Description, Numerics, Options, Path, Status, Variant
from convfuzz.frameworks.onnx_script import FORMS, form_numerics, onnx_script
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend, summarize


class OpenCv(ScriptBackend):
    def describe(self, options: Options) -> Description:
        variants = [
            Variant(
                f"form={form}", numerics=form_numerics(form, Numerics()), avoid=limits.avoid(found)
            )
            for form, found in FORMS.items()
        ]
        return Description("opencv", cv2.__version__, variants, settings=["threads"])

    def script(self, problem: Problem, variant: Options) -> Script:
        threads = int(variant.get("threads", 1))
        return onnx_script(problem, variant["form"], "opencv", threads=threads)

    def classify(self, error: Exception, stage: str) -> Status:
        return "declined" if getattr(error, "code", 0) == cv2.Error.StsNotImplemented else "failed"

    def summarize(self, error: Exception) -> str:
        return summarize(type(error)(str(error).rpartition("error: ")[2]))

    def path_of(self, problem: Problem, variant: Options) -> Path:
        layer = "ConvTranspose" if problem.transposed else "Conv"
        return Path(layer, layer)
