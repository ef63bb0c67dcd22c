"""A split that would leave too little room is refused, with a command that works."""

import shlex

import pytest


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("cyber-mux", ["open", "--at", "pane:right"]),
        ("cyber-mux", ["worktree", "add", "--branch", "topic", "--at", "pane:right"]),
        (
            "cyberlegion",
            ["spawn", "--at", "pane:right", "--harness", "command", "--task", "wait", "--", "cat"],
        ),
    ],
)
def test_the_help_for_too_little_room_opens_a_tab(lead, tmux, program, words):
    tmux.run("resize-window", "-t", tmux.first_pane, "-x", "40")
    cli = lead.but(program=program)
    error = cli.error(*words)
    assert (error["code"], len(tmux.run("list-panes", "-a").splitlines())) == ("mux-failed", 1)
    cli.json(*shlex.split(error["help"][0])[1:])
    assert len(tmux.run("list-windows").splitlines()) == 2
