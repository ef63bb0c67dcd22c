"""A real agent after its set-up."""

import pytest

from tests.e2e.team import READ_BRIEF, Team
from tests.support.cli import finish
from tests.support.git import git


@pytest.mark.thorough
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_mail_waits_for_the_set_up_and_the_agents_commands_get_its_port(rig, harness):
    team, go = Team(rig), rig.folder / "go"
    show = "echo ports $CYBERLEGION_PORT $(cat port) end"
    setup = f"echo '{show}' > show; echo $CYBERLEGION_PORT > port; until [ -e {go} ]; do sleep 0.05; done"
    git(team.repo, "config", "cyberlegion.setup", setup)
    rig.model.on(harness, READ_BRIEF, run="sh show")
    spawn = ["spawn", "--harness", harness, "--task", "serve", "--handle", "w"]
    if harness == "claude":
        spawn += ["--access", "edit", "--allow", "sh show"]
    spawner = team.lead.start(*spawn, "--", *rig.harnesses[harness].unattended)
    [port] = team.until(lambda: list(rig.folder.glob("repo.worktrees/*/port")), "the set-up to begin")

    sent = team.send({"id": "w"}, "one more thing")
    assert (sent["wake"], sent["why"]) == ("deferred", "its set-up is still running")
    go.touch()
    unit = finish(spawner)
    number = port.read_text().strip()
    team.until_heard(harness, f"ports {number} {number} end")
    team.until_heard(harness, "one more thing")
    assert team.lead.json("unit", "close", unit["id"])["closed"][0]["kept"] == []
