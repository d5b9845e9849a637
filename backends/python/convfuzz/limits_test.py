from __future__ import annotations

import json
import shlex
import sys

from convfuzz.conftest import Convfuzz

# Declines each case, with the traits that the SDK sees in it as the reason.
REPORTER = """
import json, sys
from convfuzz import limits
from convfuzz.backend import Backend, Description, Refusal
from convfuzz.serve import serve

class Reporter(Backend):
    def describe(self, options):
        return Description("reporter", "1")

    def prepare(self, problem, variant, progress):
        with open(sys.argv[1], "a") as log:
            print(json.dumps([problem.case, limits.traits(problem)]), file=log)
        raise Refusal("inexpressible", "it only looks")

serve(Reporter())
"""


def test_the_sdk_and_the_command_agree_on_every_trait(convfuzz: Convfuzz) -> None:
    (script := convfuzz.folder / "reporter.py").write_text(REPORTER)
    log = convfuzz.folder / "traits.jsonl"
    worker = shlex.join([sys.executable, str(script), str(log)])
    search = ("--cases", 400, "--seed", 1, "--jobs", 1, "--out", convfuzz.folder / "out")
    convfuzz.call("fuzz", "--worker", worker, *search)
    seen = [json.loads(line) for line in log.read_text().splitlines()]
    assert len(seen) == 400
    for case, facts in seen:
        lines = convfuzz.call("traits", convfuzz.save(case)).stdout.splitlines()
        listed = {line.split()[0] for line in lines}
        assert {name for name in facts if facts[name]} == listed & set(facts), case
