"""After `init --allow-lead`, an agent that a person started leads with no prompt.

Nobody presses a key here, so a dialog would stop the lead for good.
"""

import pytest

from tests.e2e.team import READ_BRIEF, REAL, Team
from tests.e2e.test_leads import start
from tests.plugin.recipes import fill, recipe
from tests.support.cli import BIN
from tests.support.git import git

DELEGATE, WORK = "delegate-work-to-agents", "work-on-a-mailed-brief"


def allowed_team(rig, harness):
    team = Team(rig)
    (rig.bin / "cyberlegion").symlink_to(BIN / "cyberlegion")
    team.outside.json("init", "--harness", harness, "--allow-lead")
    return team


def test_claude_follows_the_delegation_skill_from_routing_to_close(rig):
    team = allowed_team(rig, "claude")
    (team.repo / ".agents/agents").mkdir(parents=True)
    (team.repo / ".agents/agents/fixer.md").write_text("---\nwarm: true\n---\nFix things.\n")
    git(team.repo, "config", "user.name", "Tester")
    git(team.repo, "config", "user.email", "tester@example.invalid")
    git(team.repo, "config", "cyberlegion.allow", "truncate")
    [resolve, mode], [register, who] = recipe(DELEGATE, "Choose a route"), recipe(DELEGATE, "Warm unit")
    [spawn], [doctor, _], [close] = (recipe(DELEGATE, part) for part in ("Spawn", "Collect", "Close"))
    task = "It's the flaky test.\nMend it."

    def on(when, run=None, **answer):
        return rig.model.on("claude", when, run=run, **answer)

    on("Please delegate", fill(resolve, NAME="fixer"))
    on("warm: true", mode)
    on("mode: tmux", register)
    on(r"(?s)id: \w{12}.*status: working", who)
    on(r"units\[1\]", fill(spawn, NAME="fixer", ACCESS="edit", TASK=task))
    on("mail await --thread", doctor)
    on("hooksHeard: true", say="Handed over.")
    working = on(READ_BRIEF, r"\1", hold=True)
    on("Mend it", "truncate -s 1 fix.txt && git add fix.txt && git commit -m Mended")
    on(r"When dealt with: (.*--confined mail ack \w+)", r"\1")

    pane = start(team, "claude", "Please delegate")
    team.until_shown(pane, "Handed over.")
    [unit] = [row for row in team.outside.json("who")["units"] if row["agent"] == "fixer"]
    on("1 file changed", fill(recipe(WORK, "Reply")[0], ID=unit["brief"], RESULT="Done: a race"))
    on("acked", fill(close, UNIT=unit["id"]))
    on(r"closed\[1\]", say="All finished.")
    working.release()

    team.until_shown(pane, "All finished.")
    assert team.model.heard("claude", "Done: a race")
    assert (unit["access"], team.outside.json("who")["count"]) == ("edit", 1)
    assert git(team.repo, "diff", "--name-only", "main", unit["branch"]) == "fix.txt"


@pytest.mark.parametrize("harness", [name for name in REAL if name != "claude"])
def test_a_lead_spawns_and_closes_unprompted(rig, harness):
    """Codex is in its sandbox, and only its rule takes these commands out."""
    team = allowed_team(rig, harness)
    spawn = "cyberlegion --confined spawn --harness claude --access read --task 'look around'"
    rig.model.on(harness, "Please delegate", run=f"{spawn} --cwd .")
    rig.model.on(harness, "code: confined", run=f"{spawn} --handle scout --no-wake")
    rig.model.on(harness, "mail await --thread", run="cyberlegion --confined unit read scout")
    rig.model.on(harness, "pane: .?%", run="cyberlegion --confined unit close scout")
    rig.model.on(harness, r"closed\[1\]", say="All finished.")

    pane = start(team, harness, "Please delegate")

    team.until_shown(pane, "All finished.")
    assert team.outside.json("who")["count"] == 1
