"""A bad model or input is refused with its cause, before anything runs."""

import numpy as np
import onnx
import pytest
from onnx import helper

from convfuzz.model.onnx_file import BadModelError
from convfuzz.model.onnx_model import OnnxModel


def test_every_truncation_is_refused(net, check, tmp_path):
    content, path = net().plain([1]).model().SerializeToString(), tmp_path / "cut.onnx"
    # The last bytes only import an opset that it does not use.
    for size in range(len(content) - 9):
        path.write_bytes(content[:size])
        with pytest.raises(BadModelError, match="cut short"):
            OnnxModel(path, [], [])
    run = check(path)
    assert (run.code, run.results) == (2, {})
    assert "cut.onnx: it is not an ONNX model, or is cut short" in run.output


def external(location, length=None):
    def change(model):
        weight = model.graph.initializer[0]
        onnx.external_data_helper.set_external_data(weight, location, length=length)
        weight.ClearField("raw_data")

    return change


def calling(depth, callee):
    def change(model):
        for level in range(depth):
            calls = [
                helper.make_node(callee(level), [a], [b], domain="own") for a, b in ("ab", "bc")
            ]
            function = helper.make_function("own", f"f{level}", "a", "c", calls, model.opset_import)
            model.functions.append(function)
        model.graph.node.append(helper.make_node("f0", ["x"], ["unused"], domain="own"))

    return change


def huge_weights(model):
    model.graph.initializer[0].dims[0] = 2**40


def huge_input(model):
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = 2**40


def huge_constant(model):
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([2**20, 2**20]), "sizes"))
    model.graph.node.append(helper.make_node("ConstantOfShape", ["sizes"], ["huge"]))


def endless_loop(model):
    formal = [helper.make_tensor_value_info(*pair, []) for pair in (("i", 7), ("c", 9), ("v", 1))]
    body = helper.make_graph([], "body", formal, formal[1:])
    model.graph.node.append(helper.make_node("Loop", ["", "", "x"], ["unused"], body=body))


def reading(name):
    def change(model):
        model.graph.node[0].input[0] = name

    return change


def no_convolution(model):
    model.graph.node[0].op_type = "Sum"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (external("../beside"), "not a plain file inside the model's folder"),
        (external("link"), "not a plain file inside the model's folder"),
        (external("missing"), "not a plain file inside the model's folder"),
        (external("short", 576), "short is cut short"),
        (calling(1, lambda level: "f0"), "call each other without end"),
        (calling(40, lambda level: f"f{level + 1}"), "expand to over 1,000,000 nodes"),
        (huge_weights, "but not its data"),
        (huge_input, "over 2.27 elements"),
        (huge_constant, "over 2.34 elements"),
        (endless_loop, "never ends"),
        (reading("LeakyRelu1_out"), "form a cycle"),
        (reading("nothing"), "which nothing in it gives"),
        (no_convolution, "has no convolution"),
    ],
)
def test_a_hostile_model_is_refused(net, tmp_path, change, cause):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "beside").write_bytes(bytes(576))
    (folder / "link").symlink_to(tmp_path / "beside")
    (folder / "short").write_bytes(bytes(100))
    change(model := net().plain([1]).model())
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(BadModelError, match=cause):
        OnnxModel(folder / "model.onnx", [], [])


@pytest.mark.parametrize(
    ("array", "flag", "cause"),
    [
        (
            np.zeros((4, 12, 12)),
            "x={}",
            r"has the shape \[1, 4, 12, 12\], but .* has \(4, 12, 12\)",
        ),
        (np.zeros((1, 4, 12, 12)), "y={}", r"with one of \['x'\]"),
        (np.zeros((1, 4, 12, 12), complex), "{}", "holds float32"),
        (np.array([{}], object), "{}", "no whole .npy file"),
        (np.zeros(1), "x={}.missing", "No such file"),
    ],
)
def test_a_bad_input_is_refused(net, tmp_path, array, flag, cause):
    onnx.save(net().plain([1]).model(), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(BadModelError, match=cause):
        OnnxModel(tmp_path / "model.onnx", [flag.format(tmp_path / "x.npy")], [])
