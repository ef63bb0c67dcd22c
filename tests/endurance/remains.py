"""What must be true of a repository, a tmux server and a hub once `prune` has cleared up."""

import os

import psutil

from tests.support.git import git
from tests.support.mail import sql
from tests.support.waiting import until


def prune(lead):
    pruned = lead.json("unit", "prune")["pruned"]
    assert [row for row in pruned if row["outcome"] == "stuck"] == []
    check = lead.json("admin", "check")
    assert (check["ok"], check["problems"]) == (True, [])
    assert sql(lead, "SELECT id FROM units WHERE pending NOTNULL") == []


def assert_no_remains(lead, tmux, repo, branches=()):
    """No spawned unit is open, and nothing of one is left but these branches."""
    assert sql(lead, "SELECT id, status FROM units WHERE spawned_by NOTNULL AND status != 'closed'") == []
    assert sql(lead, "SELECT id FROM messages WHERE recipient NOT IN (SELECT id FROM units)") == []
    # A pane that opens after its spawn was undone closes by itself.
    until(lambda: tmux.run("list-panes", "-a", "-F", "#{pane_id}") == tmux.first_pane, "the panes to close")
    until(lambda: not working_in(repo), "the processes to end")
    assert [path.name for path in repo.parent.glob(f"{repo.name}?*")] == []
    names = ("worktrees", ".cyber-mux-*", "packed-refs.new", "**/*.lock")
    assert [path for name in names for path in (repo / ".git").glob(name)] == []
    assert set(git(repo, "branch", "--format=%(refname:short)").split()) == {"main", *branches}
    assert [*lead.hub.glob("units/*")] == []
    assert {path.name for path in lead.hub.glob("bells/*")} <= {lead.id, "notifier"}


def working_in(repo):
    """The processes in the repository or any worktree of it, even a deleted one."""
    prefix = os.path.realpath(repo)
    return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(prefix)]
