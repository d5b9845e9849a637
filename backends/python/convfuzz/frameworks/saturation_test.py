from __future__ import annotations

import pytest

from convfuzz.frameworks.saturation import Host
from convfuzz.problem import Axis, Geometry

NEHALEM = "sse4_1"
HASWELL = f"{NEHALEM} avx2"
ALDER_LAKE = f"{HASWELL} avx_vnni"
CASCADE_LAKE = f"{HASWELL} avx512_vnni"
SAPPHIRE_RAPIDS = f"{CASCADE_LAKE} avx_vnni"
ARM = ""


def host(flags: str, **environment: str) -> Host:
    return Host(frozenset(flags.split()), environment)


def conv(groups: int = 1, kernel: int = 3, padding: int = 1) -> Geometry:
    return Geometry(8, 8, groups, (Axis(5, kernel, 1, 1, padding, padding, 0, 5),) * 2)


@pytest.mark.parametrize(
    ("flags", "mlas", "onednn", "fbgemm"),
    [
        (ARM, False, False, False),
        (NEHALEM, False, True, False),
        (HASWELL, True, True, True),
        (ALDER_LAKE, False, False, True),
        (CASCADE_LAKE, False, False, False),
    ],
)
def test_each_library_needs_its_own_kind_of_vnni(
    flags: str, mlas: bool, onednn: bool, fbgemm: bool
) -> None:
    assert host(flags).mlas_saturates(conv(), "QLinearConv") == mlas
    assert host(flags).onednn_is_narrow() == onednn
    assert host(flags).fbgemm_saturates(conv(), transposed=False) == fbgemm


@pytest.mark.parametrize("variable", ["ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"])
@pytest.mark.parametrize(
    ("flags", "cap", "narrow"),
    [
        (SAPPHIRE_RAPIDS, "avx2", True),
        (SAPPHIRE_RAPIDS, "AVX512_CORE", True),
        (SAPPHIRE_RAPIDS, "AVX2_VNNI", False),
        (CASCADE_LAKE, "AVX2_VNNI", True),
        (CASCADE_LAKE, "ALL", False),
    ],
)
def test_a_cap_takes_vnni_from_onednn(variable: str, flags: str, cap: str, narrow: bool) -> None:
    assert host(flags, **{variable: cap}).onednn_is_narrow() == narrow


def test_onednn_keeps_older_kernels_on_a_cpu_with_vnni() -> None:
    kernels = ("jit_sse42_I8", "jit_avx2_I8", "brgconv_avx512_I8", "jit_gemm_I8")
    assert [host(CASCADE_LAKE).onednn_is_narrow(k) for k in kernels] == [True, True, False, False]
    assert not host(HASWELL).onednn_is_narrow("ref_any_I8")


def test_two_of_fbgemms_kernels_saturate_even_with_vnni() -> None:
    assert host(CASCADE_LAKE).fbgemm_saturates(conv(groups=8), transposed=False)
    assert not host(CASCADE_LAKE).fbgemm_saturates(conv(groups=8, padding=0), transposed=False)
    assert host(CASCADE_LAKE).fbgemm_saturates(conv(kernel=2, padding=0), transposed=True)
    assert not host(CASCADE_LAKE).fbgemm_saturates(conv(), transposed=True)
    capped = host(CASCADE_LAKE, FBGEMM_ENABLE_INSTRUCTIONS="AVX512")
    assert capped.fbgemm_saturates(conv(), transposed=False)


def test_only_qlinearconv_has_depthwise_kernels_in_mlas() -> None:
    assert not host(HASWELL).mlas_saturates(conv(groups=8), "QLinearConv")
    assert host(HASWELL).mlas_saturates(conv(groups=8), "ConvInteger")
