"""The start-up trial of `run`, on the real harnesses."""

import json

import pytest

from tests.e2e.team import Team
from tests.support.git import git

pytestmark = pytest.mark.lengthy


def write_plan(team, *tasks):
    path = team.rig.folder / "night.yaml"
    path.write_text(json.dumps({"check": "true", "tasks": tasks}))
    return path


def test_a_harness_at_a_dialog_gets_no_task_until_it_is_answered_and_no_model_is_asked(rig):
    """Claude Code comes up. Codex asks for a review of our hooks."""
    team = Team(rig)
    gate = rig.folder / "go"
    file = write_plan(
        team,
        {"key": "first", "command": f"until [ -e {gate} ]; do sleep 0.1; done", "changes": False},
        {"key": "fine", "harness": "claude", "after": "first"},
        {"key": "asks", "harness": "codex", "brief": "count the otters"},
        {"key": "too", "harness": "codex"},
    )
    started = team.lead.json("run", file, "--detach")

    assert not [each for each in started["warnings"] if "seen to start" in each]
    [warning] = [each for each in started["warnings"] if "stopped at a dialog" in each]
    assert warning.startswith("codex stopped at a dialog") and "Hooks need review" in warning
    [notice] = team.outside.json("--owner", "owner", "inbox")["messages"]
    assert "Hooks need review" in notice["body"] and "attach -t" in notice["body"]
    [trial] = [unit for unit in team.outside.json("who")["units"] if unit["harness"] in ("claude", "codex")]
    assert (trial["harness"], trial["status"]) == ("codex", "blocked")
    assert not rig.model.requests()

    team.press(trial["pane"], "Down", "Enter")
    team.until_heard("codex", "You are asks")
    team.until(lambda: trial["id"] not in team.outside.run("who").stdout, "the trial's unit to be closed")
    assert len(team.outside.json("task", "stop")["tasks"]) >= 2
    team.until(lambda: "\n" not in rig.tmux.run("list-panes", "-a"), "every pane to go")
    assert "trial" not in git(team.repo, "branch") + git(team.repo, "worktree", "list")
