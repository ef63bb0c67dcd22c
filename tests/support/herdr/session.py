"""The stand-in's workspaces, tabs and panes: their ids, their geometry and their records.

A tab's `tree` is a `Pane` or a `Split`.
"""

import os
import re
import sys
from dataclasses import dataclass, field

from tests.support.herdr.launch import Refused
from tests.support.herdr.terminal import Terminal, describe

AREA = {"x": 0, "y": 0, "width": 120, "height": 40}
_DIGITS = "123456789ABCDEFGHJKMNPQRSTVWXYZ0"


def numeral(number):
    """Bijective base 32."""
    return numeral((number - 1) // 32) + _DIGITS[(number - 1) % 32] if number else ""


@dataclass(eq=False)
class Workspace:
    serial: int
    label: str
    cwd: str
    worktree: dict | None = None
    tabs: list = field(default_factory=list)
    active: "Tab | None" = None
    tabs_made: int = 0
    panes_made: int = 0

    @property
    def id(self):
        return f"w{numeral(self.serial)}"

    @property
    def panes(self):
        return [pane for tab in self.tabs for pane in tab.panes]

    def next_pane_id(self):
        self.panes_made += 1
        return f"{self.id}:p{numeral(self.panes_made)}"


@dataclass(eq=False)
class Tab:
    workspace: Workspace
    number: int
    label: str | None
    tree: "Pane | Split | None" = None
    active: "Pane | None" = None
    zoomed: bool = False

    @property
    def id(self):
        return f"{self.workspace.id}:t{numeral(self.number)}"

    @property
    def panes(self):
        return [node for node, _ in placed(self.tree) if isinstance(node, Pane)]


@dataclass(eq=False)
class Pane:
    id: str
    tab: Tab
    cwd: str
    command: list | None = None
    label: str | None = None
    terminal: Terminal | None = None
    agent: str | None = None
    status: str = "unknown"
    conversation: dict | None = None
    scrolled: int = 0
    aliases: list = field(default_factory=list)


@dataclass(eq=False)
class Split:
    direction: str
    ratio: float
    first: "Pane | Split"
    second: "Pane | Split"

    def __post_init__(self):
        self.ratio = min(max(self.ratio, 0.1), 0.9)


def placed(node, rect=AREA):
    """Each node of a tree with its rectangle."""
    yield node, rect
    if isinstance(node, Split):
        start, size = ("x", "width") if node.direction == "right" else ("y", "height")
        kept = round(rect[size] * node.ratio)
        yield from placed(node.first, {**rect, size: kept})
        yield from placed(node.second, {**rect, start: rect[start] + kept, size: rect[size] - kept})


def replaced(node, old, new):
    """The tree with `new` in the place of the pane `old`. None gives the place to its sibling."""
    if not isinstance(node, Split):
        return new if node is old else node
    node.first, node.second = replaced(node.first, old, new), replaced(node.second, old, new)
    return node if node.first and node.second else node.first or node.second


class Session:
    def __init__(self):
        self.workspaces = []
        self.active = None
        self.workspaces_made = 0

    @property
    def tabs(self):
        return [tab for workspace in self.workspaces for tab in workspace.tabs]

    @property
    def panes(self):
        return [pane for tab in self.tabs for pane in tab.panes]

    @property
    def focused(self):
        return self.active and self.active.active.active

    def workspace(self, id):
        """As for tabs and panes, no id means whatever the person has focused."""
        for position, workspace in enumerate(self.workspaces, 1):
            if id in (workspace.id, str(position)) or (id is None and workspace is self.active):
                return workspace
        raise Refused("workspace_not_found")

    def tab(self, id):
        for tab in self.tabs:
            if id == tab.id or (id is None and tab is self.active.active):
                return tab
        raise Refused("tab_not_found")

    def pane(self, id):
        if legacy := re.fullmatch(r"(\d+)-(\d+)", id or ""):
            id = f"{self.workspace(legacy[1]).id}:p{numeral(int(legacy[2]))}"
        for pane in self.panes:
            if id in (pane.id, *pane.aliases) or (id is None and pane is self.focused):
                return pane
        raise Refused("pane_not_found")

    def add_workspace(self, cwd, label):
        self.workspaces_made += 1
        self.workspaces.append(Workspace(self.workspaces_made, label or os.path.basename(cwd), cwd))
        self.active = self.active or self.workspaces[-1]
        return self.workspaces[-1]

    def add_tab(self, workspace, label):
        workspace.tabs_made += 1
        workspace.tabs.append(Tab(workspace, workspace.tabs_made, label))
        workspace.active = workspace.active or workspace.tabs[-1]
        return workspace.tabs[-1]

    def add_pane(self, tab, cwd, command=None):
        """It has yet to be put in the tab's tree, and started."""
        pane = Pane(tab.workspace.next_pane_id(), tab, folder(cwd), command)
        tab.active = tab.active or pane
        return pane

    def start(self, pane, env=None):
        tab = pane.tab
        own = {"HERDR_ENV": "1", "HERDR_SOCKET_PATH": os.environ["HERDR_SOCKET_PATH"]}
        own |= {"HERDR_BIN_PATH": sys.argv[0], "HERDR_WORKSPACE_ID": tab.workspace.id}
        own |= {"HERDR_TAB_ID": tab.id, "HERDR_PANE_ID": pane.id}
        env = {**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor", **(env or {}), **own}
        argv = pane.command or [os.environ.get("SHELL", "/bin/sh")]
        pane.terminal = Terminal(argv, folder(pane.cwd), env, *_size(dict(placed(tab.tree))[pane]))
        self._fit(tab)

    def take_out(self, pane):
        """The last pane takes its tab with it, and the last tab its workspace."""
        tab, workspace = pane.tab, pane.tab.workspace
        tab.tree = replaced(tab.tree, pane, None)
        if tab.tree:
            tab.active = tab.panes[0] if tab.active is pane else tab.active
            self._fit(tab)
            return
        workspace.tabs.remove(tab)
        if workspace.active is tab:
            workspace.active = next(iter(workspace.tabs), None)
        if not workspace.tabs:
            self.workspaces.remove(workspace)
            if self.active is workspace:
                self.active = next(iter(self.workspaces), None)

    def move(self, pane, tab, split=None):
        """Into an empty tab, or as the second half of `split`. Only another workspace changes its id."""
        if tab.workspace is not pane.tab.workspace:
            pane.aliases.append(pane.id)
            pane.id = tab.workspace.next_pane_id()
        self.take_out(pane)
        pane.tab, tab.active = tab, tab.active or pane
        tab.tree = replaced(tab.tree, split.first, split) if split else pane
        self._fit(tab)

    def close(self, pane):
        self.take_out(pane)
        if pane.terminal:
            pane.terminal.close()

    def focus(self, pane):
        self.active = pane.tab.workspace
        self.active.active, pane.tab.active = pane.tab, pane
        for seen in pane.tab.panes:
            seen.status = "idle" if seen.status == "done" else seen.status

    def pane_record(self, pane):
        screen = pane.terminal.screen
        record = {
            "pane_id": pane.id,
            "terminal_id": pane.terminal.id,
            "workspace_id": pane.tab.workspace.id,
            "tab_id": pane.tab.id,
            "focused": pane is self.focused,
            "cwd": (describe(pane.terminal.process.pid) or {}).get("cwd") or pane.cwd,
            "foreground_cwd": (describe(pane.terminal.foreground_group() or 0) or {}).get("cwd"),
            "label": pane.label,
            "agent": pane.agent,
            "agent_session": pane.conversation,
            "agent_status": pane.status,
            "terminal_title": screen.title or None,
            "scroll": {
                "offset_from_bottom": pane.scrolled,
                "max_offset_from_bottom": len(screen.scrollback()),
                "viewport_rows": screen.lines,
            },
            "revision": 0,
        }
        return present(record)

    def tab_record(self, tab):
        return {
            "tab_id": tab.id,
            "workspace_id": tab.workspace.id,
            "number": tab.number,
            "label": tab.label or str(tab.workspace.tabs.index(tab) + 1),
            "focused": tab is self.active.active,
            "pane_count": len(tab.panes),
            "agent_status": tab.active.status,
        }

    def workspace_record(self, workspace):
        record = {
            "workspace_id": workspace.id,
            "number": self.workspaces.index(workspace) + 1,
            "label": workspace.label,
            "focused": workspace is self.active,
            "pane_count": len(workspace.panes),
            "tab_count": len(workspace.tabs),
            "active_tab_id": workspace.active.id,
            "agent_status": workspace.active.active.status,
            "worktree": workspace.worktree,
        }
        return present(record)

    def _fit(self, tab):
        for node, rect in placed(tab.tree):
            if isinstance(node, Pane) and node.terminal:
                node.terminal.resize(*_size(rect))


def folder(cwd):
    """A folder that does not exist falls back to home, with no error."""
    return cwd if cwd and os.path.isdir(cwd) else os.environ["HOME"]


def present(record):
    return {name: value for name, value in record.items() if value is not None}


def _size(rect):
    return max(rect["width"], 2), max(rect["height"], 1)
