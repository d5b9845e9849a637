"""Which x86 kernels have narrow 8-bit arithmetic, on which CPUs and under which caps.

Without VNNI, a kernel multiplies unsigned inputs by signed weights with VPMADDUBSW, which adds each
pair of products into a saturating int16. Some kernels halve their weights to stay clear of that.
"""

from __future__ import annotations

import functools
import os
import pathlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from convfuzz.problem import Geometry

# oneDNN's caps, by the VNNI instructions that they leave it. Any other value leaves it both.
_ONEDNN_CAPS = {
    **dict.fromkeys(("SSE41", "AVX", "AVX2", "AVX512_CORE"), ""),
    **dict.fromkeys(("AVX2_VNNI", "AVX2_VNNI_2"), "avx_vnni"),
    **dict.fromkeys(("AVX512_CORE_VNNI", "AVX512_CORE_BF16"), "avx512_vnni"),
}
_VNNI = frozenset({"avx_vnni", "avx512_vnni"})
_FBGEMM_CAPS_WITHOUT_VNNI = ("AVX2", "AVX512", "AVX512_256")


@dataclass(frozen=True)
class Host:
    flags: frozenset[str]  # As Linux names an x86 CPU's features. Any other CPU has none.
    environment: Mapping[str, str]

    def mlas_saturates(self, conv: Geometry, op: str) -> bool:
        """For unsigned input and signed weights, in ONNX Runtime's operator `op`."""
        # mlas/lib/platform.cpp. Below AVX2, and in QLinearConv's depthwise kernels, the operands
        # are widened first.
        widened = op == "QLinearConv" and has_single_channels(conv)
        return "avx2" in self.flags and not self.flags & _VNNI and not widened

    def onednn_is_narrow(self, kernel: str = "") -> bool:
        """For the 8-bit kernel of that name, such as `jit_avx2_1x1`, or else for oneDNN's best."""
        if "sse4_1" not in self.flags or "ref" in kernel:
            return False
        cap = self.environment.get("ONEDNN_MAX_CPU_ISA") or self.environment.get("DNNL_MAX_CPU_ISA")
        left = _ONEDNN_CAPS.get((cap or "").upper())
        vnni = self.flags & (_VNNI if left is None else {left})
        if "sse4" in kernel:
            return True
        return "avx_vnni" not in vnni if "avx2" in kernel else not vnni

    def fbgemm_saturates(self, conv: Geometry, transposed: bool) -> bool:
        if "avx2" not in self.flags:
            return False
        cap = self.environment.get("FBGEMM_ENABLE_INSTRUCTIONS", "").upper()
        if "avx512_vnni" not in self.flags or cap in _FBGEMM_CAPS_WITHOUT_VNNI:
            return True
        # These two are AVX2 code on every CPU.
        return _is_fbgemm_direct(conv) if transposed else _is_fbgemm_depthwise(conv)


@functools.cache
def this_host() -> Host:
    line = re.search(r"^flags\s*:(.*)", pathlib.Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return Host(frozenset(line[1].split() if line else ()), os.environ)


def has_single_channels(conv: Geometry) -> bool:
    """Whether each group has one input and one output channel."""
    return conv.groups == conv.in_channels == conv.out_channels


def _is_fbgemm_depthwise(conv: Geometry) -> bool:
    """The conditions of `takeDepthWiseFastPath`, in FbgemmConv.cc."""
    kernel = conv.each("kernel")
    return (
        conv.groups == conv.in_channels
        and conv.groups % 8 == 0
        and conv.out_channels // conv.groups <= 2
        and len(kernel) > 1
        and kernel[-1] == kernel[-2]
        and all(a.kernel in (3, 5, 7) and a.pad_begin == a.kernel // 2 for a in conv.axes)
        and all(a.stride <= 2 and a.dilation == 1 for a in conv.axes)
    )


def _is_fbgemm_direct(conv: Geometry) -> bool:
    """The conditions of `takeDirectConvPath`, in FbgemmConv.cc."""
    kernel = conv.each("kernel")
    return (
        conv.groups == 1
        and conv.in_channels % 8 == conv.out_channels % 8 == 0
        and len(kernel) == 2
        and kernel[0] == 2
        and kernel[1] <= 6
        and all(a.stride <= 2 and a.dilation == 1 and a.pad_begin == 0 for a in conv.axes)
    )
