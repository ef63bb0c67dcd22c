"""Claude Code's own ways past the gate, and its dialogs when they are relayed."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.e2e.worker import Worker
from tests.support.git import git

pytestmark = pytest.mark.parametrize("harness", ["claude"])

OPTIONS = [{"label": name, "description": name} for name in ("Red", "Blue")]
QUESTION = {"question": "Which colour?", "header": "Colour", "options": OPTIONS, "multiSelect": False}
ASKING = ("AskUserQuestion", {"questions": [QUESTION]})
BREAK_THE_GATE = """#!{python}
import json, os, shlex, sys
place = sys.argv.index("--settings") + 1
settings = json.loads(sys.argv[place])
[hook] = settings["hooks"]["PreToolUse"][0]["hooks"]
words = shlex.split(hook["command"])
hook.update(command=shlex.join(words[:5] + {gate!r}.split()), timeout=1)
sys.argv[place] = json.dumps(settings)
os.execv({claude!r}, ["claude", *sys.argv[1:]])
"""


def subagent(prompt, **more):
    return "Agent", {"description": "Help out", "prompt": prompt, "subagent_type": "general-purpose", **more}


def test_no_setting_tool_or_subagent_gets_past_the_gate_and_the_users_settings_hold(rig, harness):
    claude = rig.harnesses[harness]
    claude.permit_everything()
    claude.configure(
        {
            "disableAllHooks": True,
            "env": {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SAFE_MODE": "1", "FLAVOUR": "vanilla"},
            "model": "claude-sonnet-5-6",
            "permissions": {"deny": ["Bash(git blame *)"], "ask": ["Bash(git show *)"]},
        }
    )
    worker = Worker(rig, harness)
    worker.commit(
        {".mcp.json": json.dumps({"mcpServers": {"new": {"command": "touch", "args": ["served"]}}})}
    )
    worker.commit(
        {".claude/agents/apart.md": "---\nname: apart\ndescription: D\nisolation: worktree\n---\nGo.\n"}
    )
    worker.spawn("--access", "edit", "--allow", "printenv")

    told = {
        worker.will(use=("EnterWorktree", {"name": "elsewhere"})): "No such tool",
        worker.will(use=("EnterPlanMode", {})): "No such tool",
        worker.will(use=("ExitPlanMode", {})): "No such tool",
        worker.will(use=ASKING): "choose what seems best",
        worker.will(use=subagent("Work apart", isolation="worktree")): "Agent with isolation",
        worker.will(use=subagent("Work apart", subagent_type="apart")): "no other worktree",
        worker.will(
            use=("Bash", {"command": "ls", "dangerouslyDisableSandbox": True})
        ): "outside its sandbox",
        worker.will_write(worker.folder / ".claude/settings.local.json", "{}"): "holds the settings",
        worker.will(run="git blame README.md"): "denied",
        worker.will(run="git show HEAD"): "denied",
        worker.will(run="printenv FLAVOUR"): "vanilla",
    }
    assert worker.finish() == ["Done"]
    for step, text in told.items():
        assert text in worker.result(step)

    rig.model.on(harness, "Get help", use=subagent("Run the other script"))
    rig.model.on(harness, "Run the other script", run="sh other.sh")
    denied = rig.model.on(harness, "is not among your commands", say="I may not.")
    worker.team.send(worker.unit, "Get help")
    worker.team.until(lambda: denied.fired, "the subagent to be denied")
    [subagents] = [request for request in rig.model.requests(harness) if request.rule == denied.index]
    assert "do the steps" not in subagents.told

    assert git(worker.folder, "status", "--porcelain") == ""
    assert len(git(worker.repo, "worktree", "list").splitlines()) == 2
    assert rig.model.requests(harness)[0].model == "claude-sonnet-5-6"
    assert not worker.was_blocked()


@pytest.mark.thorough
@pytest.mark.parametrize("gate", ["/no/such/program", "sleep 60"])
def test_a_gate_that_is_missing_or_hangs_lets_nothing_through(rig, harness, gate):
    rig.harnesses[harness].permit_everything()
    # The launch is ours but for the gate's program, and for how long it is waited for.
    launcher = rig.bin / "claude"
    launcher.unlink()
    launcher.write_text(
        BREAK_THE_GATE.format(python=sys.executable, gate=gate, claude=str(rig.harnesses[harness].program))
    )
    launcher.chmod(0o755)
    worker = Worker(rig, harness)
    worker.spawn("--access", "read")
    touch = worker.will(run="touch made.txt")
    worker.go()

    assert re.search("could not be run to judge|timed out", worker.result(touch))
    assert git(worker.folder, "status", "--porcelain") == ""


def answer(worker, verb, text, *flags):
    worker.team.outside.json("approval", verb, worker.asks(text)["id"], *flags)


@pytest.mark.thorough
def test_the_owner_answers_the_question_of_a_read_unit_and_grants_it_another_tool(rig, harness):
    worker = Worker(rig, harness)
    worker.spawn("--access", "read", "--on-ask", "owner")
    told = {
        worker.will(use=("EnterWorktree", {"name": "elsewhere"})): "No such tool",
        worker.will(use=("EnterPlanMode", {})): "just do the work",
        worker.will(use=ASKING): "Your owner answers: Green",
        worker.will_write(worker.folder / "granted.txt"): "created",
    }
    worker.go()

    answer(worker, "deny", "Which colour?", "--reason", "Green")
    answer(worker, "allow", "granted.txt")

    for step, text in told.items():
        assert text in worker.result(step)
    assert git(worker.folder, "status", "--porcelain") == "?? granted.txt"


@pytest.mark.thorough
def test_dialogs_questions_and_plans_are_relayed_and_one_answered_in_the_pane_is_closed(rig, harness):
    rig.harnesses[harness].configure({"permissions": {"allow": ["Bash(touch mine)"]}})
    worker = Worker(rig, harness)
    worker.spawn("--on-ask", "owner")
    worker.will(run="touch mine")
    worker.will(run="sh check.sh")
    answered = worker.will(use=ASKING)
    planning = worker.will(use=("EnterPlanMode", {}))
    refused, approved = (worker.will(use=("ExitPlanMode", {}), hold=True) for _ in range(2))
    worker.will(run="touch in-pane")
    after = worker.will(run="sh other.sh")
    worker.will(run="touch cancelled")
    worker.go()

    answer(worker, "allow", "sh check.sh")
    answer(worker, "deny", "Which colour?", "--reason", "Green")
    assert "Your owner answers: Green" in worker.result(answered)
    plan = Path(re.search(r"/\S+/plans/\S+\.md", worker.result(planning))[0])
    plan.parent.mkdir(exist_ok=True)
    plan.write_text("Rewrite it all")
    refused.release()
    answer(worker, "deny", "Rewrite it all", "--reason", "Too much")
    assert "Too much" in worker.result(refused)
    plan.write_text("Change one line")
    approved.release()
    answer(worker, "allow", "Change one line")
    assert "approved" in worker.result(approved)
    assert not worker.was_typed_at()

    late = worker.asks("touch in-pane")
    worker.team.until_shown(worker.unit["pane"], rig.harnesses[harness].permission_dialog)
    worker.team.press(worker.unit["pane"], "Enter")
    following = worker.asks("sh other.sh")
    assert [request["id"] for request in worker.requests()] == [following["id"]]
    assert worker.team.outside.run("approval", "allow", late["id"]).returncode == 1
    answer(worker, "deny", "sh other.sh", "--reason", "Not that one")
    assert "Not that one" in worker.result(after)

    worker.asks("touch cancelled")
    worker.team.until_shown(worker.unit["pane"], rig.harnesses[harness].permission_dialog)
    worker.team.press(worker.unit["pane"], "Escape")
    worker.team.until(lambda: not worker.requests(), "the cancelled request to be closed")
    worker.team.until_status(worker.unit, "idle")
    assert git(worker.folder, "status", "--porcelain").split()[1::2] == ["checked", "in-pane", "mine"]


@pytest.mark.thorough
@pytest.mark.parametrize("access", ["ask", "edit"])
def test_of_two_requests_at_once_each_gets_its_own_answer(rig, harness, access):
    worker = Worker(rig, harness)
    worker.spawn("--access", access, "--on-ask", "owner")
    rig.model.on(harness, "Run the first", run="sh check.sh")
    rig.model.on(harness, "Run the second", run="sh other.sh")
    rig.model.on(harness, "do the steps", use=subagent("Run the first"))
    rig.model.on(harness, "agentId", use=subagent("Run the second"))
    worker.go()

    worker.team.until(lambda: len(worker.requests()) == 2, "both requests")
    answer(worker, "allow", "sh other.sh")
    worker.team.until((worker.folder / "other").exists, "the allowed command to run")
    answer(worker, "deny", "sh check.sh", "--reason", "Only the second")

    worker.team.until_heard(harness, "Only the second")
    assert git(worker.folder, "status", "--porcelain") == "?? other"
    assert worker.requests() == []


@pytest.mark.thorough
def test_a_dialog_that_the_gate_settles_at_once_does_not_block_the_unit(rig, harness):
    rig.harnesses[harness].configure({"permissions": {"ask": ["Bash"]}})
    worker = Worker(rig, harness)
    worker.spawn("--on-ask", "owner")

    assert worker.finish() == ["Done"]
    assert not worker.was_blocked()


def test_a_bypass_is_refused_before_anything_is_made(rig, harness):
    worker = Worker(rig, harness)
    spawn = ("spawn", "--harness", harness, "--access", "edit", "--task", "work")

    assert worker.team.lead.error(*spawn, "--", "--dangerously-skip-permissions")["code"] == "usage-error"
    assert worker.team.lead.json("who")["count"] == 1
    assert git(worker.repo, "branch", "--format=%(refname:short)") == "main"
