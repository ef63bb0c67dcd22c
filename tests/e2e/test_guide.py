"""The README and the guide, run word for word in a plain terminal, with real Claude Code as every worker."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from tests.e2e.team import PATIENCE, READ_BRIEF, Team
from tests.support.cli import BIN
from tests.support.git import git
from tests.support.terminals import Terminal

ROOT = Path(__file__).parents[2]


def in_a_plain_terminal(team, script):
    (team.rig.bin / "cyberlegion").symlink_to(team.lead.argv()[-1])
    env = {name: value for name, value in team.outside.env.items() if name != "CYBER_MUX"}
    return closing(Terminal(["sh", "-ec", script], env, team.repo, prefix=team.rig.prefix))


@pytest.mark.parametrize("harness", ["claude"])
def test_the_readme_works_as_written(rig, harness):
    team = Team(rig)
    readme = (ROOT / "README.md").read_text()
    (rig.bin / "pytest").symlink_to(BIN / "pytest")
    (team.repo / "plan.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", readme)[1])
    (team.repo / "test_shop.py").write_text("def test_shop():\n    assert 1 + 1 == 2\n")
    (team.repo / ".gitignore").write_text("__pycache__\n")
    git(team.repo, "config", "user.name", "Tester")
    git(team.repo, "config", "user.email", "tester@example.invalid")
    git(team.repo, "add", ".")
    git(team.repo, "commit", "--message=Add a test")
    rig.model.on(harness, READ_BRIEF, run=r"\1", once=False)

    def will(task, file, *then):
        for step in (f"touch {file}", f"git add {file}", f"git commit -m {file}", *then):
            rig.model.on(harness, "", run=step, conversation=task)

    will("fix the flaky test", "fixed", "pytest")
    will("Add sales tax", "tax", "cyberlegion --confined task done")
    will("Print a receipt", "receipt", "cyberlegion --confined task done")
    rig.model.on(harness, "1 passed", run=r"cyberlegion --confined inbox --format text")
    rig.model.on(
        harness, r"\n *(\w{12}) +owner", run=r"cyberlegion --confined mail reply \1 --body 'It is fixed'"
    )

    with in_a_plain_terminal(team, "".join(re.findall(r"(?m)^cyberlegion .*\n", readme))) as terminal:
        team.until(lambda: "closes this view" in terminal.shown or terminal.process.poll(), "the view")
        terminal.type("\x02d")
        assert terminal.process.wait(PATIENCE) == 0, terminal.shown
        for answer in ("It is fixed", "2 of 2 done"):
            terminal.see(answer)

    assert git(team.repo, "diff", "--name-only", "main...legion/plan").split() == ["receipt", "tax"]
    assert (team.repo / "fixed").exists()
    assert [unit["handle"] for unit in team.outside.json("who")["units"]] == ["owner"]


@pytest.mark.parametrize("harness", ["claude"])
def test_the_guide_works_as_written(rig, harness):
    team = Team(rig)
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
    with in_a_plain_terminal(team, script) as terminal:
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
