"""The runner, when a worker is cut short, sent back or kept waiting."""

import os
import shlex

import pytest

from tests.support.git import git
from tests.support.mail import in_trouble, sql
from tests.support.stand_in_agent import StandIn, install
from tests.support.waiting import until

pytestmark = pytest.mark.lengthy

WAIT = "until test -e @/go; do sleep 0.05; done"
GIT = "git -c user.name=Tester -c user.email=tester.invalid"


@pytest.fixture
def plan(plan, lead, tmp_path):
    install(tmp_path / "bin")
    plan.lead = lead.but(PATH=f"{tmp_path / 'bin'}{os.pathsep}{lead.env['PATH']}")
    return plan


def agent_task(key, **rest):
    return {"key": key, "harness": "claude", "args": [f"--name={key}"], **rest}


def stand_in(plan, key):
    return StandIn(plan.folder / "bin", key, hold=True)


def until_prompted(agent, times=1):
    until(lambda: len(agent.log("prompt")) >= times, "a prompt")


def hand_in(plan, agent):
    status, *printed = agent.do("shell", shlex.join(map(str, plan.lead.argv("task", "done"))))
    assert status == 0, printed


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_an_operation_left_halfway_is_saved_and_its_worktree_goes(plan, operation):
    halfway = f"""echo base > kept; git add kept; {GIT} commit -qm base
        git checkout -q --detach; echo theirs > f; git add f; {GIT} commit -qm theirs
        theirs=$(git rev-parse HEAD); git checkout -q -; echo mine > f; git add f; {GIT} commit -qm mine
        echo stashed > kept; {GIT} {operation} --autostash $theirs; echo resolved > f; echo new > g; exit 1"""
    plan.write({"key": "a", "command": f"if test $CYBERLEGION_ATTEMPT = 1; then {halfway}; fi; echo 2 > f"})
    assert plan.run() == "finished"
    assert (plan.outcomes("a"), plan.file("f")) == (["exited", "done"], "2")
    plan.assert_cleared()
    commits = git(plan.repo, "rev-list", "--glob=refs/cyber-mux/saved").split()
    kept = git(plan.repo, "grep", "-h", "", *commits, "--", "f", "g", "kept").split()
    assert {"mine", "theirs", "resolved", "new", "stashed"} <= set(kept)
    assert git(plan.repo, "stash", "list") == ""
    assert "refs/cyber-mux/saved/" in str(plan.lead.json("task", "show", "a"))


def test_a_task_that_ends_tmux_every_time_is_parked_and_its_neighbour_lands(plan):
    # The first loss takes the test's server, and later ones that which hosts the units, under TMUX_TMPDIR.
    killer = """n=$(cat @/kills 2>/dev/null | wc -l)
        until test $n -ge 3 || test -e @/beside; do sleep 0.05; done
        rm -f @/beside; echo >> @/kills; tmux -S "${TMUX%%,*}" kill-server; sleep 60"""
    neighbour = "if test $(cat @/kills | wc -l) -lt 3; then touch @/beside; sleep 60; fi; sleep 1; touch b"
    plan.write(
        {"key": "a", "command": killer, "attempts": 1}, {"key": "b", "command": neighbour, "attempts": 1}
    )
    assert plan.run() == "nothing-to-start"
    assert plan.column("state") == {"a": "parked", "b": "done"}
    assert (plan.folder / "kills").read_text() == "\n" * 4
    assert "its multiplexer went away" in plan.column("why")["a"]


def test_a_unit_at_a_usage_limit_gives_up_its_slot_only_to_a_task_that_needs_it(plan):
    agent = stand_in(plan, "a")
    plan.write(agent_task("a"), agent_task("b"))
    plan.start(max_units=1)
    until_prompted(agent)
    agent.do("shell", "echo half > a")
    agent.do("stop")
    in_trouble(plan.lead, plan.column("unit")["a"], "usage-limit", retry_in=3600)
    # Several rounds go by while these are added, and none has a use for the slot.
    plan.lead.json("task", "add", "mine", "--key=mine")
    plan.lead.json("task", "add", "c", "--key=c", "--after=mine", "--command=touch c")
    assert plan.outcomes("a") == [None]
    plan.lead.json("task", "add", "d", "--key=d", "--command=touch d")
    plan.until("d", "done")
    assert plan.file("a", until(lambda: plan.column("branch")["a"], "the work to be kept")) == "half"
    plan.lead.json("task", "add", "e", "--key=e", "--command=touch e")
    plan.until("e", "done")
    assert (plan.outcomes("a"), plan.outcomes("b"), plan.column("attempts")["a"]) == (["stopped"], [], 0)
    assert "usage limit until" in plan.column("why")["a"]
    assert plan.runners[-1].poll() is None


def test_a_send_back_renews_the_deadline_which_then_uses_an_attempt(plan):
    agent = stand_in(plan, "a")
    plan.write(agent_task("a", deadline="4s", attempts=2, check="false"))
    plan.start()
    until_prompted(agent)
    agent.do("shell", "touch a")
    hand_in(plan, agent)
    assert plan.ending() == "nothing-to-start"
    assert (plan.outcomes("a"), plan.column("state")) == (["check-failed", "deadline"], {"a": "parked"})
    [(deadline, used)] = sql(plan.lead, "SELECT deadline, time_used FROM units WHERE plan NOTNULL")
    assert used >= deadline > 4000


def test_a_held_task_frees_its_slot(plan):
    agent = stand_in(plan, "a")
    plan.write(agent_task("a"), {"key": "b", "command": f"touch @/began; {WAIT}"}, check="false")
    plan.start(max_units=1)
    until_prompted(agent)
    assert plan.outcomes("b") == []
    agent.do("shell", "touch a")
    hand_in(plan, agent)
    plan.until_there("began")
    assert sql(plan.lead, "SELECT state FROM landings") == [("held",)]
    assert agent.do("shell", "true")[0] == 0


def test_resume_all_leaves_a_plans_unit_and_a_full_context_gets_a_fresh_one(plan):
    agent = stand_in(plan, "a")
    plan.write(agent_task("a"))
    plan.start()
    until_prompted(agent)
    first = plan.column("unit")["a"]
    agent.do("shell", "echo half > a")
    plan.end()
    agent.do("exit", 3)
    status = "SELECT status FROM units WHERE id = ?"
    until(lambda: sql(plan.lead, status, first) == [("exited",)], "the exit")
    assert first not in str(plan.lead.json("unit", "resume", "--all"))
    assert sql(plan.lead, status, first) == [("exited",)]

    plan.start()
    until_prompted(agent, 2)
    agent.do("shell", "echo more > a")
    plan.end()
    agent.do("stop")
    in_trouble(plan.lead, plan.column("unit")["a"], "context-full")
    plan.start()
    until_prompted(agent, 3)
    assert plan.file("a", plan.column("branch")["a"]) == "more"
    assert len({start["session"] for start in agent.log("started")}) == 3
    agent.do("shell", "echo whole > a")
    hand_in(plan, agent)
    assert plan.ending() == "finished"
    assert (plan.outcomes("a"), plan.file("a")) == (["exited", "context-full", "done"], "whole")
    plan.assert_cleared()
