from __future__ import annotations

import json
import shlex
import sys

import pytest

from convfuzz.conftest import Convfuzz

# Declines what its one limit lets through, and says whether the case has a bias.
WORKER = """
import sys
from convfuzz import limits
from convfuzz.backend import Backend, Description, Refusal, Variant
from convfuzz.serve import serve

LIMITS = [limits.Limit("limited", sys.argv[1])]

class Limited(Backend):
    def describe(self, options):
        hints = limits.avoid(LIMITS) if sys.argv[2] == "hinted" else []
        return Description("limited", "1", [Variant(avoid=hints)])

    def prepare(self, problem, variant, progress):
        limits.enforce(LIMITS, problem)
        raise Refusal("inexpressible", f"bias: {limits.traits(problem)['bias']}")

serve(Limited())
"""
CASE = {"inputs": [[1, 4, 5]], "out_channels": 4, "kernel": 3}


def command(convfuzz: Convfuzz, pattern: str, hints: str) -> str:
    (script := convfuzz.folder / "limited.py").write_text(WORKER)
    return shlex.join([sys.executable, str(script), pattern, hints])


@pytest.mark.parametrize("hints", ["hinted", "unhinted"])
def test_a_limit_may_name_any_trait(convfuzz: Convfuzz, hints: str) -> None:
    changes = [{"groups": 4}, {"groups": 4, "kernel": 2}, {"groups": 2, "bias": True}]
    cases = [convfuzz.save({**CASE, **change}) for change in changes]
    worker, out = command(convfuzz, "depthwise !kernel_even", hints), convfuzz.folder / "out"
    convfuzz.call("repro", *cases, "--worker", worker, "--out", out)
    rows = json.loads((out / "results.json").read_text())["rows"]
    assert [row["reason"] for row in rows] == ["limited", "bias: False", "bias: True"]


@pytest.mark.parametrize("hints", ["hinted", "unhinted"])
def test_a_misspelt_trait_is_named(convfuzz: Convfuzz, hints: str) -> None:
    worker, out = command(convfuzz, "bias !depthwize", hints), convfuzz.folder / "out"
    done = convfuzz.call("repro", convfuzz.save(CASE), "--worker", worker, "--out", out)
    assert done.returncode > 1
    assert '"depthwize" is not a trait' in done.stdout + done.stderr
