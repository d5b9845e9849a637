"""Downloads and exports the models that `ci/bench models` checks: `python real_models.py FOLDER`.

Each becomes NAME.onnx, its quantized forms NAME-FORM.onnx, and its inputs NAME.INPUT.npy. It needs
the "models" environment.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from transformers import WhisperFeatureExtractor, WhisperModel

Feeds = dict[str, Any]
_RANDOM = np.random.default_rng(1)


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Feeds) -> None:
        self._left: Iterator[Feeds] = iter([feeds])

    def get_next(self) -> Feeds | None:
        return next(self._left, None)


def _export(module: Any, path: Path, x: Any) -> Feeds:
    torch.onnx.export(module.eval(), (torch.from_numpy(x),), path, input_names=["x"], verbose=False)
    return {"x": x}


def _picture() -> Any:
    """Noise with a photograph's spectrum, normalized as ImageNet's pictures are."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(224), np.fft.fftfreq(224))) + 1 / 224
    picture = np.fft.ifft2(np.fft.fft2(_RANDOM.normal(size=(1, 3, 224, 224))) / frequency).real
    return np.clip((picture - picture.mean()) / picture.std(), -2.1, 2.6).astype(np.float32)


def resnet18(path: Path) -> Feeds:
    return _export(timm.create_model("resnet18.a1_in1k", pretrained=True), path, _picture())


def whisper(path: Path) -> Feeds:
    time = np.arange(16000 * 30) / 16000
    sound = np.sin(1500 * time + 300 * np.sin(3 * time)) + 0.1 * _RANDOM.normal(size=time.shape)
    extract = WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
    features = extract(sound / 4, sampling_rate=16000, return_tensors="np").input_features
    return _export(WhisperModel.from_pretrained("openai/whisper-tiny").encoder, path, features)


def piper(path: Path) -> Feeds:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), path)
    return {
        "input": _RANDOM.integers(14, 120, (1, 32)),
        "input_lengths": np.array([32]),
        "scales": np.array([0, 1, 0], np.float32),  # No noise, so that runs can be compared.
    }


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for make in (resnet18, whisper, piper):
        path = folder / f"{make.__name__}.onnx"
        feeds = make(path)
        for name, array in feeds.items():
            np.save(path.with_suffix(f".{name}.npy"), array)
        # Whisper's attention and Piper's masks do not survive quantization.
        ops = None if make is resnet18 else ["Conv", "ConvTranspose"]
        for form, options in {
            "qdq": {},
            "qoperator": {
                "quant_format": quantization.QuantFormat.QOperator,
                "activation_type": quantization.QuantType.QUInt8,
            },
        }.items():
            quantized = path.with_stem(f"{path.stem}-{form}")
            quantization.quantize_static(
                path,
                quantized,
                _Calibration(feeds),
                op_types_to_quantize=ops,
                per_channel=True,
                **options,
            )
    # Ten times the weights, in ten times the layers. Its own are random.
    deep = timm.models.ResNet(timm.models.resnet.BasicBlock, (19, 19, 19, 19), zero_init_last=False)
    _export(deep, folder / "resnet18-tenfold.onnx", _picture())
    (folder / "complete").touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
