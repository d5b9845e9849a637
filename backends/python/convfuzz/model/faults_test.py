"""`convfuzz check` names the wrong layer of a model, and shrinks it."""

import json
import math

import numpy as np
import pytest

FAULTY = "--backend=planted:mode=plain,faults="


def twenty_layers(net, odd):
    model = net((1, 4, 16, 16)).plain(range(1, 13))
    odd(model)
    return model.plain(range(14, 21))


def test_a_fault_that_needs_a_fused_neighbour(net, check, convfuzz):
    def odd(model):
        model.conv("odd", strides=[2, 2])
        model.add("Clip", model.constant(-0.25), model.constant(0.5))

    run = check(twenty_layers(net, odd), FAULTY + "activation_dropped")
    assert (run.code, run.failing()) == (1, {"odd"}), run.output
    (finding,) = run.results["findings"]
    assert {"then=clamp", "strided"} <= set(finding["trigger"])
    assert math.prod(finding["case"]["inputs"][0]) <= 4
    assert "from_model" not in finding["case"].get("tensors", {})
    folder = convfuzz.out / "findings" / finding["id"]
    assert "holds none of the model's weights" in (folder / "report.md").read_text()
    assert not any("tensors" in c for c in (finding["original"], *map(run.case, run.verdicts())))
    assert [file.name for file in convfuzz.out.rglob("*.safetensors")] == ["layer-13.safetensors"]
    layer = convfuzz.out / "layers/layer-13.safetensors"
    assert convfuzz.call("repro", layer, FAULTY + "activation_dropped").returncode == 1
    assert convfuzz.call("repro", layer, "--backend=planted").returncode == 0


def test_a_fault_that_needs_real_value_ranges(net, check, convfuzz, tmp_path):
    def odd(model):
        outlier = np.zeros((1, 4, 16, 16))
        outlier[0, 2, 9, 6] = 700
        model.add("Max", model.constant(outlier))
        model.conv("odd", gain=0.01)

    model, backend = twenty_layers(net, odd), FAULTY + "large_inputs_clipped"
    run = check(model, backend)
    assert (run.code, run.failing()) == (1, {"odd"}), run.output
    (finding,) = run.results["findings"]
    (values,) = finding["case"]["tensors"]["inputs"]
    assert len(values) == 1
    assert 128 < values[0] != 700
    assert "from_model" not in finding["case"]["tensors"]
    assert "holds none of the model's weights" in run.output
    assert (
        convfuzz.call("repro", convfuzz.out / "findings" / finding["id"], backend).returncode == 1
    )
    assert convfuzz.call("accept", convfuzz.out, "--known", tmp_path / "known.toml").returncode == 0
    assert check(model, backend, "--known", tmp_path / "known.toml").code == 0


def test_exact_data_shows_a_tap_that_real_values_hide(net, check, tmp_path):
    model = net()
    model.conv("dark")
    np.save(tmp_path / "x.npy", np.zeros((1, 4, 12, 12), np.float32))
    run = check(model, FAULTY + "dropped_tap,tap=4", f"--input=x={tmp_path}/x.npy")
    assert [row["verdict"] for row in run.results["rows"]] == ["pass", "wrong_values"]
    assert (run.code, "dark: wrong_values on exact data" in run.output) == (1, True)


def same_large_stride(model):
    model.conv("odd", kernel=1, strides=[4, 4], auto_pad="SAME_UPPER")


def same_dilated(model):
    model.conv("odd", dilations=[2, 2], auto_pad="SAME_UPPER")


def pad_fused_into_strided_transpose(model):
    model.add("Pad", model.constant([0, 0, 1, 0, 0, 0, 0, 0], np.int64))
    model.conv("odd", kernel=2, op="ConvTranspose", strides=[2, 2], group=2)


@pytest.mark.parametrize(
    ("backend", "odd"),
    [
        ("onnxruntime:optimization=all", same_large_stride),
        ("onnxruntime:optimization=all", same_dilated),
        ("openvino:device=CPU", pad_fused_into_strided_transpose),
    ],
)
def test_a_catalogued_bug_is_traced_to_its_layer(net, check, convfuzz, backend, odd):
    known = convfuzz.save("public/x").parents[1] / "known-issues.toml"
    run = check(twenty_layers(net, odd), "--backend", backend, "--known", known)
    assert (run.code, run.failing()) == (0, {"odd"}), run.output
    assert "checked 20 of 20" in run.output
    assert [f["id"] for f in run.results["findings"]] == [f"{backend.split(':')[0]}-{odd.__name__}"]


WORKER = """
from convfuzz.backend import ModelRun
from convfuzz.frameworks.onnxruntime import OnnxRuntime
from convfuzz.serve import serve


class Skewed(OnnxRuntime):
    def run_model(self, model, variant):
        return ModelRun([output * FACTOR for output in super().run_model(model, variant).outputs])


serve(Skewed())
"""


@pytest.mark.parametrize(
    ("factor", "verdict", "code"), [(1.05, "differs", 3), (1.00001, "agrees", 0)]
)
def test_a_difference_that_no_layer_explains(net, check, convfuzz, factor, verdict, code):
    (worker := convfuzz.folder / "skewed.py").write_text(WORKER.replace("FACTOR", str(factor)))
    config = convfuzz.folder / "convfuzz.toml"
    config.write_text(f"[workers]\nskewed = {json.dumps(f'{convfuzz.python} {worker}')}\n")
    run = check(net().plain([1, 2]), "--config", config, "--backend=skewed:optimization=all")
    assert (run.code, run.whole()) == (code, {"skewed": verdict}), run.output
    assert ("The cause lies outside the convolutions" in run.output) == (code == 3)


def test_an_old_opset_is_compared_too(net, check):
    (proto := net().plain([1]).model()).opset_import[0].version = 8
    assert check(proto).whole() == {"onnxruntime": "agrees"}


def test_a_model_that_fails_elsewhere_exits_3(net, check):
    model = net().plain([1])
    model.add("Mystery", domain="own")
    run = check(model)
    assert (run.code, run.whole()) == (3, {"onnxruntime": "fails"}), run.output
    assert run.verdicts() == {"layer1": {"pass"}}
    assert "Mystery" in run.output


def test_a_random_model_is_not_compared(net, check):
    model = net().plain([1])
    model.add("RandomNormalLike")
    (proto := model.model()).opset_import[0].version = 13
    run = check(proto)
    assert (run.code, run.whole()) == (0, {"onnxruntime": "not_compared"}), run.output
