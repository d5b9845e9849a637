from __future__ import annotations

from convfuzz.grouping import Grouping


def prepare(grouping, count, bad, is_named):
    """The sizes of the groups that were tried, and the indices that were prepared."""
    sizes, prepared = [], []

    def together(group):
        sizes.append(len(group))
        if culprits := [index for index in group if index in bad]:
            return culprits if is_named else group
        prepared.extend(group)
        return []

    grouping.prepare(list(range(count)), together)
    return sizes, prepared


def test_a_problem_that_is_named_leaves_its_group_and_the_rest_go_on():
    _, prepared = prepare(Grouping(overhead=1000), 8, {1}, is_named=True)
    assert 1 not in prepared
    assert len(set(prepared)) == len(prepared) >= 6


def test_groups_grow_where_nothing_fails_and_end_where_much_does():
    sound, broken = Grouping(overhead=2), Grouping(overhead=2)
    for _ in range(20):
        large, _ = prepare(sound, 32, set(), is_named=False)
        small, prepared = prepare(broken, 32, set(range(0, 32, 2)), is_named=False)
        assert not prepared
    assert max(large) >= 16
    assert max(small, default=1) <= 2
