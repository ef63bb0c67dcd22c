"""Withdrawal, escalation and the queue of `notify`, with the notifier's rounds made in this process."""

import contextlib
import json
import os

import pytest

from cyberlegion.contract.times import now
from cyberlegion.legion.admin import backups, checking
from cyberlegion.legion.harnesses import screens
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import owners, registering, states
from cyberlegion.legion.mail import messages, notices
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.notifier import command, loop, queue, running
from cyberlegion.legion.notifier.escalation import Escalator
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.record import Status
from cyberlegion.legion.wake import notifier_start
from tests.support import recordings
from tests.support.git import git
from tests.support.scripts import is_running
from tests.support.waiting import until


class Team:
    def __init__(self, folder):
        self.folder = folder
        self.hub = Hub(str(folder / "hub"))
        self.owner = registering.register_standing(self.hub, "owner", str(folder))
        self.lead = self.unit("lead")
        self.worker = self.unit("worker", self.lead)

    def unit(self, handle, spawner=None, **columns):
        unit = states.register(self.hub, mint(), handle)
        if spawner:
            columns |= {"spawned_by": spawner.id, "report_to": spawner.id, "owed_thread": "job"}
            columns |= {"recipe": "{}", "conversed": 1}
        return self.set(unit, **columns)

    def set(self, unit, **columns):
        for name, value in columns.items():
            self.hub.change(f"UPDATE units SET {name} = ? WHERE id = ?", value, unit.id)
        queries.refresh(self.hub, unit)
        return unit

    def configure(self, key, value):
        git(self.folder, "config", "--file", os.environ["GIT_CONFIG_GLOBAL"], f"cyberlegion.{key}", value)

    def rest(self, status, unit=None):
        states.report(self.hub, unit or self.worker, status)
        assert states.lasted(self.hub, unit or self.worker, "rm -r build")

    def unread(self, unit):
        return mail_queries.unread(self.hub, unit.id, None, None, None)

    def escalate(self):
        Escalator(self.hub).attend()
        return self.unread(self.owner)

    def mail(self, body="news", **columns):
        columns = {"kind": "mail", "sender_name": "x", "recipient": self.owner.id, "thread": "t", **columns}
        return messages.insert(self.hub, body, **columns)

    def notify(self, done=None, hub=None):
        hub = hub or self.hub
        with running.Runner(hub, lambda: None) as runner:
            until(lambda: runner.attend() or (done() if done else not queue.due(hub)), "the runs")

    def heard(self, name="heard"):
        path = self.folder / name
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.fixture
def team(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("HEARD", str(tmp_path / "heard"))
    team = Team(tmp_path)
    yield team
    team.hub.close()


@pytest.mark.parametrize("status", [Status.BLOCKED, Status.IDLE])
def test_what_has_passed_is_withdrawn_from_lead_and_owner_and_told_again_if_it_recurs(team, status):
    team.configure("escalateAfter", "0")
    team.mail(recipient=team.worker.id)
    team.rest(status)
    assert len(team.escalate()) == len(team.unread(team.lead)) == 1

    states.report(team.hub, team.worker, Status.WORKING)

    assert team.hub.rows("SELECT 1 FROM messages WHERE kind = 'notice'") == []
    team.rest(status)


def test_a_notice_that_a_hook_has_shown_stays_readable_once_withdrawn(team):
    team.rest(Status.BLOCKED)
    [notice] = team.unread(team.lead)
    assert notice.body.endswith("It asks:\nrm -r build")
    messages.mark_surfaced(team.hub, [notice])

    states.report(team.hub, team.worker, Status.WORKING)

    assert mail_queries.get(team.hub, notice.id).acked_at


def test_ten_units_with_one_cause_make_one_message_until_it_has_passed_for_all(team):
    workers = [team.unit(f"w{number}", team.lead) for number in range(10)]

    def fail(unit):
        owners.tell(team.hub, unit, "needs a login", "401", topic="login", once="claude", spawner_too=True)

    for unit in workers:
        fail(unit)
    states.exit_(team.hub, team.lead, None)
    assert (len(team.escalate()), len(team.unread(team.lead))) == (1, 10)
    for unit in workers[:-1]:
        notices.withdraw(team.hub, unit, "login")
    assert (len(team.unread(team.owner)), len(team.unread(team.lead))) == (1, 1)
    notices.withdraw(team.hub, workers[-1], "login")
    assert team.unread(team.owner) == []

    fail(workers[0])
    messages.mark_acked(team.hub, team.unread(team.owner))
    fail(workers[1])
    assert team.unread(team.owner) == []
    for unit in workers[:2]:
        team.set(unit, status="exited", status_at=now() - 7_200_000)
    fail(workers[2])
    assert len(team.unread(team.owner)) == 1


def test_a_notice_that_is_shown_and_never_acked_goes_to_the_owner_in_time_and_once(team):
    team.rest(Status.IDLE)
    messages.mark_surfaced(team.hub, team.unread(team.lead))
    assert team.escalate() == []

    team.hub.change("UPDATE messages SET sent_at = sent_at - 600000")
    team.escalate()
    [copy] = team.escalate()

    assert (copy.subject, copy.thread) == ("worker is idle without replying", "job")
    assert copy.body.endswith("This went to lead, which has not read it within 10m.")


@pytest.mark.parametrize("before", [True, False])
@pytest.mark.parametrize(
    ("columns", "why"),
    [
        ({"status": "exited"}, "has exited"),
        ({"status": "closed"}, "is closed"),
        ({"status": "blocked", "status_at": 1}, "is blocked"),
        ({"trouble": '{"cause": "login"}'}, "is in trouble (login)"),
    ],
)
def test_the_owner_is_told_at_once_if_the_spawner_cannot_act(team, columns, why, before):
    if before:
        team.set(team.lead, **columns)
    team.rest(Status.BLOCKED)
    if not before:
        assert team.escalate() == []
        team.set(team.lead, **columns)

    [copy] = team.escalate()
    assert copy.body.endswith(f"which {why}.")


@pytest.mark.parametrize("case", ["acked", "closed", "the owner's own"])
def test_what_was_dealt_with_is_not_escalated(team, case):
    team.configure("escalateAfter", "0")
    worker = team.unit("own", team.owner) if case == "the owner's own" else team.worker
    states.exit_(team.hub, worker, None, 3)
    told = team.unread(team.owner)
    if case == "acked":
        messages.mark_acked(team.hub, team.unread(team.lead))
    elif case == "closed":
        states.close(team.hub, worker)

    assert len(team.escalate()) == len(told)
    assert notices.escalating(team.hub) == {}


def test_notify_gets_each_message_in_order_as_text_but_none_that_is_quiet_or_old(team):
    team.mail("before it was set")
    team.notify()
    team.mail("a day old")
    team.hub.change("UPDATE to_notify SET queued_at = queued_at - 90000000")
    team.configure("notify", 'cat >> "$HEARD"; echo "$CYBERLEGION_SUMMARY" > "$HEARD.line"')
    team.mail("quiet", quiet=1)
    team.mail("not for a person", recipient=team.lead.id)
    subject = "$(touch ran) `touch ran`"
    sent = [team.mail(f"line\n{number}\x1b", subject=subject).id for number in range(3)]

    team.notify()

    assert team.heard() == [mail_queries.get(team.hub, each).describe() for each in sent]
    assert (team.folder / "heard.line").read_text() == f"cyberlegion: x@label: {subject}: line 2\n"
    assert not (team.folder / "ran").exists()
    assert not notifier_start.has_work(team.hub)


def test_notify_is_read_in_the_repository_concerned_else_in_the_standing_units(team, repo):
    git(team.folder, "init", "-q", "mine")
    team.set(team.owner, repo=str(team.folder / "mine"))
    git(team.folder / "mine", "config", "cyberlegion.notify", 'cat >> "$HEARD"')
    team.set(team.worker, repo=str(repo))
    team.mail("no setting there", sender=team.worker.id)
    team.notify()
    git(repo, "config", "cyberlegion.notify", 'cat >> "$HEARD.shop"')
    team.mail("mail", sender=team.worker.id)
    team.mail("a label's")
    owners.tell(team.hub, team.worker, "is stuck", "a unit's")
    owners.announce(team.hub, team.owner, "A plan ended", "a plan's", folder=str(repo))

    team.notify()

    assert [each["body"] for each in team.heard()] == ["no setting there", "a label's"]
    assert [each["body"] for each in team.heard("heard.shop")] == ["mail", "a unit's", "a plan's"]


def test_a_failure_is_shown_and_retried_until_it_works_or_the_mail_is_read(team):
    team.configure("notify", "echo no route >&2; exit 7")
    first, second = team.mail(), team.mail()
    team.notify(lambda: len(queue.failing(team.hub)) == 2)
    [problem] = checking.problems(team.hub)
    assert (problem["kind"], problem["what"].endswith("status 7: no route")) == ("notify-failed", True)
    assert [queue.pause_after(n) for n in (1, 2, 3, 200)] == [2000, 4000, 8000, 900_000]

    team.configure("notify", 'cat >> "$HEARD"')
    messages.mark_acked(team.hub, [first])
    team.hub.change("UPDATE to_notify SET retry_at = 0")
    team.notify()

    assert [each["id"] for each in team.heard()] == [second.id]
    assert checking.problems(team.hub) == []


def test_a_hang_holds_up_no_other_message_and_is_ended_with_all_that_it_started(team, monkeypatch):
    monkeypatch.setattr(running, "_SLOW", 0)
    hang = 'sleep 600 & echo $! > "$HEARD.pid"; wait'
    team.configure("notify", f'case $CYBERLEGION_SUMMARY in *hang) {hang};; *) cat >> "$HEARD";; esac')
    team.mail("hang")
    team.mail("next")
    child = team.folder / "heard.pid"
    team.notify(lambda: team.heard() and child.exists() and child.read_text())
    assert not is_running(child.read_text())

    monkeypatch.setattr(command, "TIMEOUT", 0.1)
    team.notify(lambda: queue.failing(team.hub))
    assert queue.failing(team.hub)[0].error == "it was ended after 100ms"


def test_a_hub_that_is_locked_for_too_long_costs_no_message_and_repeats_none(team, monkeypatch):
    for name in ("_LOOK_EVERY", "_LINGER"):
        monkeypatch.setattr(loop, name, 0)
    team.configure("notify", 'cat >> "$HEARD"')
    team.configure("escalateAfter", "0")
    team.rest(Status.BLOCKED)
    team.mail()
    attend = Escalator.attend

    def unlock_once_notify_has_run(self):
        if team.heard():
            lock.close()
        attend(self)

    monkeypatch.setattr(Escalator, "attend", unlock_once_notify_has_run)
    hub = Hub(team.hub.root, patience=0.01, creates=False)
    hub.rows("SELECT 1")
    with contextlib.ExitStack() as lock, contextlib.closing(hub):
        lock.enter_context(team.hub.transaction())
        with bells.Listener(hub, "notifier", "notifier") as bell:
            loop._serve(hub, bell)

    assert [each["kind"] for each in team.heard()] == ["mail", "notice"]


def test_a_backup_notifies_and_escalates_nothing(team):
    team.configure("notify", 'cat >> "$HEARD"')
    team.configure("escalateAfter", "0")
    team.rest(Status.BLOCKED)
    team.mail()
    backups.back_up(team.hub, str(team.folder / "copy"))

    with contextlib.closing(Hub(str(team.folder / "copy"))) as copy:
        Escalator(copy).attend()
        team.notify(hub=copy)
        assert (team.heard(), mail_queries.unread_count(copy, team.owner.id)) == ([], 1)
        assert not notifier_start.has_work(copy)


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("claude-permission", "env > env-c2.txt"),
        ("claude-permission-with-draft", "touch /home/dev/wk/ws/perm-c2-3"),
        ("claude-mcp-approval", "New MCP server found in this project: p"),
        ("codex-permission", "$ touch /home/dev/wk/ws/esc1"),
        ("copilot-permission", "env > env-p.txt"),
        ("gemini-permission", "env > env-g.txt"),
        ("opencode-permission", "$ env > env-o.txt"),
    ],
)
def test_a_dialogs_text_holds_what_it_asks_about(name, asked):
    assert asked in screens.dialog_text(screens.rows_of(recordings.screen(name))).splitlines()


def test_the_notifiers_own_global_settings_serve_where_the_persons_have_none(team, monkeypatch):
    team.configure("escalateAfter", "0")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(team.folder / "another"))
    team.configure("notify", 'cat >> "$HEARD"')
    team.rest(Status.BLOCKED)
    assert len(team.escalate()) == 1
    team.notify()
    assert len(team.heard()) == 1
