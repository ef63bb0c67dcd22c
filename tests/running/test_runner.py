"""The runner, with commands and the stand-in agent for workers."""

import json
import os
import signal

import pytest

from tests.running.plans import failing
from tests.support.git import git
from tests.support.mail import in_trouble, sql
from tests.support.scripts import is_running
from tests.support.stand_in_agent import StandIn, install
from tests.support.waiting import until

WAIT = "until test -e @/go; do sleep 0.05; done"


def task(key, command=None, **rest):
    return {"key": key, "command": command or f"echo {key} > {key}", **rest}


def test_tasks_land_in_order_and_leave_nothing_behind(plan):
    second_time = 'echo "$CYBERLEGION_TASK $CYBERLEGION_ATTEMPT" >> c; test $CYBERLEGION_ATTEMPT = 2'
    plan.write(
        task("a"), task("b", "cat a > b", after="a"), task("c", second_time), check="true", squash=True
    )
    assert plan.run() == "finished"
    assert (plan.file("b"), plan.file("c")) == ("a", "c 2")
    assert plan.outcomes("c") == ["exited", "done"]
    plan.assert_cleared()
    saved = git(plan.repo, "for-each-ref", "--format=%(refname)", "refs/cyber-mux/saved").split()
    assert [git(plan.repo, "show", f"{ref}:c", check=False) for ref in saved] == ["c 1"]
    report = plan.lead.json("task", "report")
    assert (report["saved"], report["directCommits"]) == (saved, [])
    assert saved[0] in plan.lead.run("task", "report").stdout
    assert saved[0] in plan.lead.run("task", "show", "c", "--format=json").stdout
    # Each ended while its watcher still gave way to other starts.
    assert sql(plan.lead, "SELECT count(*) FROM units WHERE plan NOTNULL AND time_used > 0") == [(4,)]
    assert plan.subjects() == []
    assert sql(plan.lead, "SELECT event FROM task_events WHERE task ISNULL") == [("run",), ("end",)]


@pytest.mark.lengthy
def test_hopeless_tasks_are_parked_with_their_work_and_the_rest_goes_on(plan):
    plan.write(
        task("crash", "echo $CYBERLEGION_ATTEMPT > edit; echo boom; exit 3", attempts=2),
        task("slow", "sleep 60", deadline="0.3s", attempts=1),
        task("red", "touch bad", attempts=1),
        task("idle", "true", attempts=1),
        task("after", after="crash"),
        task("fine"),
        {"key": "mine"},
        check="test ! -e bad",
    )
    assert plan.run() == "nothing-to-start"
    outcomes = [plan.outcomes(key) for key in ("crash", "slow", "red", "idle", "after", "fine", "mine")]
    assert outcomes == [["exited"] * 2, ["deadline"], ["check-failed"], ["no-change"], [], ["done"], []]
    assert sql(plan.lead, "SELECT DISTINCT detail FROM attempts WHERE outcome = 'exited'") == [("boom",)]
    branches = plan.column("branch")
    assert (plan.file("edit", branches["crash"]), plan.file("bad", branches["red"])) == ("2", "")
    assert (branches["slow"], branches["idle"]) == (None, None)
    assert len([subject for subject in plan.subjects() if "claimed" not in subject]) == 4


@pytest.mark.lengthy
def test_a_killed_runners_units_are_adopted_and_a_second_runner_is_refused(plan):
    plan.write(task("a", f"echo run >> @/runs; {WAIT}; touch a"), task("b"))
    first = plan.start(max_units=1)
    plan.until_there("runs")
    assert "has a runner already" in plan.run()
    assert plan.column("state")["b"] == "ready"
    first.kill()
    first.wait()
    plan.start()
    plan.until("b", "done")
    (plan.folder / "go").touch()
    assert plan.ending() == "finished"
    assert (plan.folder / "runs").read_text() == "run\n"
    plan.assert_cleared()


@pytest.mark.lengthy
def test_a_lost_multiplexer_costs_no_attempt(plan):
    plan.write(task("a", f"touch a @/began; {WAIT}", attempts=1))
    first = plan.start()
    plan.until_there("began")
    first.kill()
    plan.tmux.restart()
    plan.lead = plan.lead.but(**plan.tmux.env_of(plan.tmux.first_pane))
    (plan.folder / "go").touch()
    assert plan.run() == "finished"
    assert (plan.outcomes("a"), plan.column("attempts")) == (["stopped", "done"], {"a": 1})
    plan.assert_cleared()


@pytest.mark.lengthy
@pytest.mark.parametrize("how", ["stopped", "interrupted", "time-limit", "no runner"])
def test_a_stop_keeps_the_work_and_costs_no_attempt(plan, how):
    plan.write(task("a", f"echo half > a; touch @/began; {WAIT}"))
    runner = plan.start(seconds=3 if how == "time-limit" else None)
    plan.until_there("began")
    if how == "interrupted":
        runner.send_signal(signal.SIGINT)
    elif how != "time-limit":
        if how == "no runner":
            runner.kill()
        plan.lead.json("task", "stop")
    assert plan.ending() == ("" if how == "no runner" else how)
    assert (plan.column("state"), plan.column("attempts")) == ({"a": "ready"}, {"a": 0})
    branch = plan.column("branch")["a"]
    assert plan.file("a", branch) == "half"
    plan.assert_cleared(branch)


@pytest.mark.lengthy
def test_a_stop_does_not_wait_for_a_set_up(plan):
    plan.write(task("a"), setup=f"touch @/began; {WAIT}")
    runner = plan.start()
    plan.until_there("began")
    runner.send_signal(signal.SIGINT)
    assert plan.ending() == "interrupted"
    assert plan.column("attempts") == {"a": 0}
    plan.assert_cleared(*filter(None, plan.column("branch").values()))


@pytest.mark.lengthy
def test_a_full_hub_is_waited_for_and_a_cancelled_tasks_unit_is_closed(plan):
    git(plan.repo, "config", "cyberlegion.maxUnits", "1")
    plan.write(task("a", f"touch @/began; {WAIT}"), task("b"))
    plan.start()
    plan.until_there("began")
    assert plan.outcomes("b") == []
    plan.lead.json("task", "cancel", "a")
    assert plan.ending() == "finished"
    assert plan.outcomes("b") == ["done"]
    plan.assert_cleared()


@pytest.mark.lengthy
def test_a_worker_whose_watcher_is_killed_is_replaced(plan):
    plan.write(task("a", "touch a; test $CYBERLEGION_ATTEMPT = 2 || { sleep 0.3; kill -9 $PPID $$; }"))
    assert plan.run() == "finished"
    assert plan.outcomes("a") == ["exited", "done"]
    plan.assert_cleared()
    assert plan.subjects() == []


@pytest.mark.lengthy
def test_a_silent_agent_is_reminded_and_a_lost_login_bars_its_harness_at_no_cost(plan):
    folder = plan.folder / "bin"
    install(folder)
    plan.lead = plan.lead.but(PATH=f"{folder}{os.pathsep}{plan.lead.env['PATH']}")
    agent = StandIn(folder, "a")
    plan.write(*({"key": key, "harness": "claude", "args": [f"--name={key}"]} for key in "ab"), task("c"))
    plan.start(max_units=1)
    until(lambda: agent.log("prompt"), "the first prompt")
    agent.do("set", hold=True)
    until(lambda: len(agent.log("prompt")) == 2, "the reminder to start a turn")
    assert plan.subjects() == []
    plan.end()
    agent.do("stop")
    in_trouble(plan.lead, plan.column("unit")["a"], "login")
    assert plan.run(max_units=1) == "nothing-to-start"
    assert plan.column("state") == {"a": "parked", "b": "ready", "c": "done"}
    assert (plan.outcomes("a"), plan.column("attempts")["a"]) == (["trouble"], 0)
    assert [subject for subject in plan.subjects() if "parked" in subject] == []


@pytest.mark.lengthy
def test_a_task_that_keeps_filling_the_disk_is_parked(plan):
    plan.write(task("a", "touch junk; exit 1"))
    full = f"""
import glob
from cyberlegion.legion.running import room
room.shortage = lambda hub, plan: next(iter(glob.glob({f"{plan.repo}.worktrees/*/junk"!r})), None)"""
    assert plan.run(before=full) == "nothing-to-start"
    assert plan.outcomes("a") == ["stopped"] * 5 + ["trouble"]
    assert plan.file("junk", plan.column("branch")["a"]) == ""
    assert plan.subjects() == ["task a of p is parked"]


@pytest.mark.lengthy
def test_work_that_is_queued_when_no_lander_can_start_is_not_done_again(plan):
    plan.write(task("a", "echo once >> a"))
    assert (
        plan.run(before=failing("wake.lander_start", "start", "OSError(11, 'no process')", 2)) == "finished"
    )
    assert (plan.outcomes("a"), plan.file("a")) == (["done"], "once")
    plan.assert_cleared()


@pytest.mark.lengthy
@pytest.mark.parametrize(
    "step", [("lifecycle.launch_files", "write"), ("tasks.work", "find"), ("lifecycle.trees", "close")]
)
def test_an_unforeseen_error_in_a_thread_is_tried_again(plan, step):
    plan.write(task("a", attempts=1))
    assert plan.run(before=failing(*step, "OSError(24, 'too many open files')", 1)) == "finished"
    plan.assert_cleared()


@pytest.mark.lengthy
def test_a_unit_that_is_being_closed_keeps_its_place(plan):
    plan.write(
        task("a", "trap 'sleep 1; touch @/gone; exit' HUP TERM; touch @/began; while :; do sleep 0.05; done"),
        task("b", "cp @/gone b", attempts=1),
    )
    plan.start(max_units=1)
    plan.until_there("began")
    plan.lead.json("task", "cancel", "a")
    assert plan.ending() == "finished"


@pytest.mark.lengthy
def test_the_owner_is_told_once_of_a_hub_that_others_keep_full(plan):
    git(plan.repo, "config", "cyberlegion.maxUnits", "1")
    other = plan.lead.json("spawn", "--harness=command", "--cwd=.", "--task=wait", "--", "sleep", "60")
    plan.write(task("a"))
    plan.start(before="from cyberlegion.legion.running import room; room.PATIENCE = 0")
    until(lambda: "Plan p waits for room in the hub" in plan.subjects(), "the owner to be told")
    plan.lead.json("task", "add", "a ring")
    assert plan.subjects().count("Plan p waits for room in the hub") == 1
    plan.lead.json("unit", "close", other["id"])
    assert plan.ending() == "nothing-to-start"
    assert plan.column("state")["a"] == "done"
    assert "Plan p waits for room in the hub" not in plan.subjects()


@pytest.mark.lengthy
def test_the_token_limit_ends_the_run_and_counts_for_that_run_only(plan):
    folder, transcript = plan.folder / "bin", plan.folder / "transcript.jsonl"
    install(folder)
    plan.lead = plan.lead.but(PATH=f"{folder}{os.pathsep}{plan.lead.env['PATH']}")
    agent = StandIn(folder, "a", hold=True)
    plan.write({"key": "a", "harness": "claude", "args": ["--name=a"]}, task("b"))
    often = "from cyberlegion.legion.running import runner; runner._COUNT_TOKENS_EVERY = 0.2"
    plan.start(max_units=1, max_tokens=100, before=often)
    until(lambda: agent.log("prompt"), "the first prompt")
    answer = {"id": "m1", "usage": {"input_tokens": 60, "output_tokens": 40}}
    transcript.write_text(json.dumps({"type": "assistant", "message": answer}) + "\n")
    sql(plan.lead, "UPDATE units SET transcript = ? WHERE plan NOTNULL", str(transcript))
    assert plan.ending() == "token-limit"
    assert (plan.column("state"), plan.outcomes("a")) == ({"a": "ready", "b": "ready"}, ["stopped"])
    plan.assert_cleared()
    plan.lead.json("task", "cancel", "a")
    plan.write(task("c", "sleep 1.5; touch c"))
    assert plan.run(max_tokens=100, before=often) == "finished"


@pytest.mark.lengthy
def test_work_whose_check_keeps_killing_the_lander_is_parked(plan):
    plan.write(task("a"), check="test -e @/go || kill -9 $PPID")
    often = "from cyberlegion.legion.running import rounds; rounds._UNRUNG = 0.1"
    assert plan.run(before=often) == "nothing-to-start"
    assert plan.subjects() == ["task a of p is parked"]
    (plan.folder / "go").touch()
    plan.lead.json("task", "retry", "a")
    assert plan.run() == "finished"
    assert plan.outcomes("a") == ["done"]
    plan.assert_cleared()


@pytest.mark.lengthy
def test_a_stop_ends_the_units_even_if_the_hub_cannot_be_written(plan):
    plan.write(task("a", f"echo half > a; echo $$ > @/pid; touch @/began; {WAIT}"))
    full = failing("tasks.states", "release", "CodedError('hub-unwritable', 'the disk is full')", 1)
    runner = plan.start(before=f"from cyberlegion import CodedError{full}")
    plan.until_there("began")
    runner.send_signal(signal.SIGINT)
    assert "the plan's units were ended" in plan.ending()
    assert not is_running(int((plan.folder / "pid").read_text()))
    plan.lead.json("task", "stop")
    assert plan.file("a", plan.column("branch")["a"]) == "half"
