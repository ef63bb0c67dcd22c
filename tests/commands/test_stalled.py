"""Waits that no reply can end, and how trouble is shown. Time is staged in the hub, never waited for."""

import contextlib
import json
import shlex
from types import SimpleNamespace

import pytest

from cyberlegion import CodedError, Legion
from cyberlegion.contract.times import now
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.mail import messages
from cyberlegion.legion.operations import waiting
from tests.support.mail import in_trouble, sql


@pytest.fixture
def team(legion):
    """`lead` waits on the thread `job`, for the units that `brief` makes."""
    actor = Actor(legion.env | {"CYBERLEGION_AGENT_ID": "lead"}, str(legion.cwd))
    hub = actor.hub
    states.register(hub, "lead", "lead")

    def change(name, **columns):
        for column, value in columns.items():
            hub.change(f"UPDATE units SET {column} = ? WHERE id = ?", value, name)

    def write(sender, to, kind="mail", thread="job", **more):
        with hub.transaction(durable=False):
            parties = {"sender": sender, "sender_name": sender or "cyberlegion", "recipient": to}
            return messages.insert(hub, "text", kind=kind, thread=thread, **parties, **more).id

    def brief(name, access="edit", parent="lead", thread="job"):
        states.register(hub, name, name)
        recipe = json.dumps({"access": {"level": access}})
        change(name, spawned_by=parent, report_to=parent, thread=thread, recipe=recipe)
        change(name, status="idle", conversed=1, brief=write(parent, name, "brief", thread))

    def pass_time(seconds):
        hub.change("UPDATE messages SET sent_at = sent_at - ?", seconds * 1000)
        sql = """UPDATE units SET status_at = status_at - ?1, nudged_at = nudged_at - ?1,
                 trouble = json_set(trouble, '$.since', json_extract(trouble, '$.since') - ?1)"""
        hub.change(sql, seconds * 1000)

    def outcome(**options):
        """The error that ends the wait, or None if it would go on."""
        try:
            with contextlib.closing(
                waiting.wait(actor, threads=["job"], **options or {"max_wait": 0})
            ) as got:
                assert got.messages == []
        except CodedError as error:
            return error
        return None

    with contextlib.closing(hub):
        yield SimpleNamespace(
            change=change,
            write=write,
            brief=brief,
            pass_time=pass_time,
            outcome=outcome,
            cli=legion.but(CYBERLEGION_AGENT_ID="lead"),
        )


@pytest.mark.parametrize(
    ("cause", "first_step"),
    [("login", "nudge"), ("billing", "nudge"), ("context-full", "clear"), (None, "nudge")],
)
def test_trouble_that_is_not_retried_ends_a_wait_at_once(team, cause, first_step):
    team.brief("w", access="ask")
    in_trouble(team.cli, "w", cause, "their $(words)")
    team.write(None, "lead", "notice")

    error = team.outcome()
    trouble = {"cause": cause, "message": "their $(words)", "retryAt": None}
    awaited = [{"id": "w", "handle": "w", "status": "idle", "trouble": trouble}]
    assert error.code == "unit-stalled"
    assert error.details == {"cause": cause or "unknown", "threads": ["job"], "awaited": awaited}
    assert ((cause or "unknown") in error.message, "their" in error.message) == (True, False)
    assert error.help[0] == f"cyberlegion unit {first_step} w"
    assert error.help[-1] == "cyberlegion mail await --thread=job"


def test_passing_trouble_never_ends_a_wait_and_a_timeout_names_it(team):
    team.brief("w")
    in_trouble(team.cli, "w", "usage-limit", retry_in=7500)
    team.pass_time(600)

    assert team.outcome() is None
    error = team.outcome(timeout=0.001)
    assert (error.code, error.details["awaited"][0]["trouble"]["cause"]) == ("timed-out", "usage-limit")
    assert error.message.endswith("'w' had a model API failure (usage-limit), and tries again in 2h")


def test_a_nudge_after_the_failure_is_given_time_to_start_a_turn(team):
    team.brief("w")
    in_trouble(team.cli, "w", "login")
    team.pass_time(100)
    team.write("lead", "w")
    assert team.outcome().code == "unit-stalled"
    team.change("w", nudged_at=now())
    assert team.outcome() is None

    team.pass_time(30)
    assert team.outcome().code == "unit-stalled"
    team.change("w", status="working")
    assert team.outcome() is None


@pytest.mark.parametrize(("access", "ends"), [("read", True), ("edit", True), ("ask", False)])
def test_an_unattended_unit_that_owes_the_reply_stalls_after_a_minute(team, access, ends):
    team.brief("w", access)
    team.pass_time(30)
    assert team.outcome() is None

    team.pass_time(31)
    assert bool(team.outcome()) is ends


def test_the_help_for_an_idle_unit_prompts_it_and_the_minute_begins_again(team):
    team.brief("w")
    team.pass_time(61)
    error = team.cli.error("mail", "await", "--thread", "job")
    assert (error["code"], error["exit"], error["details"]["cause"]) == ("unit-stalled", 1, "idle")

    [sent] = team.cli.json(*shlex.split(error["help"][1])[1:])["sent"]
    assert (sent["to"], sent["thread"], team.outcome()) == ("w", "job", None)


def test_a_unit_with_work_outstanding_is_not_stalled(team):
    team.brief("w")
    team.brief("child", parent="w", thread="part")
    team.pass_time(61)
    assert team.outcome() is None

    team.change("child", status="exited")
    team.change("w", background='["b1"]')
    assert team.outcome() is None
    team.change("w", background=None)
    assert team.outcome().code == "unit-stalled"


def test_a_unit_that_had_the_last_word_owes_nothing_until_it_is_answered(team):
    team.brief("w")
    team.write("w", "lead")
    sql(team.cli, "UPDATE messages SET acked_at = 1")
    team.pass_time(61)
    assert team.outcome() is None

    team.write("lead", "w")
    team.pass_time(61)
    assert team.outcome().code == "unit-stalled"


def test_a_wait_ends_only_when_no_unit_could_answer(team):
    for name in ("gone", "asker", "locked", "idler", "busy"):
        team.brief(name)
    team.change("gone", status="exited")
    team.change("asker", status="blocked")
    team.change("busy", status="working")
    in_trouble(team.cli, "locked", "login")
    team.pass_time(61)
    assert team.outcome() is None

    team.change("busy", status="exited")
    error = team.outcome()
    assert error.code == "unit-stalled"
    assert {unit["id"] for unit in error.details["awaited"]} == {"asker", "locked", "idler"}


def test_every_view_shows_trouble_and_a_check_is_not_ok_while_a_unit_is_stuck(team):
    cli = team.cli
    for name in ("patient", "locked", "gone"):
        team.brief(name)
    assert "trouble" not in cli.toon("unit", "who")["units"][0]
    in_trouble(cli, "patient", "rate-limit", retry_in=630)
    check = cli.json("admin", "check")
    assert (check["ok"], [row["cause"] for row in check["trouble"]]) == (True, ["rate-limit"])

    in_trouble(cli, "locked", "login", "401\x1b[2J")
    in_trouble(cli, "gone", "login")
    team.change("gone", status="exited")
    rows = cli.toon()["units"]
    assert [row["trouble"] for row in rows] == [None, "rate-limit", "login", None]
    assert rows[1]["retryAt"] == check["trouble"][0]["retryAt"]
    assert "rate-limit  in 10m" in cli.run("unit", "who", "--format", "text").stdout
    own = cli.but(CYBERLEGION_AGENT_ID="locked").json("unit", "whoami")
    assert own["trouble"] == {"cause": "login", "message": "401\x1b[2J", "retryAt": None}

    done = cli.run("admin", "check", "--format", "text")
    assert (done.returncode, "\x1b" in done.stdout) == (0, False)
    assert done.stdout.split()[:2] == ["ok:", "no"]
    assert "stalled-unit" in done.stdout
    with Legion(space=str(cli.hub)) as api:
        troubles = [unit.trouble for unit in api.units()]
    assert (troubles[0], troubles[1].retry_at.tzname(), troubles[2].cause) == (None, "UTC", "login")
