"""Trouble from its beginning to its end, on a real hub and a clock that the test moves."""

import json
import time

import pytest

from cyberlegion.contract.times import instant, now
from cyberlegion.legion.harnesses.failures import Cause, Failure
from cyberlegion.legion.harnesses.screens import Sight
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import owners, states, trouble
from cyberlegion.legion.mail import notices, stalls
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.tasks import states as task_states
from cyberlegion.legion.units import changes
from cyberlegion.legion.units.record import Status
from cyberlegion.legion.watcher.failing import FailureWatch
from tests.support.plan_records import Night
from tests.support.recordings import payload

HOUR = 3600
IDLE = Sight("idle", "")


class Team:
    """Records only: no unit has a process, so the test plays the hooks and the watcher."""

    def __init__(self, folder, monkeypatch):
        self._folder = folder
        self._ahead = 0
        real = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real() + round(self._ahead * 1e9))
        monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
        monkeypatch.setattr("cyberlegion.legion.wake.watcher_start.ensure", lambda *_: True)
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / "gitconfig"))
        self.hub = Hub(str(folder / "hub"))
        self.lead = self.unit("lead")
        self.owner = owners.owner_of(self.hub, self.lead)

    def unit(self, handle, **columns):
        columns = {"harness": "claude", "cwd": str(self._folder), "conversed": 1, **columns}
        with self.hub.transaction():
            unit = states.import_(self.hub, mint(), handle, Status.EXITED, columns)
            states.revive(self.hub, unit, handle)
        states.report(self.hub, unit, Status.IDLE)
        return unit

    def worker(self, handle="worker"):
        return self.unit(handle, spawned_by=self.lead.id, report_to=self.lead.id, owed_thread="task")

    def passes(self, seconds):
        self._ahead += seconds

    def fails(self, unit, cause, **facts):
        trouble.note_try(self.hub, unit)
        trouble.begin(self.hub, unit, Failure(cause, "the API's words", **facts))
        self.passes(3)
        self.watch(unit)

    def watch(self, unit):
        watch = FailureWatch(self.hub)
        watch.read(unit, IDLE)
        watch.attend(unit, None, IDLE)

    def unread(self, unit):
        return [message.subject for message in mail_queries.unread(self.hub, unit.id, None, None, None)]


@pytest.fixture
def team(tmp_path, monkeypatch):
    team = Team(tmp_path, monkeypatch)
    yield team
    team.hub.close()


def pause_of(unit):
    return (unit.trouble_facts["retryAt"] - unit.trouble_facts["failedAt"]) / 1000


def test_passing_trouble_backs_off_untold_until_twelve_hours_have_gone(team):
    unit = team.worker()
    for longest, cause in ((30, Cause.RATE_LIMIT), (60, Cause.SERVER_ERROR), (120, Cause.RATE_LIMIT)):
        team.fails(unit, cause)
        # The transcript tells of what the hook has told.
        trouble.begin(team.hub, unit, Failure(cause, "again"))
        assert longest * 0.75 <= pause_of(unit) <= longest
        assert instant(unit.trouble_facts["retryAt"]) in trouble.hold(unit)
        team.passes(longest)
        team.watch(unit)
        assert (trouble.hold(unit), trouble.due_at(unit)) == (None, None)
    assert not notices.is_due(team.hub, unit)
    assert (team.unread(team.lead), team.unread(team.owner)) == ([], [])

    team.passes(12 * HOUR)
    team.fails(unit, Cause.RATE_LIMIT)
    assert (unit.trouble_facts["retryAt"], team.unread(team.lead)) == (
        None,
        ["worker is in trouble: rate-limit"],
    )


@pytest.mark.parametrize(("value", "longest"), [("2m", 120), ("soon", 30)])
def test_the_first_pause_is_a_setting_and_a_bad_one_stops_nothing(team, tmp_path, value, longest):
    (tmp_path / "gitconfig").write_text(f"[cyberlegion]\nretryAfter = {value}\n")
    team.fails(team.lead, Cause.SERVER_ERROR)
    assert longest * 0.75 <= pause_of(team.lead) <= longest


@pytest.mark.parametrize("cause", [Cause.USAGE_LIMIT, Cause.LOGIN, Cause.BILLING])
def test_ten_workers_in_one_trouble_make_one_message_to_the_owner(team, cause):
    workers = [team.worker(f"w{number}") for number in range(10)]
    reset = {"resets_at": now() + HOUR * 1000} if cause is Cause.USAGE_LIMIT else {}
    for unit in [*workers, workers[0]]:
        team.fails(unit, cause, **reset)
    assert team.unread(team.owner) == [f"w0 is in trouble: {cause}"]
    assert len(team.unread(team.lead)) == (0 if reset else 10)

    team.passes(HOUR / 2)
    for unit in workers:
        team.watch(unit)
        assert cause in trouble.hold(unit)
        assert team.unread(team.owner)
        trouble.end(team.hub, unit)
    assert (team.unread(team.lead), team.unread(team.owner)) == ([], [])


def test_a_full_context_goes_to_the_spawner_and_a_leads_trouble_to_the_owner(team):
    team.fails(team.worker(), Cause.CONTEXT_FULL)
    assert (team.unread(team.lead), team.unread(team.owner)) == (["worker is in trouble: context-full"], [])
    team.fails(team.lead, Cause.RATE_LIMIT)
    team.fails(team.lead, Cause.SERVER_ERROR)
    assert "lead is in trouble: rate-limit" in team.unread(team.owner)
    assert "lead is in trouble: server-error" not in team.unread(team.owner)


def test_a_harness_that_continues_by_itself_is_woken_only_if_it_does_not(team):
    unit = team.worker()
    team.fails(unit, Cause.USAGE_LIMIT)
    reset = now() + HOUR * 1000
    trouble.begin(team.hub, unit, Failure(Cause.USAGE_LIMIT, "", reset, continues=True))
    assert unit.trouble_facts["retryAt"] == reset
    team.passes(HOUR + 120)
    team.watch(unit)
    assert not unit.nudged_at
    team.passes(240)
    team.watch(unit)
    assert unit.nudged_at


def test_a_retry_that_cannot_be_started_is_told_of_and_still_goes_ahead_when_it_can(team):
    unit = team.worker()
    team.fails(unit, Cause.RATE_LIMIT)
    team.passes(30)
    team.watch(unit)
    changes.set_wake_report(team.hub, unit, json.dumps([0, unit.nudged_at, "deferred", "it has a draft"]))
    team.passes(500)
    team.watch(unit)
    assert (stalls.cause(team.hub, unit, team.lead.id, []), team.unread(team.lead)) == (None, [])
    assert stalls.trouble_in_words(unit).endswith("its next try is due, but has not begun")

    team.passes(101)
    team.watch(unit)
    team.watch(unit)
    assert (stalls.cause(team.hub, unit, team.lead.id, []), trouble.hold(unit)) == ("rate-limit", None)
    [notice] = mail_queries.unread(team.hub, team.lead.id, None, None, None)
    for words in (notice.body, stalls.trouble_in_words(unit)):
        assert "could not be woken to try again, since it has a draft" in words

    trouble.note_try(team.hub, unit)
    assert stalls.trouble_in_words(unit).endswith("is trying again now")
    team.fails(unit, Cause.RATE_LIMIT)
    assert (45 <= pause_of(unit) <= 60, team.unread(team.lead)) == (True, [])


def test_only_a_nudge_from_after_the_failure_lifts_the_hold(team):
    unit = team.worker()
    changes.set_nudge(team.hub, unit, now() - 1)
    team.fails(unit, Cause.LOGIN)
    assert "login" in trouble.hold(unit)
    changes.set_nudge(team.hub, unit, now())
    assert trouble.hold(unit) is None


def test_a_try_that_ends_with_no_word_ends_the_trouble(team):
    unit = team.worker()
    team.fails(unit, Cause.LOGIN)
    trouble.note_try(team.hub, unit)
    assert unit.trouble_facts["retryAt"]
    team.passes(3)
    team.watch(unit)
    assert (unit.trouble, team.unread(team.owner)) == (None, [])


def test_an_exit_ends_it_and_a_return_withdraws_its_notices(team):
    unit = team.worker()
    team.fails(unit, Cause.LOGIN)
    states.exit_(team.hub, unit, None)
    assert unit.trouble is None
    assert "worker is in trouble: login" in team.unread(team.owner)
    with team.hub.transaction():
        states.revive(team.hub, unit, unit.handle)
    states.report(team.hub, unit, Status.IDLE)
    team.passes(3)
    team.watch(unit)
    assert "worker is in trouble: login" not in team.unread(team.owner)


@pytest.mark.parametrize("cause", [Cause.LOGIN, Cause.CONTEXT_FULL])
def test_a_close_withdraws_the_notices_of_that_unit_alone(team, cause):
    first, second = team.worker("first"), team.worker("second")
    for unit in (first, second):
        team.fails(unit, cause)
    notices.of_unwoken(team.hub, first, "it has a draft", team.lead.id, "task")
    shared = team.unread(team.owner)

    states.close(team.hub, first)
    assert (team.unread(team.lead), team.unread(team.owner)) == ([f"second is in trouble: {cause}"], shared)
    states.close(team.hub, second)
    assert (team.unread(team.lead), team.unread(team.owner)) == ([], [])
    assert notices.escalating(team.hub) == {}


def test_the_notice_that_parked_tasks_outlasts_their_units_until_they_are_taken_up(team, repo):
    night = Night(team.hub, repo, a=[], b=[])
    bystander = team.worker()
    for key in ("a", "b"):
        unit = team.unit(key, plan=night.plan.id)
        assert task_states.claim(team.hub, night[key], unit.id, night.plan.base)
        team.fails(unit, Cause.LOGIN)
        task_states.park_for_trouble(team.hub, night[key], "login", is_told=True)
        states.close(team.hub, unit)
    team.fails(bystander, Cause.LOGIN)
    states.close(team.hub, bystander)

    for key in ("a", "b"):
        assert team.unread(team.owner) == ["a is in trouble: login"]
        task_states.cancel(team.hub, night[key], "no")
    assert team.unread(team.owner) == []


def test_the_transcript_serves_where_no_hook_fires_but_not_for_an_earlier_turn(team, tmp_path):
    path = tmp_path / "transcript.jsonl"
    row = payload(
        "claude-transcript-usage-limit", apiError=None, error="server_error", timestamp=instant(now())
    )
    path.write_text(f"{json.dumps(row)}\n")
    changes.set_transcript(team.hub, team.lead, str(path))
    states.report(team.hub, team.lead, Status.WORKING)
    team.watch(team.lead)
    assert (team.lead.status, team.lead.trouble_facts["cause"]) == ("idle", "server-error")

    team.passes(1)
    trouble.end(team.hub, team.lead)
    team.watch(team.lead)
    assert team.lead.trouble is None


def test_a_failure_that_is_not_understood_is_quoted_in_the_idle_notice(team):
    unit = team.worker()
    team.fails(unit, None)
    assert (unit.trouble, states.lasted(team.hub, unit)) == (None, True)
    [notice] = mail_queries.unread(team.hub, team.lead.id, None, None, None)
    assert (notice.subject, "the API's words" in notice.body) == ("worker is idle without replying", True)
