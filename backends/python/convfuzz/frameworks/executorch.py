"""ExecuTorch, from a PyTorch module through its quantizers and partitioners to its runtime."""

from __future__ import annotations

import contextlib
import importlib.metadata
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from dataclasses import replace

import torch
from executorch import version
from executorch.exir.backend.partitioner import Partitioner
from executorch.extension.pybindings import portable_lib
from torchao.quantization.pt2e.quantizer import Quantizer

from convfuzz import limits
from convfuzz.backend import (
    Description,
    Operator,
    Options,
    Progress,
    Refusal,
    Reproducer,
    Status,
    Variant,
)
from convfuzz.frameworks import executorch_shortcuts as shortcuts
from convfuzz.frameworks import torch_model
from convfuzz.frameworks.executorch_graph import Part, lower_together
from convfuzz.frameworks.executorch_script import (
    CADENCE_QUANTIZERS,
    flow_of,
    has_dynamic_shapes,
    has_runtime,
    load_runtime,
    rehearse,
    write_script,
)
from convfuzz.grouping import Grouping
from convfuzz.limits import Limit
from convfuzz.problem import Expected, Problem
from convfuzz.script import Script, ScriptBackend

# Lowering runs `flatc`, which lies beside the interpreter.
os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
_FLATC = 'PATH="$PATH:$(dirname "${PYTHON:-python3}")"'

_BATCH = 8
# What an empty graph costs to lower, in convolutions. A quantized one is five nodes to XNNPACK.
_OVERHEAD, _QUANTIZED_OVERHEAD = 1.5, 0.5

_DTYPES = {
    "none": ("f32", "f16"),
    "static": ("qint8",),
    "dynamic": ("qint8_dynamic",),
    "default": ("qint8",),
    "fused": ("qint8",),
    "int16": ("qint16",),
}


def _limits(variant: Options) -> list[Limit]:
    dtypes = _DTYPES[variant.get("quantization", "none")]
    if variant["target"] == "custom" and "quantizer" in variant:
        dtypes = ("qint8", "quint8", "qint16")
    found = [
        limits.only_dtypes(f"this variant takes {' and '.join(dtypes)}", *dtypes),
        *torch_model.LIMITS,
        torch_model.MODULE_LIMIT,
        Limit("an input is dense", "noncontiguous"),
        Limit(
            "only four dimensions have a channels-last order",
            "layout=channels_last !rank=2",
            "weight_layout=channels_last !rank=2",
        ),
        Limit("a quantizer takes constant weights", "quantized runtime_weights"),
        Limit("a model has one type, and the statistics are f32", "dtype=f16 then=batch_norm"),
        Limit("the quantizer chooses the bias's scale", "bias_scale"),
    ]
    if variant["target"] == "cadence":
        found.append(Limit("Cadence's flow has static shapes", "shape_changes"))
        orders = ("layout=channels_last", "weight_layout=channels_last")
        found.append(Limit("Cadence's operators take contiguous tensors", *orders))
        found.append(Limit("these quantizers have one scale per tensor", "per_channel"))
        found.append(Limit("Cadence's flow splits it into several operators", "then=hardswish"))
    return found


def _variant(options: Options) -> Variant:
    # What these flows leave to other code, or in floats, still runs, but says little about them.
    flow = (options["target"], options.get("quantization", "none"))
    hints = {
        ("xnnpack", "static"): ["rank=3", "transposed grouped"],
        ("xnnpack", "dynamic"): ["!rank=2", "transposed grouped", "forward in_channel_single"],
        ("vulkan", "none"): ["rank=3", "batched rank=2"],
        **{("cadence", name): ["transposed", "rank=3"] for name in CADENCE_QUANTIZERS},
    }
    return Variant(
        ",".join(f"{key}={options[key]}" for key in ("target", "quantization") if key in options),
        avoid=limits.avoid(_limits(options), "empty_batch", *hints.get(flow, ())),
        # A delegate stays registered, and the first library to register a name keeps it.
        process=options.get("runtime", ""),
        lowering_only=_is_lowering_only(options),
    )


def _is_lowering_only(options: Options) -> bool:
    """Whether nothing can run on a delegate, for want of its runtime or of a partitioner."""
    if options["target"] == "custom" and "partitioner" not in options:
        return True
    return not _flaw_in(options) and not has_runtime(options)


def _flaw_in(options: Options) -> str:
    """What is wrong with the user's settings, if anything."""
    if "runtime" in options and (flaw := _flaw_in_runtime(options["runtime"])):
        return flaw
    for key, base in (("quantizer", Quantizer), ("partitioner", Partitioner)):
        if key not in options:
            continue
        if options.get("target") != "custom":
            return f"{key} needs target=custom"
        try:
            named = pkgutil.resolve_name(options[key])
        except (ImportError, AttributeError, ValueError) as error:
            return f"{key}={options[key]} cannot be imported ({error}); check PYTHONPATH"
        if not issubclass(named if isinstance(named, type) else type(named), base):
            return f"{key}={options[key]} is neither a {base.__name__} nor a class of one"
    planted = (options.get("planted"), options.get("quantization"))
    if "planted" in options and planted != ("no_fusion", "fused"):
        return "the one planted fault is planted=no_fusion, with quantization=fused"
    return ""


def _flaw_in_runtime(library: str) -> str:
    try:
        if load_runtime(library):
            return ""
        flaw = "registers no new delegate"
    except OSError as error:
        flaw = f"cannot be loaded ({error})"
    return f"runtime={library} {flaw}; it must be linked against this install's ExecuTorch"


class ExecuTorch(ScriptBackend):
    def __init__(self) -> None:
        logging.disable(logging.WARNING)
        torch.set_num_threads(1)
        portable_lib._unsafe_reset_threadpool(1)
        shortcuts.take_always()
        self._groupings: dict[object, Grouping] = {}
        self._has_batch = False

    def describe(self, options: Options) -> Description:
        flows = [("xnnpack", quantization) for quantization in ("none", "static", "dynamic")]
        flows += [("portable", "none"), ("vulkan", "none")]
        flows += [("cadence", quantization) for quantization in CADENCE_QUANTIZERS]
        runtime = {"runtime": options["runtime"]} if "runtime" in options else {}
        variants = [_variant({"target": t, "quantization": q, **runtime}) for t, q in flows]
        if options.get("target") == "custom":
            variants.append(_variant(options))
        # The main branch keeps one version number for months.
        commit = getattr(version, "git_version", "")[:10]
        return Description(
            "executorch",
            f"{importlib.metadata.version('executorch')} ({commit}, torch {torch.__version__})",
            variants,
            settings=["quantizer", "partitioner", "runtime", "planted"],
            unavailable=_flaw_in(options),
            batch=_BATCH,
            timeout_seconds=120,
            features=torch_model.STEP_FEATURES,
        )

    def script(self, problem: Problem, variant: Options) -> Script:
        if flaw := _flaw_in(variant):
            raise Refusal("harness_error", flaw)
        limits.enforce(_limits(variant), problem)
        if variant["target"] == "vulkan":
            shortcuts.take_on_vulkan()
        return write_script(problem, variant)

    def export(
        self, problem: Problem, variant: Options, expected: Sequence[Sequence[Expected]]
    ) -> Reproducer:
        reproducer = super().export(problem, variant, expected)
        return replace(reproducer, command=f"{_FLATC} {reproducer.command}")

    def classify(self, error: Exception, stage: str) -> Status:
        return "contract" if type(error).__name__ == "BrokenContract" else "failed"

    @staticmethod
    def warm_up(variant: Options) -> None:
        logging.disable(logging.WARNING)
        shortcuts.take_always()
        if variant["target"] == "vulkan":
            shortcuts.take_on_vulkan()
        with shortcuts.calibrating_by_range():
            rehearse(variant)

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        part = Part(self, problem, variant, progress)
        with shortcuts.calibrating_by_range() if self._has_batch else contextlib.nullcontext():
            part.lower_alone()
        return part

    def prepare_batch(
        self, problems: Sequence[Problem], variant: Options, progress: Progress
    ) -> dict[int, Operator]:
        self._has_batch = len(problems) > 1
        flows: dict[object, list[int]] = {}
        for index, problem in enumerate(problems):
            # Symbolic sizes take longer to trace than a graph of their own does.
            if self._has_batch and problem.possible and not has_dynamic_shapes(problem):
                with contextlib.suppress(Refusal):
                    Part(self, problem, variant, progress)
                    flows.setdefault(flow_of(problem, variant), []).append(index)

        parts: dict[int, Operator] = {}

        def together(group: list[int]) -> list[int]:
            # A failed attempt leaves its marks on a part.
            fresh = {index: Part(self, problems[index], variant, progress) for index in group}
            try:
                with shortcuts.calibrating_by_range():
                    lower_together(self, list(fresh.values()), progress)
            except Refusal:
                return group
            parts.update(fresh)
            return []

        is_dear = variant["target"] == "xnnpack" and variant["quantization"] != "none"
        grouping = self._groupings.setdefault(
            frozenset(variant.items()), Grouping(_QUANTIZED_OVERHEAD if is_dear else _OVERHEAD)
        )
        for flow in flows.values():
            grouping.prepare(flow, together)
        return parts
