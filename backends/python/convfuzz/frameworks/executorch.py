"""ExecuTorch, from a PyTorch module through its quantizers and partitioners to its runtime."""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib.metadata
import logging
import pkgutil
from collections.abc import Sequence

import torch
from executorch import version
from executorch.exir.backend.partitioner import Partitioner
from executorch.extension.pybindings import portable_lib
from torch._export import utils as export_utils
from torchao.quantization.pt2e.quantizer import Quantizer

from convfuzz import limits
from convfuzz.backend import (
    Description,
    Operator,
    Options,
    Progress,
    Refusal,
    Status,
    Variant,
)
from convfuzz.frameworks import torch_model
from convfuzz.frameworks.executorch_graph import Part, lower_together
from convfuzz.frameworks.executorch_script import (
    CADENCE_QUANTIZERS,
    flow_of,
    has_dynamic_shapes,
    has_runtime,
    load_runtime,
    write_script,
)
from convfuzz.limits import Limit
from convfuzz.problem import Problem
from convfuzz.script import Script, ScriptBackend

# A graph costs as much to lower as one to four convolutions in it, but one convolution that fails
# sends every other in its graph round again. So graphs grow slowly, and halve at a failure.
_BATCH = 8
_FIRST_GRAPH_SIZE = 4.0
_GROWTH_PER_CASE = 0.1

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
        _list_operators_once()
        self._graph_sizes: dict[object, float] = collections.defaultdict(lambda: _FIRST_GRAPH_SIZE)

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
            _cache_vulkan_patterns()
        return write_script(problem, variant)

    def classify(self, error: Exception, stage: str) -> Status:
        return "contract" if type(error).__name__ == "BrokenContract" else "failed"

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        part = Part(self, problem, variant, progress)
        part.lower_alone()
        return part

    def prepare_batch(
        self, problems: Sequence[Problem], variant: Options, progress: Progress
    ) -> dict[int, Operator]:
        groups: dict[object, dict[int, Part]] = {}
        for index, problem in enumerate(problems):
            # Symbolic sizes take longer to trace than a graph of their own does.
            if len(problems) == 1 or not problem.possible or has_dynamic_shapes(problem):
                continue
            with contextlib.suppress(Refusal):
                part = Part(self, problem, variant, progress)
                groups.setdefault(flow_of(problem, variant), {})[index] = part
        operators: dict[int, Operator] = {}
        for flow, group in groups.items():
            waiting = list(group)
            while waiting:
                size = self._graph_sizes[flow]
                parts = {index: group[index] for index in waiting[: int(size)]}
                del waiting[: len(parts)]
                self._graph_sizes[flow] = min(size + _GROWTH_PER_CASE * len(parts), _BATCH)
                if len(parts) == 1:
                    continue
                try:
                    lower_together(self, list(parts.values()), progress)
                    operators.update(parts)
                except Refusal:
                    self._graph_sizes[flow] = size / 2
        return operators


def _list_operators_once() -> None:
    """torch.export looks up every operator's name anew, for a quarter of each lowering."""
    if lookup := getattr(export_utils, "_materialize_cpp_cia_ops", None):
        export_utils._materialize_cpp_cia_ops = functools.cache(lookup)


@functools.cache
def _cache_vulkan_patterns() -> None:
    """ExecuTorch registers these uncached by mistake, and traces them for 4 s in each lowering."""
    from executorch.backends.vulkan import patterns

    for entry in getattr(patterns, "fusable_patterns", {}).values():
        if entry.get_graphs_fn:
            entry.get_graphs_fn = functools.cache(entry.get_graphs_fn)
