"""What tmux is asked about a pane, and the record that is made of its answer."""

from __future__ import annotations

from cyberlegion.mux.backends.tmux import opening
from cyberlegion.mux.backends.tmux.client import is_number, records
from cyberlegion.mux.detect import tmux_key
from cyberlegion.mux.panes import Pane, PaneRef

FIELDS = (
    "socket_path",
    "pid",
    "start_time",
    "pane_id",
    opening.LABEL_OPTION,
    "pane_current_path",
    "pane_current_command",
    "window_id",
    opening.HOME,
    "pane_pid",
    "pane_dead",
    "?automatic-rename,,#{window_name}",
)


def parse(printed: str, reached_at: str) -> list[Pane]:
    """`reached_at` is the socket as the caller names it, which may not be how the server does."""
    return [_pane(reached_at, *values) for values in records(printed, len(FIELDS))]


def _pane(reached_at: str, *values: str) -> Pane:
    socket, server, started, id, label, cwd, command, tab, workspace, pid, dead, tab_label = values
    return Pane(
        PaneRef("tmux", reached_at, f"{server}-{started}", id),
        key=tmux_key(socket, server, id),
        label=label or None,
        cwd=cwd or None,
        command=command or None,
        tab=tab,
        workspace=workspace,
        # A dead pane still shows its old pid, which may be a stranger's by now.
        pid=int(pid) if is_number(pid) and int(pid) and dead != "1" else None,
        dead=dead == "1",
        tab_label=tab_label or None,
    )
