"""What ONNX Runtime is given beyond well-formed, finite cases."""

from __future__ import annotations

from convfuzz.conftest import Convfuzz

BASE = {"inputs": [[1, 4, 7, 6]], "out_channels": 8, "kernel": 3}
BACKEND = "onnxruntime:form=operator,optimization=all"


def test_an_invalid_argument_reaches_the_model(convfuzz: Convfuzz) -> None:
    arguments = [{"groups": 0}, {"stride": 0}, {"dilation": [1, 1, 1]}, {"weight_shape": [4, 4]}]
    cases = [{**BASE, "invalid": invalid} for invalid in arguments]
    assert convfuzz.verdicts(BACKEND, *cases) == [{"rejected"}] * len(cases)


def test_special_values_are_judged(convfuzz: Convfuzz) -> None:
    case = {**BASE, "data": {"special": ["nan", "inf"]}}
    assert convfuzz.verdicts(BACKEND, case) == [{"pass"}]


def test_a_build_without_webgpu_says_how_to_get_it(convfuzz: Convfuzz) -> None:
    backend = ("--backend", "onnxruntime:provider=webgpu", "--python", convfuzz.python)
    done = convfuzz.call("repro", convfuzz.save(BASE), *backend)
    assert "pip install onnxruntime-ep-webgpu" in done.stdout + done.stderr
