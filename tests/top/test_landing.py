"""A unit's diff, landing it, and the queue."""

from pathlib import Path

import pytest

from tests.support.git import git
from tests.support.scripts import LINGER, script


@pytest.fixture
def fixer(lead):
    return Path(lead.json(*script(LINGER, "--handle", "fixer"))["worktree"])


def test_work_is_read_and_lands_only_on_the_terms_that_were_shown(top, lead, repo, fixer):
    (fixer / "fix.txt").write_text("[bold]\x1b[2J" + "wide " * 30 + "end\n")
    view = top(lead)
    view.select("fixer")
    view.see("d diff", "u queue", "q quit")
    view.press("d")
    view.see("+1 -0  fix.txt", "+[bold]\\x1b[2Jwide", " end", "l land")

    view.press("l")
    view.see("Onto:   main", "none is set", "w commit the edits, and land WITHOUT a check")
    git(repo, "config", "cyberlegion.check", "cat fix.txt")
    view.press("y", "w")
    view.see("Check:  cat fix.txt", "has changed since you saw it")
    assert lead.json("land", "list", "--all")["count"] == 0

    view.press("y")
    view.see("Submitted fixer to land on main")
    view.press("u")
    view.see("› landed", "fixer → main", "│ [bold]")
    assert "\x1b" not in view.text() and (repo / "fix.txt").exists()
    view.press("x")
    view.see("That one has ended: landed")


@pytest.mark.lengthy
def test_outside_the_repository_it_gives_the_command_that_can_name_a_target(top, lead, fixer, tmp_path):
    view = top(lead.but(cwd=tmp_path), size=(160, 40))
    view.select("fixer")
    view.press("l")
    view.see("you are not in", "cyberlegion land add", "--onto BRANCH")


@pytest.mark.lengthy
def test_a_held_entry_shows_its_log_and_is_cancelled_after_a_yes(top, lead, fixer):
    (fixer / "fix.txt").write_text("fixed\n")
    error = lead.error("land", "add", "fixer", "--commit", "--wait", "--check", "seq 100; false")
    assert error["code"] == "land-held"
    view = top(lead)
    view.press("u")
    view.see("› held", "│ 1 ")
    view.press(*["space"] * 8)
    view.see("│ 100")

    view.press("x")
    view.see("Cancel the landing of fixer?")
    view.press("n")
    assert lead.json("land", "list")["count"] == 1
    view.press("x")
    view.see("Cancel the landing of fixer?")
    view.press("y")
    view.see("› cancelled")
