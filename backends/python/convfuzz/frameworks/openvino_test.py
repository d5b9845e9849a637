from __future__ import annotations

import json

from convfuzz.conftest import Convfuzz

BASE = {"inputs": [[1, 4, 7, 6]], "out_channels": 8, "kernel": [3, 2], "bias": True}
CHANGING = [[1, 4, 7, 6], [2, 4, 5, 9]]
KINDS = [
    {},
    {"kernel": 1, "then": ["second_consumer", "relu"]},
    {"groups": 4, "op": "conv_transpose", "stride": 2},
    {"inputs": CHANGING, "then": ["residual_add"]},
    {"dtype": "quint8", "quantization": {"per_channel": False}},
    {"dtype": "quint8", "quantization": {"per_channel": False}, "inputs": CHANGING},
    # This is wrong in a model that has no 8-bit tensor, and right in one that has.
    {"dtype": "qint16", "inputs": CHANGING, "then": ["second_consumer", "batch_norm"]},
    # OpenVINO cannot load this as a QLinearConv, which spoils the model that it shares.
    {"dtype": "quint8", "quantization": {"per_channel": True}},
]


def test_a_case_in_a_shared_model_ends_as_it_does_alone(convfuzz: Convfuzz) -> None:
    (folder := convfuzz.folder / "cases").mkdir()
    for index, kind in enumerate(KINDS * 3):
        (folder / f"{index:02}.json").write_text(json.dumps({**BASE, **kind, "seed": index}))

    def outcomes(*command):
        rows = convfuzz.results(*command, "--backend", "openvino", "--jobs", 1)["rows"]
        return sorted(
            (row["name"][-7:], row["variant"], row["verdict"], row.get("implementation"))
            for row in rows
            if row["verdict"] != "unsupported"
        )

    alone = outcomes("repro", *sorted(folder.iterdir()))
    assert len({implementation for *_, implementation in alone}) >= 5
    assert outcomes("conform", "--level=none", "--no-triage", folder) == alone
