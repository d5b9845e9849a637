"""ExecuTorch takes ten seconds to start, so each test gives one command several cases."""

from __future__ import annotations

import os
import subprocess
import sys

import numpy as np
import pytest

from convfuzz.conftest import ROOT, Convfuzz

BASE = {"inputs": [[1, 4, 7, 6]], "out_channels": 8, "kernel": [3, 2], "bias": True}

# Built for release 1.4.1, as docs/backends/executorch-vulkan.md describes.
VULKAN_RUNTIME = os.environ.get("CONVFUZZ_VULKAN_RUNTIME")

OWN_FLOW = """
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack

quantizer = xnnpack.XNNPACKQuantizer().set_global(xnnpack.get_symmetric_quantization_config())
"""


def test_each_flow_runs_and_says_where_the_convolution_went(convfuzz: Convfuzz) -> None:
    expected = [
        (
            {**BASE, "inputs": [[1, 4, 7, 6], [1, 4, 5, 9]], "then": ["relu", "residual_add"]},
            {
                "xnnpack:none:delegated pass",
                "portable:none pass",
                "vulkan:none:no_runtime fallback",
            },
        ),
        (
            "founding/valid_padding",
            {
                "xnnpack:none:delegated pass",
                "portable:none pass",
                "vulkan:none:no_runtime contract",
            },
        ),
        (
            "founding/odd_kernel_same",
            {
                "xnnpack:static:delegated pass",
                "cadence:default:not_delegated fallback",
                "cadence:fused:not_delegated fallback",
            },
        ),
        (
            {**BASE, "dtype": "qint8", "quantization": {"per_channel": False}},
            {
                "xnnpack:static:delegated pass",
                "cadence:default:delegated pass",
                "cadence:fused:delegated pass",
            },
        ),
        (
            {
                **BASE,
                "dtype": "qint8",
                "quantization": {"per_channel": True},
                "then": ["batch_norm"],
            },
            {"xnnpack:static:delegated pass"},
        ),
        (
            {**BASE, "dtype": "qint8_dynamic", "quantization": {"per_channel": True}},
            {"xnnpack:dynamic:delegated pass"},
        ),
        # The quantizer passes over a depthwise convolution, which the delegate then runs in floats.
        (
            {**BASE, "groups": 4, "dtype": "qint8_dynamic", "quantization": {"per_channel": True}},
            {"xnnpack:dynamic:delegated fallback"},
        ),
        (
            {**BASE, "then": ["leaky_relu", "hardswish", "sigmoid"]},
            {
                "xnnpack:none:delegated pass",
                "portable:none pass",
                "vulkan:none:no_runtime fallback",
            },
        ),
        ("founding/int16_activations", {"cadence:int16:delegated pass"}),
    ]
    all_rows = convfuzz.rows("executorch", *(case for case, _ in expected))
    for (case, outcomes), rows in zip(expected, all_rows):
        assert {f"{row['implementation']} {row['verdict']}" for row in rows} == outcomes, case


def test_a_requantization_before_the_relu_breaks_the_fused_contract(convfuzz: Convfuzz) -> None:
    fused = "executorch:target=cadence,quantization=fused"
    arguments = ("--backend", fused, "--backend", f"{fused},planted=no_fusion")
    sound, planted = convfuzz.results("repro", convfuzz.save("founding/fused_relu"), *arguments)[
        "rows"
    ]
    assert (sound["verdict"], planted["verdict"]) == ("pass", "contract")
    script = convfuzz.run_exported(planted)
    assert script.returncode == 1
    assert "must not be requantized before its ReLU" in script.stderr


def test_a_users_own_flow_lowers_convolutions_side_by_side(convfuzz: Convfuzz) -> None:
    (convfuzz.folder / "own.py").write_text(OWN_FLOW)
    backend = "executorch:target=custom,quantizer=own:quantizer,partitioner=own:XnnpackPartitioner"
    plain = "rank=2,forward,dtype=qint8,padding=list,!impossible,!followed,!before=pad,!empty_batch"
    plain += ",!several_inputs,!layout=channels_last,!weight_layout=channels_last"
    search = ("--only", plain, "--cases", 8, "--seed", 1, "--jobs", 1, "--no-triage")
    (results,) = convfuzz.results("fuzz", "--backend", backend, *search)["backends"]
    # The search now and then tries a case that the variant has said it cannot express.
    assert set(results["counts"]) <= {"pass", "unsupported"}
    assert results["counts"]["pass"] >= 5
    assert list(results["implementations"]) == ["custom:delegated"]


def test_a_flow_that_reaches_no_delegates_runtime_checks_only_lowering() -> None:
    from convfuzz.frameworks.executorch import ExecuTorch

    def lowering_only(**options: str) -> list[str]:
        variants = ExecuTorch().describe(options).variants
        return [variant.options for variant in variants if variant.lowering_only]

    vulkan = "target=vulkan,quantization=none"
    xnnpack = "executorch.backends.xnnpack.partition.xnnpack_partitioner:XnnpackPartitioner"
    no_runtime = "executorch.backends.vulkan.partitioner.vulkan_partitioner:VulkanPartitioner"
    assert lowering_only(target="custom", partitioner=xnnpack) == [vulkan]
    assert lowering_only(target="custom", partitioner=no_runtime) == [vulkan, "target=custom"]
    assert lowering_only(target="custom") == [vulkan, "target=custom"]


def test_warming_up_starts_no_thread_that_a_copy_would_lack() -> None:
    code = (
        "import os; from convfuzz.frameworks.executorch import ExecuTorch\n"
        "for target in ('xnnpack', 'vulkan', 'cadence'): ExecuTorch.warm_up({'target': target})\n"
        "print(len(os.listdir('/proc/self/task')))"
    )
    settings = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment = {**os.environ, **settings, "PYTHONPATH": str(ROOT / "backends/python")}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment).split()[-1] == b"1"
    )


def test_a_quantizer_that_cannot_be_imported_is_named(convfuzz: Convfuzz) -> None:
    backend = "executorch:target=custom,quantizer=nowhere:Quantizer"
    done = convfuzz.call("backends", "--backend", backend, "--python", convfuzz.python)
    assert done.returncode == 3
    assert "quantizer=nowhere:Quantizer cannot be imported" in done.stderr


def test_a_library_that_brings_no_delegate_is_named() -> None:
    from convfuzz.frameworks.executorch import ExecuTorch

    def flaw(library: str) -> str:
        return ExecuTorch().describe({"target": "vulkan", "runtime": library}).unavailable

    assert "runtime=nowhere.so cannot be loaded" in flaw("nowhere.so")
    assert "registers no new delegate" in flaw(str(np.random.mtrand.__file__))


@pytest.mark.old_releases
@pytest.mark.skipif(not VULKAN_RUNTIME, reason="CONVFUZZ_VULKAN_RUNTIME names no library")
def test_the_vulkan_delegate_executes_with_its_runtime(convfuzz: Convfuzz) -> None:
    convfuzz.use("executorch-1.4")
    backend = f"executorch:target=vulkan,runtime={VULKAN_RUNTIME}"
    (plain,), (valid,) = convfuzz.rows(backend, BASE, "founding/valid_padding")
    assert (plain["implementation"], plain["verdict"]) == ("vulkan:none:delegated", "pass")
    assert (valid["implementation"], valid["verdict"]) == ("vulkan:none:delegated", "refused")
    script = convfuzz.run_exported(valid)
    assert script.returncode == 1
    assert "make_ivec2" in script.stderr
