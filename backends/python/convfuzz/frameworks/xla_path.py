"""Reads which kernels XLA chose for a program's convolutions, and their type, from its HLO."""

from __future__ import annotations

import re

from convfuzz.backend import Path

# Trait patterns of the cases that XLA computes in f32 there.
WIDENED_ON_CPU = ("dtype=f16 !mixed_output", "dtype=bf16 !mixed_output")

_COMPUTATION = re.compile(r"^(?:ENTRY )?%?([\w.-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_PRODUCT = re.compile(r" = \(?(\w+)\[.*? (convolution|dot|custom-call)\((.*)")
_FUSION = re.compile(r'calls=%?([\w.-]+).*"kind":"__([a-z]+)')
_LIBRARY = re.compile(r'custom_call_target="__(cudnn|cublas|onednn)')


def read_path(hlo: str, dtype: str) -> tuple[Path, bool]:
    """Takes optimized HLO. Also returns whether every product has kept the type `dtype`.

    A kernel is the library that a fusion or a call names, such as `ynn` or `cudnn`, or else the
    instruction. Where no product is left, XLA has made it `elementwise`.
    """
    libraries = dict(_FUSION.findall(hlo))
    kernels, types = set(), set()
    for name, body in _COMPUTATION.findall(hlo):
        for result, op, rest in _PRODUCT.findall(body):
            called = _LIBRARY.search(rest)
            if called or op != "custom-call":
                kernels.add(called[1] if called else libraries.get(name, op))
                types.add(result)
    kernel = "+".join(sorted(kernels)) or "elementwise"
    return Path(kernel, kernel), types <= {dtype}
