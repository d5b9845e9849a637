"""Plays nights on the planted backend, and counts those whose colour is wrong."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.running import BIN, CORES, Row, run

TEAMS = 20
# What follows each team's first night, whose findings it accepts.
NIGHTS = ("same",) * 3 + ("inside", "outside") * 3 + ("broken",)
CASES = 6000
# Half of the faults inside a trigger also need one of these.
FURTHER_TRAITS = ("bias", "strided", "padded", "dilated", "grouped", "batched", "followed")
# Each of these spoils every case when it is given no condition.
BREAKAGES = (
    *("output_never_written", "dropped_tap", "output_padding_lost", "empty_batch_crash"),
    *("input_modified", "scalar_kernel_conv1d", "one_element_stride_declined"),
)


class Night(NamedTuple):
    kind: str
    accepted: str
    added: str
    seed: int
    code: int = 0


def play(state: Path, faults: str, seed: int, *flags: str) -> int:
    backend = f"--backend=planted:mode=plain,faults={faults}"
    command = [f"{BIN}/convfuzz", "nightly", str(state), backend, f"--cases={CASES}"]
    done = subprocess.run(
        [*command, f"--seed={seed}", "--jobs=1", "--no-config", *flags], capture_output=True
    )
    return done.returncode


def draw_night(
    kind: str, accepted: list[str], faults: dict[str, list[str]], draw: random.Random
) -> Night:
    """An added fault that changes no result is drawn again."""
    present = "+".join(accepted)
    while True:
        name = draw.choice(sorted(set(faults) - set(accepted)))
        further = draw.sample(FURTHER_TRAITS, draw.randint(0, 1))
        added = {
            "same": "",
            "outside": name,
            "inside": "@".join([name, *faults[draw.choice(accepted)], *further]),
            "broken": draw.choice(BREAKAGES) + "@",
        }[kind]
        question = (BIN / "convfuzz-bench", "observable", BIN / "convfuzz-worker-planted")
        if not added or json.loads(run(CORES, *question, present, added)):
            return Night(kind, present, added, draw.randrange(2**32))


def team(seed: int) -> list[Night]:
    draw = random.Random(seed)
    faults = json.loads(run(CORES, BIN / "convfuzz-bench", "faults"))
    accepted = draw.sample(sorted(faults), draw.randint(1, 5))
    nights = []
    with tempfile.TemporaryDirectory() as work:
        first, state = Path(work, "first"), Path(work, "state")
        if play(first, "+".join(accepted), seed) != 1:
            raise SystemExit(f"ci/bench: the first night with {accepted} was not red")
        run(CORES, BIN / "convfuzz", "accept", first / "last", "--known", first / "known.toml")
        for kind in NIGHTS:
            night = draw_night(kind, accepted, faults, draw)
            shutil.rmtree(state, ignore_errors=True)
            shutil.copytree(first, state)
            tonight = "+".join(filter(None, [night.accepted, night.added]))
            nights.append(night._replace(code=play(state, tonight, night.seed, "--max-findings=1")))
            if nights[-1].code != (0 if kind == "same" else 1):
                print(f"After seed {seed}: {nights[-1]}", file=sys.stderr, flush=True)
    return nights


def trust(seed: int) -> list[Row]:
    with ThreadPoolExecutor(len(CORES)) as pool:
        teams = pool.map(team, range(seed * TEAMS, (seed + 1) * TEAMS))
        nights = [night for played in teams for night in played]

    def row(measure: str, kinds: set[str], least: float, most: float, target: str) -> Row:
        codes = [night.code for night in nights if night.kind in kinds]
        # Exit 3 finds no fault, yet it spoils a night that has none.
        red = codes.count(1) if least else len(codes) - codes.count(0)
        share = red / len(codes)
        return Row(
            measure, f"{red} of {len(codes)}", f"{share:.1%}", target, least <= share <= most
        )

    return [
        row("Red nights with an added fault", {"inside", "outside"}, 0.99, 1, "99%"),
        row("Of those, with the fault inside an accepted trigger", {"inside"}, 0.99, 1, "99%"),
        row("Red nights with every case broken", {"broken"}, 1, 1, "all"),
        row("Red nights with only a new seed", {"same"}, 0, 0.02, "at most 2%"),
    ]
