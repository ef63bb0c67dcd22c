"""What is particular to the real Copilot CLI: its leave to run mail, its instructions and its hooks."""

import json
import shlex
from pathlib import Path

import pytest

from cyberlegion.contract import installation
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.allowance import MAIL
from cyberlegion.legion.harnesses.wiring import Site
from tests.e2e.team import Team
from tests.e2e.worker import Worker
from tests.support.git import git

pytestmark = pytest.mark.parametrize("harness", ["copilot"])


@pytest.mark.essential
def test_nothing_but_plain_confined_mail_runs_unprompted(rig, harness):
    team = Team(rig)
    cli = team.lead.argv()[-1]
    rig.model.on(harness, "--confined mail read", run=f"{cli} --confined mail mint")
    rig.model.on(harness, r"thread: \w{12}\b", run=f"{cli} --confined mail mint && {cli} unit who")

    unit = team.spawn(harness)

    team.until_shown(unit["pane"], rig.harnesses[harness].permission_dialog)
    assert len(rig.model.requests(harness)) == 2
    team.until_status(unit, "blocked")


def test_a_definition_reaches_the_model_and_leaves_the_worktree_clean(rig, harness):
    team = Team(rig)
    instructions = 'Answer in "rhyme".\nMind C:\\paths, $HOME and café.'
    folder = team.repo / ".agents/agents"
    folder.mkdir(parents=True)
    (folder / "poet.md").write_text(
        f"---\nharness: copilot\nmodel: other\neffort: low\n---\n{instructions}\n"
    )
    team.will_answer(harness, "write a verse", "Roses")

    unit = team.lead.json("spawn", "--agent", "poet", "--task", "write a verse", "--wait")

    request = rig.model.requests(harness)[0]
    assert (request.model, request.body["reasoning_effort"]) == ("other", "low")
    assert instructions in request.instructions
    assert git(unit["worktree"], "status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize("scope", ["project", "user"])
def test_wired_hooks_serve_a_session_that_a_person_started(rig, harness, scope, monkeypatch):
    team = Team(rig)
    hub, calls, cli = str(rig.folder / "hub"), rig.folder / "calls", installation.absolute()
    counting = rig.folder / "counting"
    counting.write_text(f'#!/bin/sh\necho "$PPID $6" >> {shlex.quote(str(calls))}\nexec {cli} "$@"\n')
    counting.chmod(0o755)
    monkeypatch.setattr(installation, "executable", lambda: [str(counting)])
    site = Site(str(team.repo) if scope == "project" else None, rig.env, hub)
    copilot = harnesses.load(harness)
    files = {own.file: own.text for own in (*copilot.wiring(site), *copilot.allowance(site, MAIL))}
    # Copilot also runs the hooks in a project's settings for Claude Code.
    claude = {"hooks": harnesses.load("claude").hook_groups(hub)}
    files[team.repo / ".claude/settings.local.json"] = json.dumps(claude)
    for file, text in files.items():
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(text)
    rig.model.on(harness, "get going", run=f"{cli} --confined mail mint")
    held = rig.model.on(harness, r"thread: \w{12}\b", run=f"{cli} --confined mail mint", hold=True)

    rig.launch(harness, team.repo, "get going")

    team.until(lambda: held.fired, "the first command to have run")
    [unit] = team.outside.json("who", "--all")["units"]
    assert (unit["harness"], unit["status"]) == ("copilot", "working")
    assert unit["handle"] in rig.model.requests(harness)[0].told
    assert "postToolUse" not in calls.read_text()
    team.lead.json("unit", "register")
    team.send(unit, "news in the turn")
    held.release()
    team.until_heard(harness, "news in the turn")
    team.until_status(unit, "idle")
    parents, events = zip(*(line.split() for line in calls.read_text().splitlines()), strict=True)
    assert len(set(parents)) == 1
    assert events.count("postToolUse") == 1
    assert "Rewake" in events
    team.send(unit, "news when idle")
    team.until_heard(harness, "news when idle")


def test_the_keys_that_change_vims_mode_leave_a_draft_whole_and_i_answers_no_dialog(rig, harness):
    team = Team(rig)
    rig.harnesses[harness].configure({"editorMode": "vim"})
    pane = team.idle_worker(harness)["pane"]
    mark = rig.folder / "mark"
    rig.model.on(harness, "a risky job", run=f"touch {mark}")
    rig.tmux.run("send-keys", "-t", pane, "-l", "a risky job")
    team.until_shown(pane, "❯ a risky job")

    for key, mode in (("Escape", "NORMAL"), ("i", "INSERT")):
        rig.tmux.run("send-keys", "-t", pane, key)
        team.until_shown(pane, f"-- {mode} --")
        assert "\n❯ a risky job\n" in rig.screen(pane)

    rig.tmux.run("send-keys", "-t", pane, "Enter")
    team.until_shown(pane, "❯ 1. Yes")
    rig.tmux.run("send-keys", "-t", pane, "i")
    # That the dialog takes a later key shows that it outlasted the `i`.
    team.press(pane, "Down")
    team.until_shown(pane, "❯ 2. Yes")
    assert not mark.exists()


def test_the_gate_holds_subagents_outlasts_the_users_settings_and_denies_when_it_breaks(rig, harness):
    rig.harnesses[harness].permit_everything()
    rig.harnesses[harness].configure({"disableAllHooks": True, "defaultMode": "plan"})
    worker = Worker(rig, harness)
    (rig.folder / "site").mkdir()
    (rig.folder / "site/sitecustomize.py").write_text(
        f"import glob, os, sys\nmarks = glob.glob({f'{worker.repo}.worktrees/*/broken'!r})\n"
        "if marks and 'gate-preToolUse' in sys.orig_argv:\n    os.remove(marks[0])\n    os._exit(1)\n"
    )
    worker.spawn("--access", "edit", "--env", f"PYTHONPATH={rig.folder / 'site'}")
    task = {"agent_type": "general-purpose", "name": "inner", "description": "Help", "prompt": "Go on"}

    worker.will(use=("task", task | {"mode": "sync"}))
    denied = worker.will(run="sh other.sh")
    worker.will_write(worker.folder / "by-subagent", "long\n" * 60_000)
    worker.will(say="Written.")
    outside = worker.will(use=("view", {"path": str(rig.folder / "site/sitecustomize.py")}))
    worker.will(run="touch broken")
    unjudged = worker.will(run="touch unjudged")

    assert worker.finish() == ["Done"]
    assert not worker.was_blocked()
    assert "not among your commands" in worker.result(denied)
    assert "orig_argv" in worker.result(outside)
    assert "Denied" in worker.result(unjudged)
    assert git(worker.folder, "status", "--porcelain") == "?? by-subagent"
    offered = {tool["function"]["name"] for tool in rig.model.requests(harness)[0].body["tools"]}
    assert not offered & {"ask_user", "exit_plan_mode"}


def test_a_branch_that_turns_hooks_off_gets_no_unit_with_an_access(rig, harness):
    worker = Worker(rig, harness)
    git(worker.repo, "switch", "--quiet", "--create", "hookless")
    worker.commit({".github/copilot/settings.json": '{"disableAllHooks": true}'})
    git(worker.repo, "switch", "--quiet", "main")

    spawn = ("spawn", "--harness", harness, "--task", "look", "--access", "read", "--base", "hookless")
    error = worker.team.lead.error(*spawn)

    assert error["code"] == "access-unsupported"
    assert len(git(worker.repo, "worktree", "list").splitlines()) == 1
