"""Splitting a batch, with no git: a commit here is the names of the entries in it, one letter each."""

from string import ascii_lowercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyberlegion.legion.landing.batching import Batch, Setback
from cyberlegion.legion.landing.record import Cause, Checks, Landing

TWENTY = ascii_lowercase[:20]


class Model:
    """`red` and `conflicts` are sets of letters that can't be together. `own` maps an entry to such a set."""

    def __init__(self, names, red=(), conflicts=(), overlaps="", own=None, tip="_", repair=None, flakes=()):
        self.own = own or {}
        checks = Checks("check", None, 0)
        self.entries = [
            Landing(name, "", "", name, name, checks, "", own_check=name if name in self.own else None)
            for name in names
        ]
        self.red, self.conflicts, self.overlaps = red, conflicts, set(overlaps)
        self.repair, self.flakes, self.at = repair, list(flakes), tip
        self.outcomes, self.checked, self.passed, self.merges = {}, [], set(), 0

    def settle(self):
        Batch(self, {}).settle()
        return self

    def others(self):
        return {name: outcome for name, outcome in self.outcomes.items() if outcome != "landed"}

    def waiting(self):
        return [entry for entry in self.entries if entry.id not in self.outcomes]

    def tip(self):
        return self.at

    def merge(self, base, entry):
        self.merges += 1
        if entry.id in base:
            return base
        if any(set(each) <= set(base + entry.id) for each in self.conflicts):
            return Setback(Cause.CONFLICT, "")
        return base + entry.id

    def obstacle(self, tip, commit):
        return Setback(Cause.OVERLAP, "") if self.overlaps & set(commit) else None

    def check(self, commit, entries):
        self.checked.append(commit)
        if commit in self.flakes:
            self.flakes.remove(commit)
            return Setback(Cause.RED, "")
        if self.repair not in set(commit) and any(set(each) <= set(commit) for each in self.red):
            return Setback(Cause.RED, "")
        for entry in entries:
            if entry.own_check and set(self.own[entry.id]) <= set(commit):
                return Setback(Cause.RED, "", own_check=entry.own_check)
        self.passed.add(commit)
        return None

    def land(self, entries, tip, commit, *, flaky):
        assert (tip, commit in self.passed) == (self.at, True)
        self.at = commit
        self.outcomes |= {entry.id: "flaky" if flaky else "landed" for entry in entries}

    def turn_down(self, entry, setback, tip, commit=None):
        self.outcomes[entry.id] = setback.cause


def test_twenty_green_take_one_check():
    model = Model(TWENTY).settle()
    assert (model.checked, model.others()) == ([f"_{TWENTY}"], {})


@pytest.mark.parametrize("culprit", TWENTY)
def test_one_culprit_of_twenty_takes_nine_at_most_and_only_its_tree_is_checked_twice(culprit):
    model = Model(TWENTY, red=[culprit]).settle()
    assert model.others() == {culprit: Cause.RED}
    assert len(model.checked) <= 9
    assert [each[-1] for each in set(model.checked) if model.checked.count(each) > 1] == [culprit]


def test_a_red_own_check_leads_straight_to_its_owner_and_never_to_the_bare_target():
    model = Model(TWENTY, own={"k": "k", "c": "!"}).settle()
    assert (model.others(), len(model.checked)) == ({"k": Cause.RED}, 5)
    assert Model("a", own={"a": "_"}).settle().checked == ["_a", "_a"]


def test_a_red_target_is_checked_once_and_blames_nobody():
    model = Model(TWENTY, red=["_"]).settle()
    assert set(model.outcomes.values()) == {Cause.TARGET_RED}
    assert (model.checked.count("_"), len(model.checked)) == (1, 45)


def test_work_that_a_red_target_has_already_is_not_checked_for_each_entry():
    model = Model("abcd", red=["_"], tip="_abcd").settle()
    assert (set(model.outcomes.values()), len(model.checked)) == ({Cause.TARGET_RED}, 2)


def test_an_entry_that_repairs_a_red_target_lands():
    assert Model("ar", red=["_"], repair="r").settle().others() == {}


def test_a_lone_red_that_passes_the_second_time_is_flaky():
    assert Model("ab", flakes=["_ab"]).settle().outcomes == {"a": "landed", "b": "flaky"}


def test_an_obstacle_in_everyones_way_costs_no_check_and_few_merges():
    model = Model(TWENTY, overlaps="_").settle()
    assert (set(model.outcomes.values()), model.checked) == ({Cause.OVERLAP}, [])
    assert model.merges < 40


GROUPS = st.lists(st.text("abcdefgh", min_size=1, max_size=2), max_size=4)


@given(GROUPS, GROUPS, st.text("abcdefgh", max_size=2), st.text("abcdefgh", max_size=2))
def test_the_outcome_is_that_of_landing_one_by_one(red, conflicts, overlaps, failing_own):
    tip, expected = {"_"}, {}
    for name in "abcdefgh":
        if any(set(each) <= tip | {name} for each in conflicts):
            expected[name] = Cause.CONFLICT
        elif name in overlaps:
            expected[name] = Cause.OVERLAP
        elif name in failing_own or any(set(each) <= tip | {name} for each in red):
            expected[name] = Cause.RED
        else:
            tip.add(name)

    model = Model("abcdefgh", red, conflicts, overlaps, {name: name for name in failing_own}).settle()

    assert (model.others(), set(model.at)) == (expected, tip)
