"""The Legate in real harnesses."""

import shutil

import pytest

from tests.e2e.team import Team
from tests.e2e.test_install import check
from tests.plugin.recipes import ROOT, SKILLS, command_lines, fill, recipe, run
from tests.support.cli import BIN

DELEGATE, WORK = "delegate-work-to-agents", "work-on-a-mailed-brief"


def harness_command(rig, *argv):
    return check(*rig.prefix, rig.bin / argv[0], *argv[1:], env=rig.env, cwd=rig.home, input="", timeout=60)


def offered(team, harness):
    """All that the model gets with a first prompt."""
    team.rig.launch(harness, team.repo, "Good morning")
    team.until_heard(harness, "Good morning")
    return str(team.model.requests(harness)[-1].body)


@pytest.mark.parametrize("folder", [ROOT, ROOT / "plugin"], ids=["marketplace", "plugin"])
def test_claude_validates_it(rig, folder):
    printed = harness_command(rig, "claude", "plugin", "validate", folder)
    assert "Validation passed" in printed


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_the_plugin_installs_as_the_manual_says_and_its_skills_are_offered(rig, harness):
    team = Team(rig)
    for name in (".claude-plugin", "plugin"):
        shutil.copytree(ROOT / name, rig.folder / "checkout" / name)
    settings = rig.harnesses["codex"].settings()
    del settings["features"]["plugins"]
    rig.harnesses["codex"].save(settings)

    for line in command_lines((ROOT / "docs/legate.md").read_text()):
        if line.startswith(harness):
            harness_command(rig, *fill(line, CHECKOUT=str(rig.folder / "checkout")).split())

    told = offered(team, harness)
    assert [name for name in SKILLS if f"legate:{name}" in told] == list(SKILLS)


@pytest.mark.parametrize("scope", [[], ["--user"]], ids=["project", "user"])
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_the_skills_that_init_installs_are_offered(rig, harness, scope):
    team = Team(rig)
    team.outside.json("init", "--harness", harness, *scope)
    # Without the hooks, Codex has nothing to ask about.
    team.outside.json("init", "--harness", harness, *scope, "--remove", "--no-skills")

    told = offered(team, harness)
    assert [name for name in SKILLS if name in told] == list(SKILLS)


def test_the_warm_recipe_spawns_collects_reuses_and_closes(rig):
    team = Team(rig)
    lead = team.lead
    (rig.bin / "cyberlegion").symlink_to(BIN / "cyberlegion")
    (team.repo / ".agents/agents").mkdir(parents=True)
    (team.repo / ".agents/agents/fixer.md").write_text("---\nharness: claude\nwarm: true\n---\nFix things.\n")
    [read], [reply, _] = recipe(WORK, "Read"), recipe(WORK, "Reply")
    rig.model.on("claude", r"--confined mail read (\w+) --ack --full", run=fill(read, ID=r"\1"))
    rig.model.on("claude", r"(?s)id: (\w{12}).*fix the test", run=fill(reply, ID=r"\1", RESULT="Done: one"))
    rig.model.on("claude", r"- (\w{12}) from .*now the docs", run=fill(reply, ID=r"\1", RESULT="Done: two"))
    resolve, mode = recipe(DELEGATE, "Choose a route")
    register, who = recipe(DELEGATE, "Warm unit")
    doctor, wait = recipe(DELEGATE, "Collect")

    def idle():
        wanted = {"status": "idle", "agent": "fixer", "repo": me["repo"], "reportTo": me["id"]}
        return [row["id"] for row in run(lead, who)["units"] if wanted.items() <= row.items()]

    def collect(thread):
        return [mail["body"] for mail in run(lead, wait, THREAD=thread)["messages"]]

    assert (run(lead, resolve, NAME="fixer")["warm"], run(lead, mode)["mode"]) == (True, "tmux")
    my_id = run(lead, register)["id"]
    [me] = [row for row in run(lead, who)["units"] if row["id"] == my_id]
    assert idle() == []
    unit = run(lead, *recipe(DELEGATE, "Spawn"), NAME="fixer", ACCESS="edit", TASK="fix the test")
    assert "hooksHeard" not in run(lead, doctor)
    assert collect(unit["thread"]) == ["Done: one"]

    assert team.until(idle, "a unit to reuse") == [unit["id"]]
    [sent] = run(lead, *recipe(DELEGATE, "Reuse"), UNIT=unit["id"], TASK="now the docs")["sent"]
    assert collect(sent["thread"]) == ["Done: two"]

    run(lead, *recipe(DELEGATE, "Close"), UNIT=unit["id"])
    assert [row["id"] for row in run(lead, who)["units"]] == [my_id]
