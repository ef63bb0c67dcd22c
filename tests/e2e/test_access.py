"""What an access lets a unit do on each real harness, and that no person is needed."""

import pytest

from cyberlegion.legion import harnesses
from tests.e2e.team import REAL
from tests.e2e.worker import Worker
from tests.support.git import git

GATED = pytest.mark.parametrize("harness", [name for name in REAL if harnesses.load(name).has_gate])
RELAYING = pytest.mark.parametrize("harness", [name for name in REAL if harnesses.load(name).can_relay])


@pytest.mark.essential
@GATED
def test_an_edit_unit_does_its_work_with_no_dialog_and_is_denied_the_rest(rig, harness):
    worker = Worker(rig, harness)
    worker.spawn("--access", "edit", "--allow", "sh check.sh")
    worker.commit({"later.txt": "From the lead.\n"})
    outside = worker.repo / "outside.txt"

    by_tool = worker.will_write(outside)
    by_shell = worker.will(run=f"echo written > {outside}")
    chained = worker.will(run="sh check.sh && sh other.sh")
    worker.will_write(worker.folder / "new.txt")
    worker.will(run="sh check.sh")
    worker.will(run="git add -A && git commit -m 'Do the work'")
    worker.will(run="git merge --no-edit main")

    assert worker.finish() == ["Done"]
    assert not worker.was_blocked()
    # Gemini CLI refuses the path itself, before it asks the gate.
    refusal = "Path not in workspace" if harness == "gemini" else "is outside your folder"
    assert refusal in worker.result(by_tool)
    assert "is outside your folder" in worker.result(by_shell)
    assert "is not among your commands" in worker.result(chained)
    assert not outside.exists()
    assert git(worker.folder, "status", "--porcelain") == ""
    assert git(worker.repo, "diff", "--name-status", "main", worker.unit["branch"]).splitlines() == [
        "A\tchecked",
        "A\tnew.txt",
    ]
    assert (worker.folder / "new.txt").read_text() == "written\n"


@GATED
def test_a_read_unit_cannot_write_whatever_its_user_allows_even_when_resumed(rig, harness):
    rig.harnesses[harness].permit_everything()
    worker = Worker(rig, harness)
    worker.spawn("--access", "read")

    def tries_to_write():
        worker.will_write(worker.folder / "by-tool.txt")
        return worker.will(run="touch by-shell.txt"), worker.will(run="git log --format=%s")

    denied, allowed = tries_to_write()
    assert worker.finish() == ["Done"]
    assert "you have read access" in worker.result(denied)
    assert "Add check.sh" in worker.result(allowed)

    rig.tmux.run("kill-pane", "-t", worker.unit["pane"])
    worker.team.until_status(worker.unit, "exited")
    denied, allowed = tries_to_write()
    last = worker.will_reply("Again")
    worker.team.lead.json("unit", "resume", worker.unit["id"])
    worker.team.send(worker.unit, "try again")
    worker.result(last)
    assert "Again" in worker.mail()
    assert "you have read access" in worker.result(denied)
    assert "Add check.sh" in worker.result(allowed)
    assert git(worker.folder, "status", "--porcelain") == ""
    assert not worker.was_blocked()


@GATED
def test_a_definition_that_only_reads_and_plans_makes_no_file_and_still_replies(rig, harness):
    worker = Worker(rig, harness)
    definition = "---\ntools: Read, Grep\npermissionMode: plan\n---\nReview the code.\n"
    worker.commit({".agents/agents/reviewer.md": definition})
    worker.spawn("--agent", "reviewer")

    touch = worker.will(run="touch made.txt")

    assert worker.finish() == ["Done"]
    assert "Denied" in worker.result(touch)
    assert git(worker.folder, "status", "--porcelain") == ""
    assert not worker.was_blocked()


@RELAYING
def test_the_owner_allows_one_request_and_denies_another_with_no_key(rig, harness):
    worker = Worker(rig, harness)
    worker.spawn("--access", "edit", "--on-ask", "owner")
    worker.will(run="sh check.sh")
    denied = worker.will(run="sh other.sh")
    worker.will_reply()
    worker.go()

    request = worker.asks("sh check.sh")
    assert not (worker.folder / "checked").exists()
    worker.team.outside.json("approval", "allow", request["id"])
    worker.team.outside.json(
        "approval", "deny", worker.asks("sh other.sh")["id"], "--reason", "Not on Fridays"
    )

    assert "Not on Fridays" in worker.result(denied)
    worker.team.until(lambda: "Done" in worker.mail(), "the reply")
    assert git(worker.folder, "status", "--porcelain") == "?? checked"
    assert worker.requests() == []
    assert not worker.was_typed_at()


@RELAYING
def test_a_request_that_nobody_answers_is_denied_and_the_turn_goes_on(rig, harness):
    worker = Worker(rig, harness)
    worker.spawn("--access", "edit", "--on-ask", "owner", "--ask-timeout", "1s")
    unanswered = worker.will(run="sh other.sh")

    assert "Done" in worker.finish()
    assert "Denied" in worker.result(unanswered)
    assert git(worker.folder, "status", "--porcelain") == ""
    assert worker.requests() == []
    assert not worker.was_typed_at()


@pytest.mark.parametrize("harness", ["gemini", "copilot"])
def test_with_ask_a_definitions_tools_are_held_and_the_rest_raises_its_dialog(rig, harness):
    worker = Worker(rig, harness)
    worker.commit({".agents/agents/runner.md": "---\ndisallowedTools: Write\n---\nRun things.\n"})
    worker.spawn("--agent", "runner")
    denied = worker.will_write(worker.folder / "new.txt")
    worker.will(run="sh other.sh")
    worker.go()

    assert "your definition does not give you" in worker.result(denied)
    worker.team.until_shown(worker.unit["pane"], rig.harnesses[harness].permission_dialog)
    assert git(worker.folder, "status", "--porcelain") == ""
