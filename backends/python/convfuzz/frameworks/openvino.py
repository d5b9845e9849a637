"""OpenVINO, through its ONNX reader, on each of its devices."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import openvino

from convfuzz import limits
from convfuzz.backend import (
    Description,
    ModelRun,
    Numerics,
    Operator,
    Options,
    Path,
    Progress,
    Variant,
    WholeModel,
)
from convfuzz.expression import quoted
from convfuzz.frameworks.onnx_model import Qdq
from convfuzz.frameworks.onnx_script import (
    FEATURES,
    FORMS,
    MODEL,
    form_numerics,
    onnx_script,
    refusing,
)
from convfuzz.frameworks.onnx_shared import SharedModels, owners
from convfuzz.frameworks.programs import openvino as program
from convfuzz.frameworks.saturation import has_single_channels, this_host
from convfuzz.grouping import Grouping
from convfuzz.limits import Limit
from convfuzz.problem import Geometry, Problem
from convfuzz.script import Script, ScriptBackend, ScriptOperator, summarize

_BATCH = 64
_OVERHEAD = 4  # What an empty model costs to compile, in convolutions.
_NARROW_SOURCE = (
    "docs.openvino.ai/latest/pot_saturation_issue.html: 8-bit sums saturate without VNNI; "
    "scale_adjust in its fork of oneDNN halves the weights for signed input"
)
_LIMITS = [
    Limit("BatchNormInference has one type", "dtype=f16 then=batch_norm"),
    # By design, in low_precision_transformations/src/qdq_stripping.cpp.
    Limit(
        "it strips 16-bit quantization between two convolutions",
        "dtype=qint16 !mixed_output then=conv",
        "output_dtype=qint16 then=conv",
    ),
]
# It looks for integer kernels only in a model that has a QuantizeLinear.
_QDQ = Qdq(float_inputs=True)
_DECLINED = "pad_mode=circular"
_INPUT_TYPES = {"I8": "u8", "i8": "i8", "f32": "f32", "f16": "f16", "bf16": "bf16"}
_ISA = re.compile(r"_(sse42|avx512|avx2|avx|amx|uni)")


def _hints(form: str, device: str) -> tuple[str, ...]:
    """The QDQ graphs that run in floats, and so say little about the integer kernels."""
    if (form, device) != ("qdq", "CPU"):
        return ()
    return ("dtype=qint16", "runtime_weights", "mixed_weights", "weight_zero_point")


class OpenVino(ScriptBackend):
    def __init__(self) -> None:
        self._groupings: dict[object, Grouping] = defaultdict(lambda: Grouping(_OVERHEAD))

    def describe(self, options: Options) -> Description:
        variants = [
            Variant(
                f"form={form},device={device}",
                process=device,
                numerics=form_numerics(form, _fake_quantized(Numerics())),
                avoid=limits.avoid([*found, *_LIMITS], _DECLINED, *_hints(form, device)),
            )
            for device in openvino.Core().available_devices
            for form, found in FORMS.items()
        ]
        version = openvino.__version__.partition("-")[0]
        return Description(
            "openvino",
            version,
            variants,
            ["threads", "input"],
            batch=_BATCH,
            timeout_seconds=30,
            features=FEATURES,
            loads_onnx=True,
        )

    def script(self, problem: Problem, variant: Options) -> Script:
        limits.enforce(_LIMITS, problem)
        config = _config(variant)
        return onnx_script(
            problem,
            variant["form"],
            _QDQ.sharing(variant),
            program.infer,
            load=lambda: quoted(program.compile_request)(MODEL, variant["device"], config),
            declines=program.declines,
        )

    def summarize(self, error: Exception) -> str:
        # The last line before the summary, after those of the files that passed the error on.
        cause = str(error).partition("\nSummary:")[0].strip().rpartition("\n")[2]
        return summarize(type(error)(re.sub(r"'[^']*'", "'...'", cause.removeprefix("-- "))))

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        family = _family(problem, variant)
        script = self.script(problem, variant)
        operator = ScriptOperator(self, script, Path(family, family), progress)
        kernels = _kernels(operator.advance("load").get_compiled_model())
        return _characterized(operator, kernels, problem, variant)

    def prepare_batch(
        self, problems: Sequence[Problem], variant: Options, progress: Progress
    ) -> dict[int, Operator]:
        operators: dict[int, Operator] = {}
        qdq = _QDQ.sharing(variant) if variant["form"] == "qdq" else None
        shared = SharedModels(problems, qdq, [*_LIMITS, *FORMS[variant["form"]]])

        def together(group: list[int]) -> list[int]:
            content = shared.merged(group)
            try:
                request = program.compile_request(content, variant["device"], _config(variant))
                runs = shared.run(group, functools.partial(program.infer, request))
            except Exception as error:
                return [index for index in group if index in owners(str(error))] or group
            kernels = _kernels(request.get_compiled_model())
            for index, operator in runs.items():
                # Where the graph does not say which kernels ran, that is found out alone.
                if own := [kernel for kernel in kernels if kernel.owner == index]:
                    operators[index] = _characterized(operator, own, problems[index], variant)
            return []

        for kind, indices in shared.by_kind().items():
            self._groupings[variant["form"], kind].prepare(indices, together)
        return operators

    def run_model(self, model: WholeModel, variant: Options) -> ModelRun:
        with refusing(self):
            request = program.compile_request(model.content, variant["device"], _config(variant))
            outputs = program.infer(request, model.feeds, model.outputs)
        kernels = _kernels(request.get_compiled_model())
        return ModelRun(outputs, [f"{variant['device']}:{k.layer}:{k.name}" for k in kernels])


def _config(variant: Options) -> dict[str, object]:
    if variant["device"] != "CPU":
        return {}
    # With pinning, every worker would take the same core.
    return {"INFERENCE_NUM_THREADS": int(variant.get("threads", 1)), "ENABLE_CPU_PINNING": False}


class _Kernel(NamedTuple):
    layer: str
    name: str  # Such as jit_avx2_1x1_I8.
    input_type: str
    owner: int | None  # In a model of several problems, the index of its own.


def _kernels(compiled: openvino.CompiledModel) -> list[_Kernel]:
    """Those of the convolutions, in the order in which they run."""
    try:
        nodes = compiled.get_runtime_model().get_ordered_ops()
    except RuntimeError:
        return []  # It cannot describe every graph that it can run.
    kernels = []
    for node in nodes:
        facts = node.get_rt_info()
        if (layer := facts["layerType"].astype(str)).lower().endswith("convolution"):
            name = facts["primitiveType"].astype(str)
            # The CPU's kernels end in their input's type. Its `runtimePrecision` is that of the
            # value before, even where a conversion to f32 comes between.
            suffix = _INPUT_TYPES.get(name.rpartition("_")[2])
            input_type = suffix or facts["runtimePrecision"].astype(str)
            kernels.append(_Kernel(layer, name, input_type, _owner(node)))
    return kernels


def _owner(node: openvino.Node) -> int | None:
    """A rewrite may rename a node, but its first operand still leads to an input."""
    while node.get_input_size() > 0:
        node = node.input_value(0).get_node()
    return next(iter(owners(node.get_friendly_name())), None)


def _layer(problem: Problem) -> str:
    return "Deconvolution" if problem.transposed else "Convolution"


def _family(problem: Problem, variant: Options) -> str:
    return f"{variant['device']}:{_layer(problem)}"


def _characterized(
    operator: Operator, kernels: list[_Kernel], problem: Problem, variant: Options
) -> Operator:
    """Says of the operator what its kernels imply."""
    family = _family(problem, variant)
    if kernels and kernels[0].layer == _layer(problem):
        family += f":{kernels[0].name}"
    # A model with changing shapes goes through other rewrites, and may round elsewhere.
    name = f"{family}:dynamic" if "shape_changes" in problem.traits else family
    operator.path = Path(name, _ISA.sub("", family))
    if problem.dtype != "f32":
        wanted = ("f16",) if problem.dtype == "f16" else ("i8", "u8")
        operator.delegated = bool(kernels) and kernels[0].input_type in wanted
    if variant["device"] == "CPU":
        numerics = _fake_quantized(_cpu_numerics(kernels, problem))
        operator.numerics = form_numerics(variant["form"], numerics)
    return operator


def _halves_weights(kernel: _Kernel) -> bool:
    """Its fork of oneDNN lets signed input saturate in the other kernels."""
    return kernel.input_type == "i8" and kernel.layer == "Convolution" and "1x1" not in kernel.name


def _is_narrow(kernel: _Kernel, conv: Geometry) -> bool:
    if kernel.input_type not in ("i8", "u8") or not this_host().onednn_is_narrow(kernel.name):
        return False
    widened = conv.groups > 1 and has_single_channels(conv) and "gemm" not in kernel.name
    return _halves_weights(kernel) or not widened


def _fake_quantized(numerics: Numerics) -> Numerics:
    source = "QuantizeLinear becomes a FakeQuantize, which subtracts the low end of its range first"
    return numerics.also(source, counts_from_lowest=True)


def _cpu_numerics(kernels: list[_Kernel], problem: Problem) -> Numerics:
    if not kernels and problem.dtype in ("qint8", "quint8") and this_host().onednn_is_narrow():
        return Numerics(narrow_int8=True, source=_NARROW_SOURCE)  # Any kernel may have run.
    halving = {_halves_weights(k) for k, conv in zip(kernels, problem.convs) if _is_narrow(k, conv)}
    if not halving:
        return Numerics()
    halves = halving.pop() if len(halving) == 1 else None
    return Numerics(narrow_int8=True, halves_weights=halves, source=_NARROW_SOURCE)
