from __future__ import annotations

import math

import numpy as np
import pytest

from convfuzz.assemble import assemble
from convfuzz.expression import imported, quoted, variable
from convfuzz.script import Script
from convfuzz.tensor import Array


def parse(text: bytes, base: int) -> int:
    return int(text, base)


def affine(factor: int, x: Array, offset: Array) -> list[Array]:
    return [math.sqrt(factor) * x + offset]


def square_root(base: int) -> Script:
    return assemble(
        {
            "load": lambda: quoted(parse)(variable("text"), base=base),
            "run": lambda factor, *arrays: quoted(affine)(factor, *arrays, variable("offset")),
        },
        [[np.array([1.0, 2.0])]],
        {"offset": np.array([0.5])},
        {"text": ("factor.txt", b"10")},
    )


def test_the_script_runs_the_real_functions() -> None:
    script = square_root(9)
    names = script.define()
    assert np.array_equal(names["run"](names["load"](), *script.inputs[0]), [[3.5, 6.5]])


def test_a_cases_arguments_are_plain_literals_after_the_real_functions() -> None:
    assert square_root(9).source.split("\n\n") == [
        "import math\nimport numpy as np",
        "def affine(factor, x, offset):\n    return [math.sqrt(factor) * x + offset]",
        "def parse(text, base):\n    return int(text, base)",
        "# Tensors",
        "def load():\n    return parse(text, base=9)",
        "def run(factor, *arrays):\n    return affine(factor, *arrays, offset)\n",
    ]


def test_the_real_functions_are_compiled_once_for_all_cases() -> None:
    first, second = (square_root(base).define() for base in (4, 9))
    assert first["parse"].__code__ is second["parse"].__code__
    assert (first["load"](), second["load"]()) == (4, 9)


@pytest.mark.parametrize(
    "value",
    [
        [(), (1,), (1, 2), None, True, -0.0, 2**-40, -math.inf],
        ["same", "it's", '"', "a\\b\n"],
        {0: {"sizes": list(range(100))}, 1: (list(range(100)),)},
    ],
)
def test_a_literal_keeps_its_value(value: object) -> None:
    script = assemble({"value": imported("copy").copy(value)}, [])
    assert repr(script.define()["value"]) == repr(value)


def test_a_long_call_is_broken_into_lines() -> None:
    sizes = {f"size{index}": [index] * 9 for index in range(9)}
    script = assemble({"value": imported("types.SimpleNamespace")(**sizes)}, [])
    assert max(map(len, script.source.splitlines())) <= 100
    assert vars(script.define()["value"]) == sizes


@pytest.mark.parametrize("value", [np.ones(1), np.int64(1), lambda: 0])
def test_what_has_no_literal_is_an_error(value: object) -> None:
    with pytest.raises(TypeError, match="no plain literal"):
        quoted(parse)(value, 2)


def test_a_tensor_cannot_hide_a_function() -> None:
    with pytest.raises(ValueError, match="would define parse twice"):
        assemble({"load": lambda: quoted(parse)("1", 2)}, [], {"parse": np.ones(1)})


def test_a_real_function_must_have_its_entrys_name() -> None:
    with pytest.raises(ValueError, match="parse is not named load"):
        assemble({"load": parse}, [])
