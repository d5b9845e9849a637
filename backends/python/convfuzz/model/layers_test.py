"""What `convfuzz check` cuts out of a model, and what it says of a right one."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper
from onnxruntime import quantization

from convfuzz.frameworks.saturation import this_host

RUNTIMES = [f"--backend={n}" for n in ("onnxruntime:optimization=all", "openvino", "opencv")]
PLANTED = "--backend=planted:mode=plain"


def residual_net(net):
    model = net()
    model.add("Pad", model.constant([0, 0, 1, 2, 0, 0, 1, 0], np.int64), mode="reflect")
    model.conv("stem", channels=8, pads=[0] * 4)
    statistics = [model.constant(model.random.uniform(0.01, 2, 8)) for _ in range(4)]
    model.add("BatchNormalization", *statistics, epsilon=0.01)
    skip = model.add("Relu")
    model.conv("depthwise", group=8)
    model.add("Clip", model.constant(0), model.constant(6))
    model.conv("project", kernel=1)
    model.add("Add", skip)
    gated = model.conv("gated", strides=[2, 2])
    model.add("Sigmoid")
    model.add("Mul", gated)
    model.conv("up", op="ConvTranspose", channels=2, strides=[2, 2], output_shape=[12, 12])
    model.add("Add", model.constant([[[1]], [[2]]]))
    return model


def test_each_layer_has_the_neighbours_that_fuse(net, check):
    run = check(residual_net(net), *RUNTIMES)
    assert run.code == 0, run.output
    assert [(layer, run.case(layer)["then"]) for layer in run.verdicts()] == [
        ("stem", ["batch_norm", "relu"]),
        ("depthwise", ["relu6"]),
        ("project", ["residual_add"]),
        ("gated", ["second_consumer", "sigmoid"]),
        ("up", ["channel_add"]),
    ]
    assert run.case("stem")["before"][0]["padding"] == [[1, 1], [2, 0]]
    assert run.case("up")["padding"] == [[1, 0], [1, 0]]
    assert all(verdicts == {"pass"} for verdicts in run.verdicts().values())
    assert run.whole() == dict.fromkeys(("onnxruntime", "openvino", "opencv"), "agrees")
    assert run.output.count("checked 5 of 5 convolutions") == 3


def test_a_cut_layer_computes_what_the_model_does(net, convfuzz, tmp_path):
    import onnxruntime

    from convfuzz.model.onnx_model import OnnxModel

    model, x = residual_net(net), np.random.default_rng(0).normal(size=(1, 4, 12, 12))
    proto = model.model()
    onnx.save(proto, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.asfortranarray(x))  # And in float64, as numpy leaves it.
    OnnxModel(tmp_path / "model.onnx", [str(tmp_path / "x.npy")], []).cut(tmp_path, None)
    results = ["Relu3_out", "Clip5_out", "Add7_out", "Sigmoid9_out"]
    proto.graph.output.extend(model.info(name) for name in results)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    due = session.run([*results, model.last], {"x": x.astype(np.float32)})
    for number, array in enumerate(due, 1):
        printed = convfuzz.call("reference", tmp_path / f"layer-{number}.safetensors").stdout
        values = json.loads(printed)["outputs"][0]["values"]
        np.testing.assert_allclose(values, array.ravel(), rtol=1e-4, atol=1e-4)


class Pictures(quantization.CalibrationDataReader):
    def __init__(self, shape):
        self.left = iter([{"x": np.random.default_rng(2).normal(size=shape).astype(np.float32)}])

    def get_next(self):
        return next(self.left, None)


def quantized(net, folder, form):
    model = net((1, 16, 12, 12))
    for name in ("first", "second"):
        model.conv(name)
        model.add("Relu")
    onnx.save(model.model(), folder / "float.onnx")
    files = folder / "float.onnx", folder / f"{form}.onnx"
    if form == "integer":
        quantization.quantize_dynamic(*files, weight_type=quantization.QuantType.QUInt8)
        return files[1]

    quantization.quantize_static(
        *files,
        Pictures((1, 16, 12, 12)),
        quant_format=quantization.QuantFormat["QDQ" if form == "qdq" else "QOperator"],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=form == "reduced",
    )
    return files[1]


@pytest.mark.parametrize("form", ["qdq", "operator", "reduced", "integer"])
def test_a_quantized_model_runs_on_its_integer_kernel(net, check, tmp_path, form):
    run = check(quantized(net, tmp_path, form))
    assert run.code == 0, run.output
    kernel = "CPU:ConvInteger" if form == "integer" else "CPU:QLinearConv"
    assert {row["implementation"] for row in run.results["rows"]} == {kernel}
    assert run.results["model"]["whole"][0]["implementations"] == [kernel] * 2
    flags = this_host().flags
    saturates = form in ("qdq", "operator") and "avx2" in flags and "vnni" not in " ".join(flags)
    assert run.whole() == {"onnxruntime": "explained" if saturates else "agrees"}


def test_a_layer_is_checked_on_the_kernel_that_it_takes_in_its_model(net, check, tmp_path):
    model = net((1, 8, 6, 6))
    skip = model.conv("first")
    model.conv("shares")
    model.add("Add", skip)
    model.conv("transposed_after")
    turned = model.add("Transpose", perm=[0, 1, 3, 2])
    mean = model.add("ReduceMean", axes=[-1])
    model.add("Sub", mean, first=turned)
    model.add("Transpose", perm=[0, 1, 3, 2])
    # In opset 23, ONNX Runtime 1.32 fails to load what it makes of this.
    (proto := model.model()).opset_import[0].version = 17
    onnx.save(proto, tmp_path / "float.onnx")
    files = tmp_path / "float.onnx", tmp_path / "signed.onnx"
    quantization.quantize_static(*files, Pictures((1, 8, 6, 6)), op_types_to_quantize=["Conv"])
    run = check(files[1])
    assert run.code == 0, run.output
    # Around a shared value, even behind a Transpose, ONNX Runtime leaves a signed layer in floats.
    assert run.results["model"]["whole"][0]["implementations"] == ["CPU:Conv"] * 3
    rows = [row for row in run.results["rows"] if row["implementation"] == "CPU:Conv"]
    assert {row["layer"] for row in rows} == {"first", "shares", "transposed_after"}
    assert "other kernels" not in run.output


def test_saturation_is_allowed_with_its_size_and_its_mend(net, check, tmp_path):
    run = check(quantized(net, tmp_path, "qdq"), "--backend=planted:mode=int16_pairs")
    assert run.code == 0, run.output
    row = run.results["rows"][0]
    assert (row["layer"], row["verdict"]) == ("first", "allowed")
    share, steps = 100 * row["error"]["outside"] / (16 * 12 * 12), row["error"]["largest"]
    assert f"first: allowed: {share:.3g}% of outputs are off, by up to {steps} steps" in run.output
    assert "reduce_range=True" in run.output
    run = check(quantized(net, tmp_path, "reduced"), "--backend=planted:mode=int16_pairs")
    assert all(verdicts == {"pass"} for verdicts in run.verdicts().values())


def test_subgraphs_functions_dynamic_axes_and_external_data(net, check, tmp_path):
    model = net(("batch", 48, "height", "width"))

    def body(name, inputs=(), outputs=(), first=None):
        outer, nodes = model.last, len(model.nodes)
        model.conv(name, first=first)
        outputs = [*outputs, model.info(model.last)]
        graph = helper.make_graph(model.nodes[nodes:], name, inputs, outputs)
        model.last = outer
        del model.nodes[nodes:]
        return graph

    model.conv("outer")
    branches = {"then_branch": body("taken"), "else_branch": body("not_taken")}
    start = model.add("If", first=model.constant(True, bool), **branches)
    going = model.info("going", [], bool)
    formal = [model.info("turn", [], np.int64), going, model.info("carried")]
    looped = body("looped", formal, [going], first="carried")
    model.add("Loop", "", start, first=model.constant(2, np.int64), body=looped)
    model.add("Block", model.constant(np.ones((2, 48, 1, 1))), domain="own")
    inner = helper.make_node("Conv", ["a", "w"], ["b"], "called")
    block = helper.make_function("own", "Block", "aw", "b", [inner], [helper.make_opsetid("", 23)])
    path = tmp_path / "a model.onnx"
    onnx.save(model.model(functions=[block]), path, save_as_external_data=True, size_threshold=0)
    run = check(path, "--dim=height=5", "--dim=width=7")
    assert run.code == 0, run.output
    layers = run.results["model"]["layers"]
    assert {layer["name"][:6] for layer in layers} == {
        "outer",
        "taken",
        "not_ta",
        "looped",
        "called",
    }
    assert not any(layer.get("seeded") for layer in layers)
    assert all(case["case"]["inputs"] == [[1, 48, 5, 7]] for case in run.results["cases"])
    assert run.whole() == {"onnxruntime": "agrees"}


def test_a_convolution_that_no_case_holds_is_listed_and_exits_3(net, check):
    model = net().plain([1])
    offsets = model.constant(np.zeros((1, 2, 12, 12)))
    model.add("DeformConv", model.constant(np.ones((4, 4, 1, 1))), offsets, name="<b>odd</b>")
    run = check(model, PLANTED)
    assert run.code == 3
    assert "checked 1 of 2 convolutions" in run.output
    assert "<b>odd</b>: not checked: a case cannot hold a DeformConv" in run.output
    assert "The whole model was not run" in run.output


def test_without_a_capture_layers_of_known_shape_get_seeded_data(net, check):
    model = net().plain([1])
    unknown = model.add("Mystery", domain="own")
    model.plain([2])
    model.add("Mystery", domain="own")
    model.plain([3])
    proto = model.model()
    proto.graph.value_info.append(model.info(unknown, [1, 4, 12, 12]))
    run = check(proto, PLANTED)
    assert run.code == 3
    assert "could not be captured" in run.output
    assert [
        (one.get("seeded"), one.get("unchecked")) for one in run.results["model"]["layers"]
    ] == [
        (None, None),
        (True, None),
        (None, "the shape of its input is not known"),
    ]
    assert run.verdicts() == {"layer1": {"pass"}, "layer2": {"pass"}}


def test_a_model_of_the_newest_opset_is_captured(net, check):
    (proto := net().plain([1, 2]).model()).opset_import[0].version = onnx.defs.onnx_opset_version()
    run = check(proto, PLANTED)
    assert (run.code, "could not be captured" in run.output) == (0, False), run.output


def test_a_layer_runs_without_a_neighbour_that_the_backend_lacks(net, check):
    model = net()
    model.conv("gated")
    model.add("Sigmoid")
    run = check(model, "--backend=xnnpack:api=operator,threads=1")
    assert run.code == 0, run.output
    assert run.results["rows"][0]["reason"].startswith("without its sigmoid: ")


@pytest.mark.heavy
@pytest.mark.parametrize("backend", ["tvm:pipeline=fused", "mnn:api=converter,winograd=off"])
def test_other_backends_run_the_whole_model(net, check, convfuzz, backend):
    convfuzz.use(backend.partition(":")[0])
    run = check(net().plain([1, 2]), "--backend", backend)
    assert (run.code, list(run.whole().values())) == (0, ["agrees"]), run.output
