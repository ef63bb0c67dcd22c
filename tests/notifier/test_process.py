"""The notifier as a process, and the commands around it."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import notifiers
from tests.support.confinement import behind
from tests.support.git import git
from tests.support.mail import seed, send, sql
from tests.support.scripts import LINGER, is_running, script
from tests.support.waiting import until
from tests.test_imports import HEAVY, imported

PAGE = Path(__file__).parents[2] / "docs/unattended.md"


def configure(cli, value, key="notify"):
    git(cli.cwd, "config", "--file", f"{cli.env['HOME']}/.gitconfig", f"cyberlegion.{key}", value)


def heard(cli):
    path = Path(cli.env["HOME"], "heard")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def running(cli):
    return notifiers.under(cli.hub)


@pytest.fixture
def person(legion):
    legion.json("unit", "register", "--standing")
    configure(legion, "cat >> ~/heard")
    return legion


def test_a_send_starts_the_notifier_without_loading_anything_heavy(person):
    send(person, "owner", "quiet", "--from=job", "--no-nudge")
    assert running(person) == []

    timed = behind(person, sys.executable, "-X", "importtime")
    done = timed.run("--format=json", "send", "--to=owner", "--from=job", "--body=news")

    assert json.loads(done.stdout)["sent"][0]["why"] == "no pane is attached"
    assert not imported(done.stderr) & {*HEAVY, "cyberlegion.legion.settings"}
    assert [each["body"] for each in until(lambda: heard(person), "notify to run")] == ["news"]


def test_the_notifier_is_no_part_of_its_starter_and_finds_git_without_its_path(person, tmp_path):
    me = person.json("unit", "register", "--standing", "--handle=me")["id"]
    configure(person, "cat >> ~/heard; false")

    send(person.but(PATH=str(tmp_path), CYBERLEGION_AGENT_ID=me), "owner", "news", "--from=job")

    until(lambda: heard(person), "notify to run")
    # A close would name it among the unit's survivors.
    assert ["CYBERLEGION_AGENT_ID" in each.environ() for each in running(person)] == [False]


def test_the_persons_global_setting_counts_whatever_the_starters_home(person, tmp_path):
    stranger = person.but(HOME=tmp_path / "scratch", GIT_CONFIG_GLOBAL=tmp_path / "scratch/config")

    send(stranger, "owner", "news", "--from=job")

    assert [each["body"] for each in until(lambda: heard(person), "notify to run")] == ["news"]
    assert stranger.json("mux", "doctor", "--notify")["notify"]["outcome"] == "ran"
    assert len(heard(person)) == 2


def test_inbox_filters_by_kind(ann):
    seed(ann, ["a letter"])
    seed(ann, ["a notice"], kind="notice")
    found = ann.json("inbox", "--kind=notice")
    assert ([each["body"] for each in found["messages"]], found["count"]) == (["a notice"], 1)


def test_the_doctor_reports_a_trial(legion):
    assert legion.error("--confined", "mux", "doctor", "--notify")["code"] == "confined"
    configure(legion, "cat >> ~/heard; echo refused; exit 3")
    found = legion.json("mux", "doctor", "--notify")["notify"]
    assert (found["outcome"], found["why"]) == ("failed", "it exited with status 3: refused")
    assert ([each["kind"] for each in heard(legion)], legion.hub.exists()) == (["notice"], False)


@pytest.mark.lengthy
def test_the_documented_settings_keep_text_as_text(person, tmp_path):
    """Each program is a script that records its arguments."""
    lines = re.findall(r"^git config --global cyberlegion\.notify '(\S+)( .*')$", PAGE.read_text(), re.M)
    assert [program for program, _ in lines] == ["notify-send", "osascript", "curl"]
    (tmp_path / "bin").mkdir()
    for program, _ in lines:
        (tmp_path / "bin" / program).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > ~/{program}\n')
        (tmp_path / "bin" / program).chmod(0o755)
    text = """@/etc/hosts -x "; touch ~/ran; " '$(touch ~/ran)' \\n * %s"""

    for program, rest in lines:
        # By its path, so that the real program can't be the one that runs.
        line = f"git config --global cyberlegion.notify '{tmp_path / 'bin' / program}{rest}"
        assert behind(person, "sh", "-c", line).run().returncode == 0
        send(person, "owner", "body", "--from=job", f"--subject={text}")
        until(lambda: not sql(person, "SELECT 1 FROM to_notify"), "notify to run")
        assert f"cyberlegion: job@label: {text}: body" in (tmp_path / "home" / program).read_text().split(
            "\n"
        )
    assert not (tmp_path / "home/ran").exists()
    assert person.json("mux", "doctor", "--notify")["notify"]["outcome"] == "ran"
    until(lambda: not running(person), "the notifier to leave, with nothing pending")


@pytest.mark.lengthy
def test_a_killed_notifier_is_replaced_and_none_outlasts_its_hub(person, tmp_path):
    pids = tmp_path / "home/pids"
    pids.touch()
    configure(person, "echo $$ >> ~/pids; exec sleep 600")
    send(person, "owner", "news", "--from=job")
    until(lambda: pids.read_text() and sql(person, "SELECT 1 FROM to_notify WHERE process NOTNULL"), "a run")
    [notifier] = running(person)
    notifier.kill()
    until(lambda: not is_running(notifier.pid), "its end")
    sql(person, "UPDATE to_notify SET queued_at = queued_at - 60000")
    [problem] = person.json("admin", "check")["problems"]
    assert (problem["kind"], problem["fix"]) == ("no-notifier", "cyberlegion unit prune")

    person.json("unit", "prune")
    until(lambda: len(pids.read_text().split()) == 2, "the next run")
    assert [is_running(pid) for pid in pids.read_text().split()] == [False, True]

    shutil.rmtree(person.hub)
    until(lambda: not running(person), "the notifier to leave")
    assert (any(map(is_running, pids.read_text().split())), person.hub.exists()) == (False, False)


@pytest.mark.lengthy
def test_the_owner_is_reached_when_every_unit_has_exited(lead, tmux):
    git(lead.cwd, "config", "cyberlegion.notify", f"cat >> {lead.env['HOME']}/heard")
    lead.json(*script(LINGER, "--handle=worker", "--cwd=."))
    tmux.run("kill-server")

    [message] = until(lambda: heard(lead), "notify to run")

    assert (message["toHandle"], message["subject"].split()[0]) == ("owner", "worker")
    assert message["body"].endswith("which has exited.")


@pytest.mark.lengthy
def test_a_sandboxed_sender_leaves_the_start_to_its_watcher(legion, lead):
    person = legion.but(cwd=lead.cwd)
    person.json("unit", "register", "--standing")
    outside = 'test -z "$CODEX_SANDBOX$CYBERLEGION_AGENT_ID"'
    git(lead.cwd, "config", "cyberlegion.notify", f"{outside} && cat >> {lead.env['HOME']}/heard")
    sandboxed = person.but(CODEX_SANDBOX="seatbelt")
    send(sandboxed, "owner", "first", "--from=job")
    assert running(person) == []

    worker = lead.json(*script(LINGER, "--cwd=."))
    until(lambda: heard(lead) and not running(person), "the watcher to see to it")
    send(sandboxed.but(CYBERLEGION_AGENT_ID=worker["id"]), "owner", "second")

    until(lambda: [each["body"] for each in heard(lead)] == ["first", "second"], "notify to run again")
