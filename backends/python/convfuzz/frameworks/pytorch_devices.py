"""The devices that PyTorch sees, as variants, and the switches of their libraries."""

from __future__ import annotations

import functools
from typing import Any

import torch

from convfuzz.backend import Options
from convfuzz.expression import Function
from convfuzz.frameworks import torch_model

# cuDNN takes channels-last tensors to other engines, and TF32 to others again.
_CUDA = [
    {"cudnn": "on", "format": "plain", "tf32": "off"},
    {"cudnn": "off", "format": "plain", "tf32": "off"},
    {"cudnn": "benchmark", "format": "plain", "tf32": "off"},
    {"cudnn": "on", "format": "channels_last", "tf32": "off"},
    {"cudnn": "on", "format": "plain", "tf32": "on"},
    {"cudnn": "benchmark", "format": "channels_last", "tf32": "on"},
]


@functools.cache
def accelerators() -> dict[str, str]:
    """The model of each device but the CPU, by PyTorch's name for it: `cuda`, `cuda:1`, `xpu`."""
    found = {}
    for kind in ("cuda", "xpu", "mps"):
        module: Any = getattr(torch, kind, None)
        for index in range(module.device_count() if hasattr(module, "device_count") else 0):
            model = module.get_device_name(index) if hasattr(module, "get_device_name") else kind
            found[f"{kind}:{index}" if index else kind] = model
    return found


def plainest(device: str) -> Options:
    return {"device": device, **(_CUDA[0] if device.startswith("cuda") else {})}


def eager_variants() -> list[Options]:
    return [
        {"api": "functional", "device": device, **switches}
        for device in accelerators()
        for switches in (_CUDA if device.startswith("cuda") else [{}])
    ]


def names(options: Options) -> str:
    """What runs the convolutions, where the user has named an accelerator."""
    return accelerators().get(options.get("device", ""), "")


def flaw_in(options: Options) -> str:
    seen = ["cpu", *accelerators()]
    if options.get("device", "cpu") in seen:
        return ""
    return f"PyTorch sees no device {options['device']}; it sees: {', '.join(seen)}"


def placement(variant: Options) -> torch_model.Placement:
    order = "channels_last" if variant.get("format") == "channels_last" else None
    return torch_model.Placement(variant.get("device"), order)


def switch_libraries(setup: Function, variant: Options) -> None:
    """Sets every switch of the variant's device, since variants share a process."""
    backends = torch_model.torch.backends
    if "cudnn" not in variant:
        setup.assign(backends.mkldnn.enabled, variant.get("onednn") != "off")
        return
    setup.assign(backends.cudnn.enabled, variant["cudnn"] != "off")
    setup.assign(backends.cudnn.benchmark, variant["cudnn"] == "benchmark")
    setup.assign(backends.cudnn.allow_tf32, variant["tf32"] == "on")
    # PyTorch's own kernels are matrix products, which may otherwise sum in fewer bits.
    setup.assign(backends.cuda.matmul.allow_tf32, False)
    setup.assign(backends.cuda.matmul.allow_fp16_reduced_precision_reduction, False)
    setup.assign(backends.cuda.matmul.allow_bf16_reduced_precision_reduction, False)
