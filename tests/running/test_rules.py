"""What should happen to a running task, given its unit's record."""

import json
from dataclasses import replace

import pytest

from cyberlegion.contract import times
from cyberlegion.legion.running.admission import Admission, long_wait_ends_at
from cyberlegion.legion.running.rules import (
    CLOSE_WITHIN_MS,
    REST_MS,
    WAKE_MS,
    Fail,
    HandIn,
    Park,
    Release,
    Remind,
    Wait,
    Worker,
    close_delay,
    next_step,
)
from cyberlegion.legion.tasks.record import Attempt, Outcome, Spec, State, Task
from cyberlegion.legion.units.record import Status, Unit

HOUR = 3_600_000
COMMAND = Spec("t", "b", command="true")
AGENT = Spec("t", "b", recipe={"harness": "claude"})
ATTEMPT = Attempt(**dict.fromkeys(Attempt.__dataclass_fields__) | {"unit": "u", "started_at": 1000})


def unit(status, harness="claude", **columns):
    made = Unit.__new__(Unit)
    usual = {"status_at": 2000, "recipe": "{}", "shell": "|||", "process": "|||", "conversed": 1}
    made.__dict__ |= usual | {"exit_status": None, "last_output": "the end", "harness": harness} | columns
    made.status = Status(status)
    return made


def trouble(cause, retry_at=None):
    return json.dumps({"cause": cause, "message": "no", "since": 1, "retryAt": retry_at})


def step(record, spec=AGENT, attempt=ATTEMPT, now=HOUR, **seen):
    return next_step(spec, attempt, Worker(record, **seen), now)


@pytest.mark.parametrize("status", ["starting", "active", "working", "blocked", "idle"])
def test_a_worker_that_is_slow_silent_or_waiting_for_something_is_left_alone(status):
    assert step(unit(status), now=100 * HOUR) == Wait()


def test_a_command_is_judged_by_its_exit_status():
    assert step(unit("exited", "command", exit_status=0), COMMAND) == HandIn()
    failed = Fail(Outcome.EXITED, "the command exited with status 3", "the end")
    assert step(unit("exited", "command", exit_status=3), COMMAND) == failed
    assert step(unit("exited", "command"), COMMAND).outcome is Outcome.EXITED


def test_an_agent_that_exits_has_not_finished():
    assert step(unit("exited", exit_status=0)).why == "the agent exited with status 0"


def test_a_failed_set_up_is_not_taken_for_the_command():
    record = unit("exited", "command", exit_status=2, setup_due=1, process=None)
    assert step(record, COMMAND).why == "the set-up failed with status 2"


@pytest.mark.parametrize(
    "record",
    [
        unit("exited", exit_cause="mux-gone"),
        unit("exited", exit_cause="reboot"),
        unit("exited", shell=None, process=None),
        unit("closed", status_at=500),
    ],
)
def test_what_is_not_the_workers_doing_costs_no_attempt(record):
    assert isinstance(step(record), Release)


def test_a_claim_whose_unit_never_came_to_be_is_released_but_a_persons_is_not():
    assert isinstance(next_step(AGENT, ATTEMPT, None, HOUR), Release)
    assert next_step(AGENT, replace(ATTEMPT, unit=None, claimant="ann"), None, HOUR) == Wait()


@pytest.mark.parametrize("cause", ["mux-gone", "pane-closed", "deadline"])
def test_a_command_that_exits_0_on_being_ended_is_not_done(cause):
    assert step(unit("exited", "command", exit_status=0, exit_cause=cause), COMMAND) != HandIn()


def test_a_deadline_uses_an_attempt_unless_it_passed_at_a_start_up_dialog():
    late = Fail(Outcome.DEADLINE, "it reached its deadline of 2h", "the end")
    assert step(unit("exited", exit_cause="deadline")) == late
    assert isinstance(step(unit("exited", exit_cause="deadline", conversed=0)), Park)


def test_trouble_is_waited_out_unless_nothing_will_retry():
    for cause in ("rate-limit", "server-error", "usage-limit"):
        assert step(unit("idle", trouble=trouble(cause, retry_at=9 * HOUR))) == Wait()
    for cause in ("login", "billing", "server-error"):
        assert step(unit("idle", trouble=trouble(cause))) == Park(f"claude is in trouble ({cause}): no")
    assert step(unit("idle", trouble=trouble("context-full"))).outcome is Outcome.CONTEXT_FULL


def test_an_agent_at_rest_is_reminded_once_and_then_fails():
    idle, reminded = unit("idle"), replace(ATTEMPT, reminded_at=HOUR)
    assert step(idle, now=2000, is_at_rest=True) == Wait(REST_MS / 1000)
    assert step(idle, is_at_rest=True) == Remind()
    # The reminder has yet to start a turn.
    assert step(idle, attempt=reminded, is_at_rest=True) == Wait(WAKE_MS / 1000)
    assert "woken" in step(idle, attempt=reminded, now=HOUR + WAKE_MS, is_at_rest=True).why
    again = unit("idle", status_at=HOUR + 1)
    assert step(again, attempt=reminded, now=2 * HOUR, is_at_rest=True).outcome is Outcome.SILENT


def test_an_agent_is_not_reminded_before_it_has_read_a_send_back():
    sent_back = replace(ATTEMPT, started_at=HOUR)
    assert isinstance(step(unit("idle"), attempt=sent_back, now=HOUR + 60_000, is_at_rest=True), Wait)
    assert isinstance(step(unit("idle"), is_at_rest=True, unseen_since=HOUR - 1), Wait)


def test_a_harness_is_paused_by_a_limit_a_start_up_dialog_or_its_first_start():
    task = Task(**dict.fromkeys(Task.__dataclass_fields__) | {"spec": AGENT})
    admission = Admission()
    assert admission.paused([], [task, replace(task, spec=COMMAND)]) == {"claude"}
    assert admission.paused([unit("starting")], []) == {"claude"}
    assert admission.paused([unit("blocked", conversed=0)], []) == {"claude"}
    assert admission.paused([unit("working"), unit("starting"), unit("blocked")], [task]) == set()
    assert admission.paused([unit("idle", trouble=trouble("rate-limit", 1))], []) == set()
    limited = unit("idle", "codex", trouble=trouble("usage-limit", 1))
    assert admission.paused([limited, unit("working")], []) == {"codex"}


def test_only_a_long_usage_limit_costs_a_unit_its_slot_and_the_pause_outlasts_the_unit():
    soon, later = times.now() + 30_000, times.now() + HOUR
    assert long_wait_ends_at(unit("idle", trouble=trouble("usage-limit", later))) == later
    for cause, retry_at in (("usage-limit", soon), ("usage-limit", None), ("rate-limit", later)):
        assert long_wait_ends_at(unit("idle", trouble=trouble(cause, retry_at))) is None
    admission = Admission()
    admission.pause("claude", later)
    admission.pause("codex", times.now() - 1)
    assert admission.paused([], []) == {"claude"}


def test_only_a_close_that_nothing_waits_for_gives_way_and_not_for_long():
    done = Task(**dict.fromkeys(Task.__dataclass_fields__) | {"state": State.DONE, "state_at": 1000})

    assert close_delay(done, unit("exited"), 1000) == CLOSE_WITHIN_MS / 1000
    assert close_delay(done, unit("exited"), 1000 + CLOSE_WITHIN_MS) == 0
    assert close_delay(done, unit("idle"), 1000) == 0
    assert close_delay(replace(done, state=State.READY), unit("exited"), 1000) == 0
