"""Opens a session on ONNX Runtime's WebGPU provider, whether that is built in or a plug-in."""

from __future__ import annotations

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

from convfuzz.frameworks.programs.onnxruntime import is_documented

PROVIDER = "WebGpuExecutionProvider"


def choose_driver() -> str:
    """A machine with no GPU gets SwiftShader, from Debian's chromium-common."""
    swiftshader = "/usr/lib/chromium/vk_swiftshader_icd.json"
    has_gpu = os.path.exists("/dev/dri") or os.path.exists("/dev/nvidiactl")
    if not has_gpu and os.path.exists(swiftshader):
        os.environ.setdefault("VK_ICD_FILENAMES", swiftshader)
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    return os.environ.get("VK_DRIVER_FILES") or os.environ.get("VK_ICD_FILENAMES", "")


def open_on_webgpu(
    model: bytes, options: onnxruntime.SessionOptions, layout: str
) -> onnxruntime.InferenceSession:
    choose_driver()
    if PROVIDER not in onnxruntime.get_available_providers():
        import onnxruntime_ep_webgpu as plugin

        onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    # A device that outlives its session keeps its compiled shaders.
    settings = {"preferredLayout": layout, "preserveDevice": "1"}
    if devices and not options.has_providers():
        options.add_provider_for_devices(devices[:1], settings)
    providers = None if devices else [(PROVIDER, settings)]
    return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)


def declines_on_webgpu(error: Exception, model: bytes) -> bool:
    limits = (
        "requires f16 but the device does not support it",
        "Conv3D does not support grouped convolution",
        "Only Conv2d or Conv1d are supported",  # Of ConvTranspose.
    )
    return any(limit in str(error) for limit in limits) or is_documented(error, model)
