"""`convfuzz.check_model`, on PyTorch modules."""

import copy

import pytest
import torch
from torch import nn

from convfuzz import check_model

PLANTED = "planted:mode=plain"


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect")
        self.norm = nn.BatchNorm2d(4)
        self.even = nn.Conv2d(4, 4, 2, padding="same", groups=4)
        self.up = nn.Sequential(nn.ConvTranspose2d(4, 2, 3, 2, output_padding=1), nn.ReLU6())

    def forward(self, x):
        skip = self.norm(self.stem(x)).relu_()
        y = self.even(skip)
        y += skip
        return self.up(nn.functional.leaky_relu(y, 0.5, inplace=True))


def test_a_module_is_checked_on_pytorch_and_left_as_it_was():
    torch.manual_seed(0)
    model = Block()
    before = copy.deepcopy(model.state_dict())
    results = check_model(
        model, torch.randn(2, 3, 6, 6), backend="pytorch:api=functional,onednn=on"
    )
    cases = {case["name"]: case["case"] for case in results["cases"]}
    assert {name: case["then"] for name, case in cases.items()} == {
        "stem": ["batch_norm", "relu"],
        "even": ["residual_add", {"op": "leaky_relu", "slope": 0.5}],
        "up.0": ["relu6"],
    }
    assert (cases["stem"]["before"][0]["mode"], cases["even"]["padding"]) == ("reflect", "same")
    assert {row["verdict"] for row in results["rows"]} == {"pass"}
    assert model.training
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_a_wrong_layer_is_named():
    with pytest.raises(AssertionError, match="even: wrong_values") as raised:
        check_model(
            Block(), {"x": torch.randn(1, 3, 6, 6)}, backend=f"{PLANTED},faults=bias_dropped"
        )
    assert "stem:" not in str(raised.value)


def test_a_layer_that_the_inputs_do_not_reach_is_not_green():
    model = Block()
    model.spare = nn.Conv1d(1, 1, 1)
    with pytest.raises(RuntimeError, match="spare: not checked: these inputs do not reach it"):
        check_model(model, (torch.randn(1, 3, 6, 6),), backend=PLANTED)


def test_other_types():
    half = check_model(nn.Conv1d(2, 3, 2).bfloat16(), torch.randn(2, 5).bfloat16(), backend=PLANTED)
    assert half["cases"][0]["case"]["dtype"] == "bf16"
    x = torch.quantize_per_tensor(torch.randn(1, 2, 4, 4), 0.05, 60, torch.quint8)
    coded = check_model(torch.ao.nn.intrinsic.quantized.ConvReLU2d(2, 3, 2), x, backend=PLANTED)
    case = coded["cases"][0]["case"]
    assert (case["dtype"], case["then"]) == ("quint8", ["relu"])
    assert case["quantization"]["input_zero_point"] == 60
