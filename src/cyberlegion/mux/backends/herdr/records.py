"""herdr's records as our plain values."""

from __future__ import annotations

from cyberlegion.mux.backends.herdr.client import Client, Record
from cyberlegion.mux.detect import pane_key
from cyberlegion.mux.panes import Layout, Pane, PaneRef, Split

NAME = "herdr"


def pane_of(client: Client, record: Record, tab_label: str | None) -> Pane:
    """Asks for the pane's processes, which no record has."""
    pane = bare_pane(client, record, tab_label)
    info = client.call("pane.process_info", pane_id=pane.ref.id)["process_info"]
    names = {process["pid"]: process["name"] for process in info.get("foreground_processes") or ()}
    pane.pid = info.get("shell_pid")
    pane.command = names.get(info.get("foreground_process_group_id")) or next(iter(names.values()), None)
    return pane


def bare_pane(client: Client, record: Record, tab_label: str | None) -> Pane:
    return Pane(
        PaneRef(NAME, client.socket, record["terminal_id"], record["pane_id"]),
        key=pane_key(NAME, client.socket, record["pane_id"]),
        label=record.get("label") or None,
        cwd=record.get("foreground_cwd") or record.get("cwd"),
        command=None,
        tab=record["tab_id"],
        workspace=record["workspace_id"],
        pid=None,
        tab_label=tab_label,
    )


def tab_labels(tabs: list[Record]) -> dict[str, str]:
    """The names of the tabs that have one. herdr labels any other with its position in its workspace."""
    positions: dict[str, int] = {}
    labels = {}
    for tab in tabs:
        position = positions[tab["workspace_id"]] = positions.get(tab["workspace_id"], 0) + 1
        if tab["label"] not in ("", str(position)):
            labels[tab["tab_id"]] = tab["label"]
    return labels


def tree(node: Record) -> Layout:
    if node["type"] == "pane":
        return str(node["pane_id"])
    return Split(node["direction"], node["ratio"], tree(node["first"]), tree(node["second"]))


def heads_a_group(workspace_id: str, workspaces: list[Record]) -> bool:
    """Whether that workspace is down to one pane, and has worktrees' workspaces filed under it."""
    bound = [workspace for workspace in workspaces if workspace.get("worktree")]
    own = next((workspace for workspace in bound if workspace["workspace_id"] == workspace_id), None)
    if own is None or own["pane_count"] > 1 or own["worktree"]["is_linked_worktree"]:
        return False
    return sum(other["worktree"]["repo_key"] == own["worktree"]["repo_key"] for other in bound) > 1
