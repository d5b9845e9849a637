"""Writes a model's layers as `convfuzz check` reads them: their list, and a case for each."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from convfuzz.frames import Json
from convfuzz.model.layer import Layer

_STORED = {
    "float32": "F32",
    "float16": "F16",
    "bfloat16": "BF16",
    "int8": "I8",
    "uint8": "U8",
    "int16": "I16",
    "int32": "I32",
}


def write_layers(folder: Path, model: str, layers: Iterable[Layer], notes: list[str]) -> None:
    """Makes the layers' names unique."""
    listed: dict[str, Json] = {}
    for number, layer in enumerate(layers, 1):
        while layer.name in listed:
            layer.name += f"#{number}"
        if odd := {value.dtype for value in layer.tensors.values()} - _STORED.keys():
            layer.unchecked = layer.unchecked or f"a case cannot hold a tensor of {odd.pop()}"
        listed[layer.name] = {
            "name": layer.name,
            "summary": layer.summary,
            "options": f"form={layer.form}" + "".join(f",{end}=shared" for end in layer.shared),
            "alternative": "input=shared" if layer.form == "qdq" and not layer.shared else "",
            "unchecked": layer.unchecked,
            "seeded": not layer.unchecked and "input.0" not in layer.tensors,
        }
        if not layer.unchecked:
            _write_case(folder / f"layer-{number}.safetensors", layer)
        layer.tensors = {}
    text = json.dumps({"name": model, "notes": notes, "layers": list(listed.values())})
    (folder / "layers.json").write_text(text)


def _write_case(path: Path, layer: Layer) -> None:
    header: Json = {"__metadata__": {"convfuzz_case": json.dumps(layer.case)}}
    arrays, end = [], 0
    for name, (dtype, shape, array) in layer.tensors.items():
        if dtype == "bfloat16":
            array = (np.asarray(array, np.float32).view(np.uint32) >> 16).astype(np.uint16)
        arrays.append(stored := np.ascontiguousarray(array))
        offsets = [end, end := end + stored.nbytes]
        header[name] = {"dtype": _STORED[dtype], "shape": shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for stored in arrays:
            stored.tofile(file)
