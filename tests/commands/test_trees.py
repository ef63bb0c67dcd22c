"""`unit close --tree`, and `unit resume` of several."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import closing, trees
from cyberlegion.legion.units import queries
from tests.support.git import git
from tests.support.mail import sql
from tests.support.scripts import LINGER, REPLY, script
from tests.support.waiting import until


def spawn(by, handle, text=LINGER, *flags):
    """A caller that acts as the new unit."""
    unit = by.json(*script(text, f"--handle={handle}", *flags))
    cli = by.but(CYBERLEGION_AGENT_ID=unit["id"], TMUX_PANE=unit["pane"])
    cli.id, cli.unit = unit["id"], unit
    return cli


def handles(rows):
    return [row["handle"] for row in rows]


def notices(cli):
    return [subject for (subject,) in sql(cli, "SELECT subject FROM messages WHERE kind = 'notice'")]


def test_a_close_names_the_descendants_and_its_help_closes_them_deepest_first(lead):
    top = spawn(lead, "top", LINGER, "--cwd=.")
    child = spawn(top, "child", LINGER, "--cwd=.")
    spawn(child, "grandchild", LINGER, "--cwd=.")

    closed = lead.json("--confined", "unit", "close", "top")

    assert handles(closed["descendants"]) == ["child", "grandchild"]
    assert closed["help"] == [f"cyberlegion --confined unit close {top.id} --tree"]
    closed = lead.json(*closed["help"][0].split()[1:])
    assert (handles(closed["closed"]), "descendants" in closed) == (["grandchild", "child", "top"], False)
    assert (handles(lead.json("who")["units"]), notices(lead)) == (["lead"], [])


@pytest.mark.lengthy
def test_a_tree_is_checked_whole_and_a_parent_that_ends_with_its_child_is_no_news(lead, ann, tmp_path):
    waits = f"cyberlegion spawn --harness command --task x --handle child --wait -- sh -c '{LINGER}'"
    top = spawn(lead, "top", waits)
    until(lambda: sql(lead, "SELECT 1 FROM units WHERE handle = 'child' AND process NOTNULL"), "the child")
    Path(top.unit["worktree"], "work.txt").write_text("work")

    assert ann.error("--confined", "unit", "close", "top", "--tree")["code"] == "confined"
    assert lead.error("unit", "close", "top", "--tree")["code"] == "worktree-dirty"
    assert sql(lead, "SELECT DISTINCT status, pending FROM units") == [("active", None)]

    closed = lead.json("unit", "close", "top", "--tree", "--commit")["closed"]
    assert (handles(closed), notices(lead)) == (["child", "top"], [])
    assert git(lead.cwd, "show", f"{closed[1]['kept'][0]}:work.txt") == "work"


@pytest.mark.lengthy
def test_a_unit_spawned_during_the_close_is_closed_or_refused(lead, monkeypatch):
    top = spawn(lead, "top", LINGER, "--cwd=.")
    check, refusals = closing.check, []

    def spawning_meanwhile(hub, units, *rest):
        check(hub, units, *rest)
        if units[0].id == top.id:
            spawn(top, "latecomer", LINGER, "--cwd=.")
        else:
            refusals.append(top.error(*script(LINGER, "--cwd=."))["code"])

    monkeypatch.setattr(closing, "check", spawning_meanwhile)
    hub = Hub(str(lead.hub))
    rows = trees.close(hub, [queries.get(hub, top.id)], closing.Terms(), print, str(lead.cwd))
    hub.close()

    assert (handles(rows), refusals) == (["latecomer", "top"], ["unit-gone"])
    assert handles(lead.json("who")["units"]) == ["lead"]


def test_after_tmux_is_killed_the_notices_say_so_and_each_unit_does_what_it_owed(
    lead, legion, tmux, tmp_path
):
    again = tmp_path / "again"
    # Like an agent, it ends with status 0 when its terminal goes.
    text = f"trap 'exit 0' HUP; test -e {again} && {REPLY} finished; sleep 600 & wait"
    parent = spawn(lead, "parent", text, "--cwd=.")
    child = spawn(parent, "child", text, "--cwd=.")
    spawn(lead, "done", f"{REPLY} early", "--cwd=.", "--wait")
    until(lambda: sql(lead, "SELECT 1 FROM units WHERE exit_status = 0"), "the third to end well")

    tmux.run("kill-server")
    until(lambda: len(notices(lead)) == 2, "the notices")
    assert sorted(notices(lead)) == [f"{it} exited: its multiplexer went away" for it in ("child", "parent")]
    again.touch()
    tmux.restart()
    resumed = legion.but(**tmux.env_of(tmux.first_pane)).json("unit", "resume", "--all", "--fields=id,why")

    why = "its multiplexer went away; it owes a reply"
    assert resumed["resumed"] == [{"id": unit.id, "why": why} for unit in (parent, child)]
    until(lambda: len(sql(lead, "SELECT 1 FROM bodies WHERE body = 'finished'")) == 2, "both replies")


@pytest.mark.lengthy
def test_resuming_several_checks_all_first_keeps_to_the_caps_and_tells_who_came_back(lead, ann, tmux):
    units = [spawn(lead, name, LINGER, "--cwd=.") for name in ("one", "two", "dismissed", "running")]
    units[2].json("mail", "reply", units[2].unit["brief"], "--body=done")
    for unit in units[:3]:
        tmux.run("kill-pane", "-t", unit.unit["pane"])
    until(lambda: len(sql(lead, "SELECT 1 FROM units WHERE exit_cause = 'pane-closed'")) == 3, "the exits")

    assert lead.error("unit", "resume")["code"] == "missing-argument"
    assert lead.error("unit", "resume", "one", "--all")["code"] == "usage-error"
    assert lead.error("unit", "resume", "one", "running")["code"] == "unit-running"
    assert ann.json("--confined", "unit", "resume", "--all") == {"count": 0, "resumed": []}
    git(lead.cwd, "config", "cyberlegion.maxUnits", "2")

    error = lead.error("unit", "resume", "--all")

    assert error["code"] == "limit-reached"
    assert (handles(error["details"]["resumed"]), handles(error["details"]["failed"])) == (["one"], ["two"])
    git(lead.cwd, "config", "cyberlegion.maxUnits", "4")
    shown = lead.run("unit", "resume", "two", "dismissed", "--format=text").stdout
    assert (shown.count("its pane was closed"), shown.count("it owes a reply")) == (2, 1), shown
    assert lead.json("unit", "resume", "--all")["count"] == 0


@pytest.mark.lengthy
def test_after_a_sigkill_of_tmux_a_resume_from_outside_starts_a_server(lead, legion, tmux, tmp_path_factory):
    spawn(lead, "worker", LINGER, "--cwd=.")
    os.kill(tmux.pid, signal.SIGKILL)
    sockets = tmp_path_factory.mktemp("s")
    socket = sockets / f"tmux-{os.getuid()}" / "default"

    try:
        resumed = legion.but(TMUX_TMPDIR=sockets).json("unit", "resume", "--all")
    finally:
        subprocess.run(["tmux", "-S", socket, "kill-server"], capture_output=True)

    assert [row["why"] for row in resumed["resumed"]] == ["its multiplexer went away; it owes a reply"]
    assert "attach" in resumed["attach"]


@pytest.mark.lengthy
def test_the_cause_is_found_even_if_the_watcher_died_with_tmux(lead, legion, tmux):
    unit = spawn(lead, "worker", LINGER, "--cwd=.")
    [(shell,)] = sql(lead, "SELECT shell FROM units WHERE id = ?", unit.id)
    os.kill(int(shell.split("|")[2]), signal.SIGKILL)
    tmux.restart()

    assert legion.json("who")["units"][1]["exitCause"] == "mux-gone"
    legion.json("unit", "prune")
    assert notices(lead) == ["worker exited: its multiplexer went away"]
    assert legion.but(**tmux.env_of(tmux.first_pane)).json("unit", "resume", "--all")["count"] == 1
