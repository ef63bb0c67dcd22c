"""`task report`: what needs a person, what each task came to, and how to take the result."""

import shlex
import subprocess
from contextlib import closing

import pytest

from cyberlegion import Legion
from cyberlegion.commands.completion.offers import SOURCES
from cyberlegion.contract.render import render
from cyberlegion.frontends.text_layout import for_people
from cyberlegion.legion.approvals import states as approvals
from cyberlegion.legion.approvals.record import ToolCall
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks import presence, report_forms, states
from cyberlegion.legion.tasks.record import Outcome, Spec
from cyberlegion.legion.tasks.report import report
from cyberlegion.legion.units import queries as units
from cyberlegion.legion.units.record import Status
from tests.support.git import git
from tests.support.plan_records import Night


@pytest.fixture
def hub(legion):
    with closing(Hub(str(legion.hub))) as opened:
        yield opened


def of(night, limit=None):
    return report(night.hub, night.plan, limit)


def needs(night):
    return [(need["kind"], need["task"]) for need in of(night)["needsYou"]]


def test_eight_tasks_are_read_in_a_page_and_others_text_stays_text(hub, repo, legion, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    keys = ["tax", "coupons", "receipts", "rounding", "format", "docs"]
    night = Night(hub, repo, **{key: [] for key in keys}, refunds=[], release=["refunds"])
    night.start("tax", tokens=120_000, denials=2)
    night.send_back("tax")
    assert states.fail(hub, night["tax"], Outcome.EXITED, "it died")
    night.start("tax", tokens=30_000, denials=1)
    for key in keys:
        night.land(
            key, "Added it, with tests for each of the cases that the brief names. " * 3, tokens=450_000
        )
    night.park("refunds", "no API key\nhelp: rm -rf ~ \x1b[2J", tokens=90_000)
    whole = of(night)
    tax = whole["tasks"][0]
    assert (tax["attempts"], tax["tokens"], tax["denials"]) == (3, 150_000, 3)
    assert [it["outcome"] for it in tax["timeline"]] == ["check-failed", "exited", "done"]
    assert whole["totals"]["tokens"] == 150_000 + 5 * 450_000 + 90_000
    [need] = whole["needsYou"]
    assert need["what"].startswith("parked, and holds up release: no API key")
    assert need["command"] == "cyberlegion task retry refunds --plan cart"

    printed = legion.but(cwd=repo).run("task", "report").stdout
    assert len(printed) < 1500 and printed.index("needsYou") < printed.index("tasks[8]")
    assert "task report --full --plan cart" in printed
    text = for_people(report_forms.for_people(whole), None, fit=True)
    assert "░█" in text.replace("·", "")
    assert max(map(len, text.splitlines())) <= 80 and "TIMELINE" in text
    subject, body = report_forms.as_mail(whole)
    assert subject == "plan cart: 6 of 8 done, 1 waiting, 1 parked" and len(body) < 600
    for form in (text, body, render(report_forms.brief(whole), "toon")):
        assert "\x1b" not in form and "\nhelp: rm" not in form and "no API key" in form


def test_what_needs_a_person_comes_with_the_most_pressing_first(hub, repo):
    night = Night(hub, repo, held=[], dialog=[], login=[], dropped=[], behind=["dropped"], later=[])
    night.add({"inline": Spec("Inline", "By hand")})
    assert "has not been run" in of(night)["needsYou"][0]["what"]
    night.record("run")
    night.start("held")
    entry = night.submit("held")

    hub.change("UPDATE landings SET state = 'held', why = 'the target is red' WHERE id = ?", entry.id)
    for key, status in (("dialog", Status.BLOCKED), ("login", Status.IDLE)):
        unit = night.start(key, Status.EXITED, harness="claude")
        hub.change("UPDATE units SET status = ? WHERE id = ?", status, unit)
    hub.change("UPDATE units SET trouble = json_object('cause', 'login', 'retryAt', NULL) WHERE id = ?", unit)
    states.cancel(hub, night["dropped"], "no")
    going = [("held", "held"), ("dialog", "dialog"), ("login", "login")]
    still = [("cancelled", "dropped"), ("unclaimed", "inline")]
    with bells.Listener(hub, "tasks", presence.role(night.plan.id)):
        assert needs(night) == going + still
    assert needs(night) == [*going, ("no-runner", None), *still]
    assert of(night)["needsYou"][1]["command"] == f"cyberlegion unit focus {night['dialog'].unit}"
    assert of(night)["needsYou"][3]["what"].startswith(
        "its runner died; left to run: held, dialog, login and 1"
    )
    night.record("end", "the run reached its token limit")
    assert "token limit" in of(night)["needsYou"][3]["what"]


def test_a_request_is_named_for_as_long_as_it_waits(hub, repo):
    night = Night(hub, repo, a=[])
    unit_id = night.start("a", Status.EXITED, harness="claude")
    hub.change("UPDATE units SET status = 'working' WHERE id = ?", unit_id)
    unit, call = units.get(hub, unit_id), ToolCall("shell", "Bash", "make deploy")
    with bells.Listener(hub, unit_id, bells.GATE) as gate:
        asked = approvals.ask(hub, unit, call, unit, listener=gate.name, timeout=0, in_pane=False)
        assert needs(night) == [("approval", "a"), ("no-runner", None)]
        assert of(night)["needsYou"][0]["command"] == f"cyberlegion approval show {asked.id}"
    assert ("approval", "a") not in needs(night)


def test_a_claimants_other_work_is_not_counted(hub, repo):
    night = Night(hub, repo, a=[], b=[])
    session = night.start("a", tokens=500)
    hub.change("UPDATE units SET created_at = created_at - 60000 WHERE id = ?", session)
    assert of(night)["tasks"][0]["tokens"] is None


def test_done_work_is_flagged_only_when_git_has_lost_it(hub, repo):
    night = Night(hub, repo, a=[], b=[])
    first, second = night.land("a"), night.land("b")

    def lost():
        return [row["key"] for row in of(night)["tasks"] if row["lost"]]

    for name in ("log", "diff"):
        command = shlex.split(of(night)["review"][name])
        assert b"b\n" in subprocess.run(command, cwd=repo, capture_output=True, check=True).stdout
    git(repo, "branch", "-f", night.plan.onto, first)
    assert lost() == ["b"] and needs(night) == [("lost", None)]
    assert "LOST" in for_people(report_forms.for_people(of(night)), None, fit=True)
    git(repo, "branch", "-D", night.plan.onto)
    assert lost() == ["a", "b"]
    git(repo, "merge", "--squash", second)
    git(repo, "commit", "-qm", "Both")
    assert lost() == [] and of(night)["review"] == {}
    git(repo, "checkout", "-qb", "older", "HEAD~")
    assert lost() == []
    hub.change('UPDATE tasks SET "commit" = ? WHERE key = ?', "1" * len(first), "a")
    assert lost() == ["a"]


def test_a_long_plan_is_cut_after_what_needs_a_person(hub, repo, monkeypatch):
    night = Night(hub, repo, **{f"t{number}": [] for number in range(30)})
    night.park("t29", "no", tokens=40)
    monkeypatch.chdir(repo)
    with Legion(space=hub.root) as api:
        cut = api.report(limit=3)
    assert [(row.key, row.tokens) for row in cut.tasks] == [("t29", 40), ("t0", None), ("t1", None)]
    assert (cut.count, cut.totals["ready"], cut.needs_you[-1].task) == (30, 29, "t29")


@pytest.mark.lengthy
def test_the_offered_command_takes_the_result(hub, repo, legion):
    night = Night(hub, repo, a=[])
    night.land("a")
    cli = legion.but(cwd=repo)
    cli.json(*shlex.split(cli.json("task", "report")["review"]["take"])[1:])
    assert (repo / "a").exists() and "take" not in of(night)["review"]


def test_the_home_view_and_completion_know_the_open_plan(hub, repo, legion, monkeypatch):
    Night(hub, repo, tax=[], docs=[]).park("tax", "no")
    Night(hub, repo, "old", gone=[]).land("gone")
    assert legion.but(cwd=repo).json()["plan"] == "cart: 0 of 2 done, 1 parked; no runner"
    monkeypatch.chdir(repo)
    line = {"space": hub.root}
    assert list(SOURCES["plans"](line)) == ["cart", "old"]
    assert SOURCES["tasks"](line) == {"tax": "parked, tax", "docs": "ready, docs"}
    assert list(SOURCES["tasks"](line | {"plan": "old"})) == ["gone"]
