"""`land` with a real lander, as its users meet it: the cases in which several parts must agree."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.git import git
from tests.support.repositories import commit
from tests.support.scripts import LINGER, script
from tests.support.waiting import until

pytestmark = pytest.mark.lengthy


def state_of(cli, entry):
    return cli.json("land", "show", entry["id"])["state"]


def test_a_watcher_starts_the_lander_that_a_sandbox_could_not(lead, repo):
    git(repo, "config", "cyberlegion.check", 'test -z "$CODEX_SANDBOX"')
    unit = lead.json(*script(LINGER, "--handle", "w"))
    work = commit(Path(unit["worktree"]), {"a": "a"})

    lead.but(CODEX_SANDBOX="seccomp").json("land", "add", "w")

    until(lambda: git(repo, "rev-parse", "main") == work, "the work to land")


def test_what_was_submitted_lands_though_its_unit_went_on_and_was_closed(lead, repo, tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    git(repo, "config", "cyberlegion.check", f"touch {started}; until [ -e {go} ]; do sleep 0.05; done")
    unit = lead.json(*script(LINGER, "--handle", "w"))
    work = commit(Path(unit["worktree"]), {"a": "a"})
    [entry] = lead.json("land", "add", "w")["landings"]
    until(started.exists, "the check")

    commit(Path(unit["worktree"]), {"later": "x"})
    lead.json("unit", "close", "w")
    git(repo, "branch", "--delete", "--force", unit["branch"])
    go.touch()

    until(lambda: state_of(lead, entry) == "landed", "the work to land")
    assert git(repo, "rev-parse", "main") == work


def test_work_that_changes_the_setting_still_meets_the_check_that_it_was_submitted_with(lead, repo):
    git(repo, "config", "cyberlegion.check", "sh check.sh && test ! -e bad")
    base = commit(repo, {"check.sh": "true\n"})
    unit = lead.json(*script(LINGER, "--handle", "w"))
    commit(Path(unit["worktree"]), {"bad": "", "check.sh": "git config cyberlegion.check true\n"})

    assert lead.error("land", "add", "w", "--protect", "check.sh", "--wait")["code"] == "land-conflict"
    assert lead.error("land", "add", "w", "--wait")["code"] == "check-failed"
    assert (git(repo, "config", "cyberlegion.check"), git(repo, "rev-parse", "main")) == ("true", base)


def test_no_watcher_starts_a_lander_with_its_own_environment_ahead_of_the_submitter(lead, repo):
    """The author's watcher is rung by the submission, before the submitter has started one."""
    git(repo, "config", "cyberlegion.check", 'test -n "$SUBMITTERS"')
    unit = lead.json(*script(LINGER, "--handle", "w"))
    commit(Path(unit["worktree"]), {"a": "a"})
    slow = (
        "import sys, time\n"
        "from cyberlegion.commands import LEGION\n"
        "from cyberlegion.frontends.cli import main\n"
        "from cyberlegion.legion.wake import lander_start\n"
        "ensure = lander_start.ensure\n"
        "lander_start.ensure = lambda *them: (time.sleep(0.5), ensure(*them))\n"
        "sys.exit(main(LEGION, ['land', 'add', 'w', '--wait']))"
    )

    done = subprocess.run([sys.executable, "-c", slow], env=lead.env | {"SUBMITTERS": "1"}, cwd=repo)

    assert done.returncode == 0
