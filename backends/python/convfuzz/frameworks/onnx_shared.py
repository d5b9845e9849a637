"""Puts the ONNX models of several problems side by side, in one that a runtime loads once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Callable

from convfuzz import limits
from convfuzz.backend import Operator, Refusal
from convfuzz.frameworks.onnx_model import OnnxModel, Qdq
from convfuzz.problem import Problem
from convfuzz.tensor import Array

Infer = Callable[[dict[str, Array], list[str]], list[Array]]

# These end a model early, or cost more than loading it does.
_ALONE = {"impossible", "invalid_argument", "empty_batch", "size=layer", "size=streamed"}


def owners(text: str) -> list[int]:
    """The problems whose nodes or values the text names."""
    return [int(index) for index in re.findall(r"part(\d+)_", text)]


class _Recorded(Operator):
    """The outputs of each input in turn, and then of the last one again."""

    def __init__(self, runs: list[list[Array]]) -> None:
        self._runs = runs
        self._seen: set[int] = set()

    def run(self, index: int) -> list[Array]:
        is_repeat = index in self._seen and index == len(self._runs) - 2
        self._seen.add(index)
        return self._runs[index + is_repeat]


class SharedModels:
    """The models of those of a batch's problems that can share one, by their indices."""

    def __init__(
        self, problems: Sequence[Problem], qdq: Qdq | None, limited: Sequence[limits.Limit]
    ) -> None:
        assert not (qdq and qdq.pairs_everywhere), "such outputs need converting"
        self._problems = problems
        self._models: dict[int, OnnxModel] = {}
        for index, problem in enumerate(problems if len(problems) > 1 else ()):
            if not problem.traits & _ALONE:
                with suppress(Refusal):
                    limits.enforce(limited, problem)
                    self._models[index] = OnnxModel(problem, qdq, f"part{index}_")

    def by_kind(self) -> dict[object, list[int]]:
        """A runtime chooses its passes by what the whole model has, so only like models meet."""
        kinds: dict[object, list[int]] = {}
        for index, model in self._models.items():
            kind = model.code_sizes, "shape_changes" in self._problems[index].traits
            kinds.setdefault(kind, []).append(index)
        return kinds

    def merged(self, group: Sequence[int]) -> bytes:
        whole, *others = (self._models[index].proto() for index in group)
        for other in others:
            whole.graph.MergeFrom(other.graph)
        return bytes(whole.SerializeToString())

    def run(self, group: Sequence[int], infer: Infer) -> dict[int, Operator]:
        """Runs the merged model on every input, and gives each problem its share of the results."""
        models = {index: self._models[index] for index in group}
        names = [name for model in models.values() for name in model.outputs]
        feeds = {name: each for model in models.values() for name, each in model.feeds.items()}
        turns = []
        for turn in range(max(map(len, feeds.values())) + 1):
            given = {name: each[min(turn, len(each) - 1)].copy() for name, each in feeds.items()}
            turns.append(dict(zip(names, infer(given, names))))
        return {
            index: _Recorded(
                [
                    [outputs[name] for name in model.outputs]
                    for outputs in turns[: len(self._problems[index].inputs) + 1]
                ]
            )
            for index, model in models.items()
            # The model that stands alone has a check for this.
            if turns[0][model.outputs[0]].dtype == model.output_type
        }
