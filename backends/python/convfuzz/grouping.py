"""Chooses how many problems share a model, where one that fails spoils it for all the others."""

from __future__ import annotations

from typing import Callable

# Prepares a group of problems, or returns those of them that may have spoiled it.
Together = Callable[[list[int]], list[int]]


class Grouping:
    """For one kind of model. It learns how often a problem fails."""

    def __init__(self, overhead: float) -> None:
        """`overhead` is the cost of an empty model, in units of what one problem adds."""
        self._overhead = overhead
        self._failures, self._problems = 1, 10

    def prepare(self, indices: list[int], together: Together) -> None:
        """Calls `together` on groups of `indices`. What that leaves is best prepared alone."""
        self._failures += self._try(indices, len(indices), together)
        self._problems += len(indices)

    def _try(self, indices: list[int], most: int, together: Together) -> int:
        """Returns how many groups failed, counting one that was tried again by its own parts."""
        failures = 0
        while (size := self._best_size(min(most, len(indices)))) > 1:
            group, indices = indices[:size], indices[size:]
            if not (suspects := together(group)):
                continue
            if others := [index for index in group if index not in suspects]:
                failures += 1 + self._try(others, len(others), together)
            else:
                failures += max(1, self._try(group, size // 2, together))
        return failures

    def _best_size(self, most: int) -> int:
        """A group that fails is tried again in groups of at most half its size."""
        sound = 1 - self._failures / (self._problems + self._failures)
        costs = [self._overhead + 1]  # Of each problem, by the size of its group.
        for size in range(2, most + 1):
            retry = (1 - sound**size) * min(costs[: size // 2])
            costs.append(self._overhead / size + 1 + retry)
        return costs.index(min(costs)) + 1
