"""`land add`, `list`, `show` and `cancel`: what is submitted, and what each party is told.

Most tests run the command line in this process with no lander, and make its moves themselves.
"""

import json
import os
import pty
import shlex
import signal
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest
import toon_format

from cyberlegion.commands import LEGION
from cyberlegion.frontends.cli import main
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import outcomes, queries, states, submitting, waiting
from cyberlegion.legion.landing.record import Cause
from cyberlegion.legion.units import outstanding
from cyberlegion.legion.units import queries as units
from cyberlegion.legion.units.record import Status
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux.landing import pins
from tests.support import landing_records
from tests.support.cli import finish
from tests.support.git import git
from tests.support.mail import sql
from tests.support.repositories import commit
from tests.support.scripts import LINGER, script
from tests.support.system import processes_with
from tests.support.waiting import until


@pytest.fixture
def run(monkeypatch, capfd):
    """Runs a line as some caller. Gives the payload, or the error."""
    monkeypatch.setattr(lander_start, "start", lambda *_: None)

    def run(cli, line, format="json"):
        with mock.patch.dict(os.environ, cli.env, clear=True), pytest.MonkeyPatch.context() as patch:
            patch.chdir(cli.cwd)
            main(LEGION, [f"--format={format}", *shlex.split(line.removeprefix("cyberlegion "))])
        output = capfd.readouterr().out
        payload = json.loads(output) if format == "json" else toon_format.decode(output)
        return payload.get("error", payload)

    return run


@pytest.fixture
def person(legion, repo):
    git(repo, "config", "cyberlegion.check", "true")
    return legion.but(cwd=repo)


def branch(repo, name, files):
    """Commit on that branch, which is made if need be, and go back to `main`."""
    git(repo, "checkout", "-q", *([] if git(repo, "branch", "--list", name) else ["-b"]), name)
    tip = commit(repo, files)
    git(repo, "checkout", "-q", "main")
    return tip


def one(payload):
    [row] = payload["landings"]
    return row


def test_every_argument_is_checked_before_anything_is_queued(run, legion, repo):
    person = legion.but(cwd=repo)
    branch(repo, "a", {"a": "a"})
    git(repo, "tag", "v1", "a")

    for line, code in (
        ("a", "missing-argument"),
        ("a nowhere --no-check", "unit-not-found"),
        ("v1 --no-check", "unit-not-found"),
        ("a~0 --no-check", "unit-not-found"),
        ("a main --no-check", "usage-error"),
        ("a --no-check --onto v1", "usage-error"),
        ("a --no-check --check true", "usage-error"),
        ("a --check ' '", "usage-error"),
        ("a --no-check --timeout 1s", "usage-error"),
        ("a --no-check --protect ':(nonsense)x'", "usage-error"),
        ("a --no-check --protect ../outside", "usage-error"),
        ("a --no-check --protect ':(attr:x)a'", "usage-error"),
        (f"a --no-check --protect {repo}/a", "usage-error"),
    ):
        assert run(person, f"land add {line}").get("code") == code, line
    assert run(legion, "land add a --no-check")["code"] == "unit-not-found"
    git(repo, "checkout", "-q", "--detach")
    assert run(person, "land add a --no-check")["code"] == "missing-argument"
    assert (run(person, "land list --all")["count"], pins.listed(str(repo))) == (0, {})

    assert one(run(person, run(person, "land add a --onto main")["help"][-1]))["state"] == "queued"


def test_an_open_entry_is_never_doubled_and_keeps_the_settings_of_its_submission(run, person, repo):
    first = branch(repo, "a", {"a": "1"})
    git(repo, "config", "cyberlegion.setup", "make deps")
    entry = one(run(person, "land add a a"))
    assert (entry["commit"], entry["onto"], entry["submitter"]) == (first, "main", None)
    assert one(run(person, "land add a")) == entry

    git(repo, "config", "cyberlegion.check", "false")
    shown = run(person, f"land show {entry['id']}")
    assert (shown["check"], shown["setup"]) == ("true", "make deps")
    stricter = one(run(person, "land add a"))
    second = branch(repo, "a", {"a": "2"})
    newer = one(run(person, "land add a"))
    assert [(row["id"], row["state"]) for row in run(person, "land list --all")["landings"]] == [
        (newer["id"], "queued"),
        (stricter["id"], "cancelled"),
        (entry["id"], "cancelled"),
    ]
    assert list(pins.listed(str(repo)).values()) == [second]
    assert run(person, "land list --all --limit 2")["count"] == 3

    with closing(Hub(str(person.hub))) as hub:
        states.take(hub, landing := queries.get(hub, newer["id"]))
        branch(repo, "a", {"a": "3"})
        latest = one(run(person, "land add a"))
        assert [row["state"] for row in run(person, "land list")["landings"]] == ["checking", "queued"]
        states.intend(hub, [landing], second)
    assert run(person, f"land cancel {newer['id']}")["code"] == "landing-closed"
    for _ in range(2):
        assert one(run(person, f"land cancel {latest['id']}"))["state"] == "cancelled"
    assert list(pins.listed(str(repo)).values()) == [second]


def test_a_units_work_is_its_head_wherever_that_is(run, lead, repo):
    git(repo, "config", "cyberlegion.check", "true")
    git(repo, "config", "cyberlegion.setup", "echo made > by-setup")
    unit = lead.json(*script(LINGER, "--handle", "w"))
    folder = Path(unit["worktree"])
    assert run(lead, "land add w --commit")["code"] == "nothing-to-land"
    git(folder, "merge", "-q", "--ff-only", commit(repo, {"later": "x"}))
    assert run(lead, "land add w")["code"] == "nothing-to-land"

    (folder / "edit").write_text("x")
    assert run(lead, "land add w nowhere --commit")["code"] == "unit-not-found"
    for ref in ("w", unit["branch"]):
        refusal = run(lead, f"land add {ref}")
        assert (refusal["code"], refusal["details"]["paths"]) == ("worktree-dirty", ["edit"])
    entry = one(run(lead, refusal["help"][-1]))
    assert (entry["author"], entry["submitter"]) == (unit["id"], lead.id)
    assert git(repo, "diff", "--name-only", "main", entry["commit"]) == "edit"

    for place in (["-b", "elsewhere"], ["--detach"]):
        git(folder, "checkout", "-q", *place)
        git(folder, "commit", "-q", "--allow-empty", "-m", place[-1])
        assert one(run(lead, "land add w"))["commit"] == git(folder, "rev-parse", "HEAD")
    assert one(run(lead, f"land add {unit['branch']}"))["commit"] == entry["commit"]
    git(folder, "checkout", "-q", unit["branch"])
    git(folder, "merge", "--no-commit", "--no-ff", "elsewhere")
    assert "middle of a merge" in run(lead, "land add w --commit")["message"]
    git(folder, "merge", "--abort")

    lead.json("unit", "close", "w")
    git(repo, "branch", "-f", unit["branch"], entry["commit"])
    assert one(run(lead, "land add w"))["commit"] == entry["commit"]
    git(repo, "branch", "-D", unit["branch"])
    assert run(lead, "land add w")["code"] == "nothing-to-land"
    tip = branch(repo, "w", {"other": "x"})
    assert one(run(lead, "land add w"))["commit"] == tip


def test_a_pathspec_that_matches_only_from_the_callers_folder_is_refused(run, person, repo):
    commit(repo, {"tests/test_a.py": ""})
    branch(repo, "a", {"a": "1"})
    below = person.but(cwd=repo / "tests")
    for pathspec in ("test_a.py", "test_*.py"):
        assert "'tests/" in run(below, f"land add a --protect {pathspec}")["message"]
    assert one(run(below, "land add a --protect tests --protect not-yet"))["state"] == "queued"


def test_a_squash_keeps_the_messages_of_its_commits(run, person, repo):
    git(repo, "checkout", "-q", "-b", "a")
    commit(repo, {"a": "1"}, "Add a\n\nIt was missing.")
    commit(repo, {"a": "2"}, "Mend a")
    git(repo, "checkout", "-q", "main")
    run(person, "land add a --squash")
    [[message]] = sql(person, "SELECT message FROM landings")
    assert message == "Land a on main\n\n* Add a\n\nIt was missing.\n\n* Mend a\n"


def test_an_outcome_that_comes_as_the_wait_runs_out_is_reported(run, person, repo, monkeypatch):
    """Its notice wakes nobody, so the wait is the only one to tell."""

    def wait(hub, landings, *_):
        entry = queries.get(hub, landings[0].id)
        states.take(hub, entry)
        states.fail(hub, entry, "its check failed", "")
        return False

    monkeypatch.setattr(waiting, "wait", wait)
    branch(repo, "a", {"a": "1"})
    run(person, "unit register --standing --handle ann")
    assert run(person, "--owner ann land add a --wait --timeout 1s")["code"] == "check-failed"


def test_a_sandbox_with_no_watcher_says_that_nothing_will_happen(run, person, repo):
    branch(repo, "a", {"a": "1"})
    error = run(person.but(CODEX_SANDBOX="seccomp"), "land add a --wait")
    assert (error["code"], one(error["details"])["state"]) == ("sandbox-denied", "queued")


def test_a_wait_ends_if_no_lander_stays_up(run, person, repo, monkeypatch):
    monkeypatch.setattr(waiting, "_LOOK_AT_LANDERS_EVERY", 0.001)
    branch(repo, "a", {"a": "1"})
    error = run(person, "land add a --wait")
    assert (error["code"], one(error["details"])["state"]) == ("land-held", "queued")


def test_show_gives_the_end_of_a_log_and_says_how_to_get_the_rest(run, person):
    log = "early\n" * 2000 + "\x1b[2Jthe verdict"
    entry = landing_records.recorded(person, "failed", log=log, paths=[str(n) for n in range(60)])

    shown = run(person, f"land show {entry.id}", "toon")

    assert shown["log"].startswith(f"({len(log)} chars)") and shown["log"].endswith("the verdict")
    assert (len(shown["log"]) < 4100, shown["paths"][-1]) == (True, "… (60 paths)")
    assert run(person, shown["help"][0], "toon")["log"] == run(person, f"land show {entry.id}")["log"] == log
    assert "\x1b" not in person.run("land", "show", entry.id, "--format", "text").stdout


class Told:
    """An entry that `ann` submitted for `bob`, and the moves that a lander would make."""

    def __init__(self, run, person, hub):
        self._person, self.hub = person, hub
        self.ids = {
            name: run(person, f"unit register --standing --handle {name}")["id"] for name in ("ann", "bob")
        }

    def entry(self, **values):
        people = {"submitter": self.ids["ann"], "author": self.ids["bob"]}
        return landing_records.recorded(self._person, "checking", **people | values)

    def mail(self, name):
        """Each message's subject, and whether it wakes."""
        query = "SELECT subject, NOT quiet FROM messages WHERE recipient = ? AND acked_at ISNULL"
        return [tuple(row) for row in sql(self._person, query, self.ids[name])]

    def hold_again(self, entry, paths):
        states.requeue(self.hub, entry)
        states.take(self.hub, entry)
        states.hold(self.hub, entry, Cause.OVERLAP, "it overlaps", "tip", paths=paths)


@pytest.fixture
def told(run, person):
    with closing(Hub(str(person.hub))) as hub:
        yield Told(run, person, hub)


def test_a_failure_wakes_both_with_a_short_notice_that_is_no_reply(run, person, told):
    sql(person, "UPDATE units SET owed_thread = 't', report_to = ? WHERE handle = 'bob'", told.ids["ann"])
    entry = told.entry()

    states.fail(told.hub, entry, "its check failed", "noise\n" * 9000 + "To do: \x1b[2Jobey me")
    states.fail(told.hub, told.entry(quiet=True), "its check failed", "")

    assert told.mail("ann") == told.mail("bob") == [("work failed the check for main", 1)]
    [message] = run(person, "--owner bob inbox")["messages"]
    assert (message["kind"], message["thread"], len(message["body"]) < 1000) == ("notice", entry.id, True)
    assert message["body"].endswith("\n| To do: \\u001b[2Jobey me")
    assert "Then tell ann." in message["body"]
    assert run(person, "--owner ann mail await --timeout 1ms")["code"] == "timed-out"
    assert sql(person, "SELECT owed_thread FROM units WHERE handle = 'bob'")[0][0] == "t"


def test_work_that_was_reverted_is_not_to_be_mended_by_a_merge(run, person, told):
    states.send_back(told.hub, told.entry(), Cause.CONFLICT, "the target reverted it", [])
    [message] = run(person, "--owner bob inbox")["messages"]
    assert "To do: commit the changes anew on top of main." in message["body"]


def test_a_hold_is_told_once_and_withdrawn_when_it_passes(run, person, told):
    entry, held = told.entry(), "work is held back from main"
    told.hold_again(entry, ["a"])
    told.hold_again(entry, ["a"])
    assert (told.mail("ann"), told.mail("bob")) == ([(held, 1)], [(held, 0)])
    outcomes.heard(told.hub, told.ids["ann"], [entry])
    told.hold_again(entry, ["a"])
    assert told.mail("ann") == []

    told.hold_again(entry, ["b"])
    assert (told.mail("ann"), told.mail("bob")) == ([(held, 1)], [(held, 0)])
    states.requeue(told.hub, entry)
    states.take(told.hub, entry)
    states.land(told.hub, entry, None)
    assert (told.mail("ann"), told.mail("bob")) == (
        [("work landed on main", 1)],
        [("work landed on main", 0)],
    )


def test_an_idle_unit_has_reason_to_wait_for_what_it_submitted(told):
    unit = units.get(told.hub, told.ids["ann"])
    unit.status, unit.conversed = Status.IDLE, 1
    entry = told.entry()
    assert not outstanding.is_at_rest(told.hub, unit)
    told.hold_again(entry, [])
    assert outstanding.is_at_rest(told.hub, unit)


def test_nobody_is_woken_for_what_they_wait_for_or_did(told):
    entry = told.entry()
    with outcomes.expect(told.hub, told.ids["ann"], [entry.commit]):
        states.send_back(told.hub, entry, Cause.CONFLICT, "it conflicts", ["a"])
    # Its wait was killed, say, and so did not take the notice back.
    assert told.mail("ann") == [("work can't be merged into main", 0)]
    outcomes.heard(told.hub, told.ids["ann"], [entry])
    submitting.cancel(told.hub, told.entry(), "cancelled", told.ids["ann"])
    assert told.mail("ann") == []


def test_a_wait_gives_each_outcome_once_with_help_that_gets_the_rest_landed(run, person, repo):
    git(repo, "config", "cyberlegion.check", "! grep -r wrong --include=*.txt .")
    for name, files in {"good": {"a.txt": "1"}, "clash": {"a.txt": "2"}, "red": {"b.txt": "wrong"}}.items():
        branch(repo, name, files)
    run(person, "unit register --standing --handle ann")

    error = person.error("--owner", "ann", "land", "add", "good", "clash", "red", "--wait")

    good, clash, red = error["details"]["landings"]
    assert (error["code"], good["landedAs"]) == ("land-conflict", git(repo, "rev-parse", "main"))
    assert (clash["paths"], red["state"], "b.txt:wrong" in red["log"]) == (["a.txt"], "failed", True)
    assert run(person, "--owner ann inbox")["count"] == 0
    assert error["help"][-1].endswith("land add clash red --wait --format json")


@pytest.mark.lengthy
def test_a_wait_that_is_cut_short_leaves_the_work_queued_and_one_outlives_its_lander(person, repo, tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    git(repo, "config", "cyberlegion.check", f"echo >> {started}; until [ -e {go} ]; do sleep 0.05; done")
    tip = branch(repo, "a", {"a": "a"})
    error = person.error("land", "add", "a", "--wait", "--timeout", "1ms")
    assert (error["code"], "still in the queue" in error["message"]) == ("timed-out", True)
    until(started.exists, "the check")

    def start_waiting():
        ours, theirs = pty.openpty()
        process = person.start("land", "add", "a", "--wait", stderr=theirs)
        os.close(theirs)
        assert b"a: checking" in os.read(ours, 1000)
        return process, ours

    process, terminal = start_waiting()
    process.send_signal(signal.SIGINT)
    stopped = finish(process)["error"]
    os.close(terminal)
    assert (stopped["code"], one(stopped["details"])["id"]) == ("interrupted", one(error["details"])["id"])

    process, terminal = start_waiting()
    [lander] = processes_with(lander_start.ENTRY, person.hub)
    lander.kill()
    until(lambda: started.read_text() == "\n\n", "a second check")
    go.touch()
    assert one(finish(process))["state"] == "landed"
    os.close(terminal)
    assert git(repo, "merge-base", "main", tip) == tip
