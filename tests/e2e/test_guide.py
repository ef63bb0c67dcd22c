"""The guide's commands, run word for word in a plain terminal, with real Claude Code as every worker."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from tests.e2e.team import PATIENCE, READ_BRIEF, Team
from tests.support.git import git
from tests.support.terminals import Terminal

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("harness", ["claude"])
def test_the_guide_works_as_written(rig, harness):
    team = Team(rig)
    (rig.bin / "cyberlegion").symlink_to(team.lead.argv()[-1])
    guide = (ROOT / "docs/guide.md").read_text()
    # That section is about the demo's plan, which test_install.py runs.
    guide = guide.partition("## A night's plan")[0]
    reply = r"cyberlegion --confined mail reply \1 --body"
    rig.model.on(harness, READ_BRIEF, run=r"\1", once=False)
    rig.model.on(
        harness, r"(?s)id: (\w{12}).*body: (List|Resolve|Review)", run=rf"{reply} 'Did \2'", once=False
    )
    rig.model.on(harness, r"- (\w{12}) from .*Which one matters", run=f"{reply} 'The first'")

    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", guide))
    env = {name: value for name, value in team.outside.env.items() if name != "CYBER_MUX"}
    with closing(Terminal(["sh", "-ec", script], env, team.repo, prefix=rig.prefix)) as terminal:
        status = terminal.process.wait(4 * PATIENCE)
        assert status == 0, terminal.shown
        for answer in ("Did List", "The first", "Did Resolve", "Did Review", "The build is green"):
            terminal.see(answer)

    assert rig.model.heard(harness, "Report real faults only")
    assert len(git(team.repo, "worktree", "list").splitlines()) == 1


def test_the_architecture_page_names_only_files_that_exist():
    paths = re.findall(r"`([a-z]+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text())
    places = (ROOT, ROOT / "src/cyberlegion", ROOT / "src/cyberlegion/frontends")
    assert len(paths) > 30
    assert [
        path for path in paths if "NAME" not in path and not any((place / path).exists() for place in places)
    ] == []
