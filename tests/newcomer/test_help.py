"""Following the first `help` line of an error gets further. `cases.Case` says what that means."""

import re

import pytest
import toon_format

from cyberlegion.contract.errors import CODES
from tests.newcomer import cases
from tests.newcomer.terminal import Terminal, filled
from tests.support.cli import scratch_env
from tests.support.git import make_repo
from tests.support.tmux import DefaultServer, TmuxServer

PLAIN = cases.ANYWHERE | cases.EITHER | cases.IN_A_PLAIN_TERMINAL
PANE = cases.EITHER | cases.IN_A_PANE
LIFTS_A_GUARD = ["--force", "--apply", "--no-check", "--cwd .", "--access edit", "--access ask"]
QUICK = [
    "a mistyped flag",
    "a duration with no unit",
    "an unknown unit",
    "no repository, for worktrees",
    "a branch that is checked out",
    "no plan",
    "a missing plan file",
    "no extra for mcp",
    "a bare spawn",
    "no task",
    "no tmux",
    "opening a tab",
    "attaching",
]


@pytest.fixture
def terminal(tmp_path):
    with DefaultServer(scratch_env(tmp_path)) as server:
        yield Terminal(server.env, tmp_path, make_repo(tmp_path / "shop"))


@pytest.fixture
def pane(terminal, tmp_path):
    server = TmuxServer(tmp_path / "tmux", env=terminal.env)
    terminal.env |= server.env_of(server.first_pane)
    yield terminal
    server.stop()


def follow(terminal, case):
    for line in case.given:
        terminal.succeed(line)
    error = terminal.error(case.line)
    assert error["code"] == case.code, error
    if case.via:
        first, error = error, terminal.error(filled(error["help"][0], case.fill))
        assert case.via in error["message"]
        assert case.via not in first["message"]
    if case.edit:
        assert case.about in f"{error['message']} {error.get('details')}"
        terminal.succeed(case.edit)

    step = error["help"][0]
    assert step.split()[0] in (cases.L, cases.M)
    assert [flag for flag in LIFTS_A_GUARD if flag in step and flag not in case.line] == []
    output = terminal.succeed(filled(step, case.fill))
    assert re.search(case.shows, output), f"`{step}` printed:\n{output}"

    if case.fix:
        assert case.fix in error["message"]
        terminal.succeed(case.fixed_by or filled(case.fix, case.fill))
    if case.again:
        if export := toon_format.decode(output).get("export"):
            terminal.succeed(f"export {export}")
        terminal.succeed(case.line)


def params(table, by_default):
    return [name if name in by_default else pytest.param(name, marks=pytest.mark.lengthy) for name in table]


@pytest.mark.parametrize("name", params(PLAIN, QUICK))
def test_from_a_plain_terminal(terminal, name):
    follow(terminal, PLAIN[name])


@pytest.mark.parametrize("name", params(PANE, ["an unknown pane"]))
def test_from_a_pane(pane, name):
    follow(pane, PANE[name])


def test_every_code_has_a_case_or_a_reason():
    tried = {case.code for case in (PLAIN | PANE).values()}
    excused = " ".join(cases.NOT_A_NEWCOMERS.values()).split()
    assert sorted([*tried, *excused]) == sorted(CODES)


def test_every_case_asks_for_a_sign_of_progress():
    assert [name for name, case in (PLAIN | PANE).items() if not (case.shows or case.again)] == []
