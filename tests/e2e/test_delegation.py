"""The main job on the real harnesses: spawn, brief, reply, close."""

from pathlib import Path

import pytest

from tests.e2e.team import READ_BRIEF, REAL, Team
from tests.plugin.recipes import fill, recipe
from tests.support.git import git
from tests.support.scripts import is_running

BOTH = pytest.mark.parametrize("harness", ["claude", "codex"])


@pytest.mark.parametrize("harness", REAL)
@pytest.mark.essential
def test_an_agent_reads_its_brief_and_replies_unprompted_and_close_leaves_nothing(rig, harness):
    team = Team(rig)
    before = {process.pid for process in rig.namespace.processes()}
    answer = 'Done: it\'s a race in `wait`.\n\n- See "$(x)"; 1 > 0!'
    team.lead.json("unit", "register", "--handle", "lead")
    # Each form that the worker's skill recommends. A dialog at any of them would keep the reply from coming.
    inline, from_file = recipe("work-on-a-mailed-brief", "Reply")
    (rig.bin / "cyberlegion").symlink_to(team.lead.argv()[-1])
    first = rig.model.on(harness, READ_BRIEF, run=r"\1", hold=True)
    rig.model.on(harness, "fix the flaky test", run="cyberlegion --confined who")
    rig.model.on(harness, r"units\[2\]", run="cyberlegion --confined unit whoami")

    unit = team.spawn(harness)
    rig.model.on(harness, "status: ", run=fill(inline, ID=unit["brief"], RESULT=answer))
    rig.model.on(harness, r"sent\[1\]", run=fill(from_file, ID=unit["brief"], FILE="result.md"))
    result = Path(unit["worktree"], "result.md")
    result.write_text("# Done\\")
    first.release()

    wait = ("mail", "await", "--thread", unit["thread"], "--timeout", "80s", "--full")
    replies = team.lead.json(*wait)["messages"]
    if len(replies) == 1:
        replies += team.lead.json(*wait)["messages"]
    assert [reply["body"] for reply in replies] == [answer, result.read_text()]
    assert replies[0]["fromHandle"] == unit["handle"]
    result.unlink()
    assert team.lead.json("unit", "close", unit["id"])["closed"][0]["kept"] == []
    assert rig.tmux.run("list-panes", "-a", "-F", "#{pane_id}") == rig.tmux.first_pane
    assert git(team.repo, "branch", "--format=%(refname:short)") == "main"
    assert not (rig.folder / "repo.worktrees").exists()
    # tmux 3.3a can be slow to reap a pane's process.
    left = [process for process in rig.namespace.processes() if process.pid not in before]
    assert [process for process in left if is_running(process.pid)] == []


@BOTH
def test_a_definition_sets_model_effort_and_instructions(rig, harness):
    team = Team(rig)
    model = {"claude": "claude-sonnet-5-6", "codex": "another-mock"}[harness]
    instructions = 'Answer in "rhyme".\nMind C:\\paths, $HOME and café.'
    folder = team.repo / ".agents/agents"
    folder.mkdir(parents=True)
    (folder / "poet.md").write_text(
        f"---\nharness: {harness}\nmodel: {model}\neffort: low\n---\n{instructions}\n"
    )
    team.will_answer(harness, "write a verse", "Roses")

    unattended = rig.harnesses[harness].unattended
    unit = team.lead.json("spawn", "--agent", "poet", "--task", "write a verse", "--wait", "--", *unattended)

    request = rig.model.requests(harness)[0]
    assert (unit["agent"], request.model, request.effort) == ("poet", model, "low")
    assert instructions in request.instructions


def test_claude_is_allowed_nothing_but_confined_mail(rig):
    team = Team(rig)
    rig.model.on("claude", r"(/\S+) --confined mail read", run=r"\1 unit close lead")

    unit = team.lead.json("spawn", "--harness", "claude", "--task", "x")

    team.until(lambda: "Do you want to proceed?" in rig.screen(unit["pane"]), "the permission dialog")


def test_codex_stays_in_its_sandbox_and_its_edits_are_committed_by_close(rig):
    team = Team(rig)
    bystander = team.lead.json("spawn", "--harness", "command", "--task", "x", "--", "sleep", "600")
    job = r"""echo fixed > fix.txt
        \1 --confined mail reply \2 --body "$(\1 unit prune; \1 unit close BYSTANDER; \1 unit read BYSTANDER
            \1 spawn --harness command --task x --cwd . -- true)" """
    rig.model.on("codex", r"(/\S+) --confined mail read (\w+)", run=job.replace("BYSTANDER", bystander["id"]))

    unit = team.spawn("codex", "--wait", "--timeout", "90s")

    assert unit["reply"]["body"].startswith("count: 0")
    assert unit["reply"]["body"].count("code: sandbox-denied") == 3
    assert team.lead.json("unit", "close", unit["id"], "--commit")["closed"][0]["kept"] == [unit["branch"]]
    assert git(team.repo, "show", f"{unit['branch']}:fix.txt") == "fixed"


@BOTH
def test_a_harness_that_rejects_its_arguments_leaves_nothing(rig, harness):
    team = Team(rig)

    error = team.lead.error("spawn", "--harness", harness, "--task", "x", "--", "--no-such-flag")

    assert error["code"] == "spawn-failed"
    assert "--no-such-flag" in error["details"]["lastOutput"]
    assert team.lead.json("who", "--all")["count"] == 1
    assert not (rig.folder / "repo.worktrees").exists()
