from __future__ import annotations

import json

from convfuzz.conftest import ROOT, Convfuzz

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


# A worker that describes itself as slow gets the batches that only a search would give it.
SLOW = """
import dataclasses
from convfuzz.serve import serve
from convfuzz.frameworks.openvino import OpenVino

class Slow(OpenVino):
    def describe(self, options):
        return dataclasses.replace(super().describe(options), timeout_seconds=120)

serve(Slow())
"""


def test_a_case_in_a_shared_model_ends_as_it_does_alone(convfuzz: Convfuzz) -> None:
    (folder := convfuzz.folder / "cases").mkdir()
    for index, kind in enumerate(KINDS * 8):
        (folder / f"{index:02}.json").write_text(json.dumps({**BASE, **kind, "seed": index}))
    (worker := convfuzz.folder / "slow.py").write_text(SLOW)

    def outcomes(*backend):
        flags = ("--level=none", "--no-triage", "--jobs=1", *backend)
        rows = convfuzz.results("conform", folder, *flags)["rows"]
        return [(r["name"], r["variant"], r["verdict"], r.get("implementation")) for r in rows]

    alone = outcomes("--backend", "openvino")
    assert len({implementation for *_, implementation in alone}) >= 5
    command = f"PYTHONPATH={ROOT}/backends/python {convfuzz.python} {worker}"
    assert outcomes("--worker", command) == alone
