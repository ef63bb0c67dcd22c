"""A real Claude Code that a person started inside real zellij, leading a hosted worker."""

import shlex

from tests.e2e.team import Team
from tests.support.terminals import Seat


def test_a_lead_inside_zellij_is_woken_by_its_worker(rig):
    team = Team(rig)
    team.outside.json("init", "--harness", "claude", "--allow-mail")
    go = rig.folder / "go"
    job = f'until [ -e {go} ]; do sleep 0.1; done; "$0" --confined mail reply "$CYBERLEGION_BRIEF" --body'
    cli = team.lead.argv()[-1]
    worker = ["sh", "-c", f'{job} "$(echo It was a) race"', cli]
    spawn = shlex.join([cli, "spawn", "--harness", "command", "--task", "fix it", "--", *worker])
    rig.model.on("claude", "Please delegate", run=spawn)
    rig.model.on("claude", "mail await --thread", say="Handed over.")

    def units():
        return {unit["harness"]: unit for unit in team.outside.json("who", "--all")["units"]}

    seat = Seat("zellij", team.outside)
    try:
        name, *args = rig.harnesses["claude"].argv("Please delegate")
        seat.enter(shlex.join([name, "--allowedTools=Bash", *args]))
        team.until_heard("claude", "mail await --thread")
        team.until_status(units()["claude"], "idle")
        assert not rig.model.heard("claude", "It was a race")
        assert units()["command"]["spawnedBy"] == units()["claude"]["id"]

        go.touch()
        team.until_heard("claude", "It was a race")
    finally:
        seat.close()
