"""The benchmark's kernels fail where they say, and its score takes only the truth."""

import pytest

from benchmarks.faulty_kernels import FAULTS
from benchmarks.rivals import Shape, agrees


@pytest.mark.parametrize("name", FAULTS)
def test_a_kernel_fails_on_one_side_of_its_condition(name: str) -> None:
    fault = FAULTS[name]
    assert agrees(fault.kernel, Shape(**fault.passes))
    assert not agrees(fault.kernel, Shape(**fault.fails))


@pytest.mark.parametrize(
    ("trigger", "is_named"),
    [
        (["out_channels>=17"], True),
        (["out_channels>=17", "out_channels_per_group%16!=0"], True),
        (["out_channels_wide"], False),
        (["out_channels>=170"], False),
        (["out_channels>=17", "strided"], False),
        (["out_channels>=17", "out_channels%8!=0"], False),
    ],
)
def test_only_the_real_threshold_counts(trigger: list[str], is_named: bool) -> None:
    assert FAULTS["filters_16_whole_tiles"].is_named_by(trigger, "") == is_named
