"""Writes the script that runs a problem in TensorFlow: eagerly, under XLA, or converted."""

from __future__ import annotations

from convfuzz.assemble import Entry, assemble
from convfuzz.backend import Options
from convfuzz.expression import Function, quoted, variable
from convfuzz.frameworks.programs import tensorflow as program
from convfuzz.frameworks.programs import tensorflow_lite as lite
from convfuzz.frameworks.programs.logical_order import in_logical_order
from convfuzz.frameworks.tensorflow_graph import TensorFlowGraph
from convfuzz.problem import Problem
from convfuzz.script import Script


def write_script(problem: Problem, variant: Options) -> Script:
    graph, mode = TensorFlowGraph(problem, variant["api"]), variant["mode"]
    threads = int(variant.get("threads", 1))
    setup, run = Function(), Function("operator", "*arrays")
    operator, arrays = variable("operator"), variable("*arrays")
    entries: dict[str, Entry] = {"forward": graph.forward}

    setup.do(quoted(program.configure)(threads))
    function = variable("forward")
    if problem.gradients:
        function = quoted(program.with_gradients)(function, graph.sources)
    if mode != "eager":
        traced = quoted(program.traced)(function, graph.shapes, graph.dtype, mode == "xla")
        function = setup.assign("function", traced)
    if mode == "litert":
        converter = quoted(lite.converter_of)(function)
        if variant["quantization"] == "int8":
            converter = quoted(lite.in_int8)(converter, variable("inputs"), problem.per_channel)
        setup.returns(converter.convert())
        entries["lower"] = setup
        entries["load"] = lambda model: quoted(lite.interpret)(
            model, variable("inputs")[0], threads
        )
        outputs = quoted(lite.invoke)(operator, arrays)
    else:
        setup.returns(function)
        entries["load"] = setup
        entries["arguments"] = lambda arrays: quoted(program.as_tensors)(arrays, graph.dtype)
        outputs = operator(variable("*arguments")(variable("arrays")))
    run.returns(quoted(in_logical_order)(outputs, graph.output_orders))
    entries.update(run=run, declines=program.declines)
    dtype = problem.dtype if graph.dtype != "float32" else "f32"
    return assemble(entries, graph.inputs, graph.tensors, output_dtype=dtype)
