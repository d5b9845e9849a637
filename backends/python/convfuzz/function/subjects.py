"""Chooses how a target is called."""

from __future__ import annotations

from convfuzz.function.functional import Function
from convfuzz.function.kernelbench import Solution
from convfuzz.function.module import Module, is_torch_module
from convfuzz.function.settings import Settings
from convfuzz.function.subject import Subject
from convfuzz.function.target import Target


def subject_of(target: Target, settings: Settings) -> Subject:
    """Raises a `TypeError` or a `ValueError` that says how to mend the target or the settings."""
    if target.model is not None:
        return Solution(target, settings)
    if is_torch_module(type(target.callable)):
        raise TypeError(f"pass the class {target.name}, since an instance's sizes cannot be varied")
    subject = (Module if isinstance(target.callable, type) else Function)(target, settings)
    if subject.settings.arrays == "numpy" and settings.device not in (None, "cpu"):
        raise ValueError(f'NumPy has no device "{settings.device}"; add arrays="torch" or "jax"')
    if subject.settings.arrays == "numpy" and settings.differentiates:
        raise ValueError(
            f"{target.name} gets NumPy's arrays, which have no gradients; "
            'annotate its input, or add arrays="torch" or "jax"'
        )
    return subject
