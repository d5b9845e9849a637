"""The outcome of each upstream report in `corpus/`, on the project that it was filed against."""

from __future__ import annotations

import pytest

from convfuzz.conftest import ROOT, Convfuzz

XNNPACK = "executorch:target=xnnpack"
# Every x86-64 machine has this instruction set.
ONEDNN = "onednn:isa=sse41"

# For each environment and backend, the verdict of each case on every variant that takes it.
OUTCOMES = {
    ("current", XNNPACK): {
        "public/executorch_20517": "pass",
        "public/executorch_21588": "pass",
        "founding/even_kernel_same": "pass",
    },
    ("current", "litert"): {"public/litert_4847": "pass"},
    ("current", "onnxruntime"): {"public/onnxruntime_20582": "refused"},
    ("current", "pytorch"): {
        "public/pytorch_90142": "pass",
        "public/pytorch_124256": "pass",
        "public/pytorch_142835": "rejected",
        "public/pytorch_195590": "rejected",
        "founding/scalar_kernel_conv1d": "pass",
        "founding/grouped_reshape": "pass",
    },
    # Tensors from `to_mkldnn()` cannot have its weight's layout.
    **{
        ("current", f"pytorch:api={api}"): {"public/pytorch_99519": "pass"}
        for api in ("functional", "module", "native")
    },
    # On the other engine, these three fail or not by the CPU's instruction set.
    ("current", "pytorch:onednn=on"): {"public/pytorch_157237": "pass"},
    ("current", "pytorch:onednn=off"): {
        "public/bf16_nan_leak": "pass",
        "public/onednn_6035": "pass",
    },
    ("current", ONEDNN): {"public/onednn_5080": "pass", "public/onednn_9c6af8fae4": "pass"},
    ("executorch-1.3", XNNPACK): {
        "public/executorch_20517": "refused",
        "public/executorch_21588": "refused",
        "founding/even_kernel_same": "wrong_values",
        "founding/odd_kernel_same": "pass",
    },
    ("executorch-1.4", XNNPACK): {
        "public/executorch_20517": "pass",
        "public/executorch_21588": "refused",
        "founding/even_kernel_same": "pass",
    },
    ("executorch-1.4", "executorch:target=vulkan"): {
        "founding/valid_padding": "contract",
        "founding/patch_embedding": "contract",
    },
    ("jax", "jax:order=NHWC"): {"public/xla_48713": "crash"},
    ("tensorflow", "tensorflow"): {"public/tensorflow_68319": "pass"},
    ("pytorch-1.9", "pytorch:api=direct"): {"founding/scalar_kernel_conv1d": "refused"},
    ("pytorch-1.13", "pytorch:api=direct"): {"founding/scalar_kernel_conv1d": "pass"},
    ("pytorch-1.13", "pytorch:onednn=off"): {"public/pytorch_90142": "refused"},
    ("pytorch-2.4", "pytorch:api=functional"): {"public/pytorch_142835": "crash"},
    ("pytorch-2.4", "pytorch:api=compile,mode=static"): {"public/pytorch_124256": "contract"},
}
# Any other environment holds an old release.
TIERS = {"current": [], "jax": [pytest.mark.heavy], "tensorflow": [pytest.mark.heavy]}


@pytest.mark.parametrize(
    ("environment", "backend"),
    [pytest.param(*key, marks=TIERS.get(key[0], [pytest.mark.old_releases])) for key in OUTCOMES],
)
def test_a_reported_case_keeps_its_outcome(
    convfuzz: Convfuzz, environment: str, backend: str
) -> None:
    convfuzz.use(environment)
    outcomes = OUTCOMES[environment, backend]
    verdicts = dict(zip(outcomes, convfuzz.verdicts(backend, *outcomes)))
    assert verdicts == {case: {verdict} for case, verdict in outcomes.items()}


def test_xnnpack_takes_a_kernel_that_is_larger_than_its_input(convfuzz: Convfuzz) -> None:
    (verdicts,) = convfuzz.verdicts("xnnpack", "public/xnnpack_10453")
    # Some variants decline it. What the others' stray reads do depends on the kernel.
    assert verdicts & {"accepted_invalid", "crash", "memory"}


def test_every_public_case_has_an_outcome() -> None:
    covered = {case for outcomes in OUTCOMES.values() for case in outcomes}
    public = {f"public/{path.stem}" for path in (ROOT / "corpus/public").glob("*.json")}
    assert public - covered == {"public/xnnpack_10453"}
