"""The plain values that describe panes, whatever the multiplexer.

These are read on the path of every command, so this module imports nothing.
"""

from __future__ import annotations

PLACEMENTS = ("tab", "pane:right", "pane:down", "workspace")


class PaneRef:
    """A pane for keeps. Ids start again with each server, so an id alone may name a stranger.

    `instance` is the backend's proof that the pane is still the one that was meant.
    """

    # Not a dataclass: that import would add over 5% to `cyber-mux list`.
    __slots__ = ("mux", "socket", "instance", "id")

    def __init__(self, mux: str, socket: str, instance: str, id: str) -> None:
        self.mux = mux
        self.socket = socket
        self.instance = instance
        self.id = id

    def as_list(self) -> list[str]:
        """The constructor's arguments, for storing."""
        return [self.mux, self.socket, self.instance, self.id]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PaneRef) and self.as_list() == other.as_list()

    def __hash__(self) -> int:
        return hash(tuple(self.as_list()))

    def __repr__(self) -> str:
        return f"PaneRef{tuple(self.as_list())}"


class Pane:
    """A pane as it was just listed.

    `key` equals `Surroundings.key` of any process inside it. `pid` is its root process and
    `command` the one in the foreground. A `dead` pane is one kept open after its program ended.
    `tab_label` is None where the tab has no name, or only one that the multiplexer made up.
    """

    __slots__ = ("ref", "key", "label", "cwd", "command", "tab", "workspace", "pid", "dead", "tab_label")

    def __init__(
        self,
        ref: PaneRef,
        *,
        key: str,
        label: str | None,
        cwd: str | None,
        command: str | None,
        tab: str,
        workspace: str,
        pid: int | None,
        dead: bool = False,
        tab_label: str | None = None,
    ) -> None:
        self.ref = ref
        self.key = key
        self.label = label
        self.cwd = cwd
        self.command = command
        self.tab = tab
        self.workspace = workspace
        self.pid = pid
        self.dead = dead
        self.tab_label = tab_label


class Split:
    """Two parts of a tab: `second` is `right` of `first` or `down` from it. `ratio` is `first`'s share."""

    __slots__ = ("direction", "ratio", "first", "second")

    def __init__(self, direction: str, ratio: float, first: Layout, second: Layout) -> None:
        self.direction = direction
        self.ratio = ratio
        self.first = first
        self.second = second

    def __repr__(self) -> str:
        return f"Split{(self.direction, self.ratio, self.first, self.second)}"


# A leaf is a pane's id.
Layout = Split | str


class Screen:
    """What a pane shows right now. `rows` keep their SGR colour and style sequences.

    `cursor` is (column, row) from the top left, or None where the backend can't tell.
    `agent_status` is the multiplexer's own word for the agent in the pane: idle, working or blocked.
    """

    __slots__ = ("rows", "cursor", "cursor_visible", "title", "agent_status")

    def __init__(
        self,
        rows: list[str],
        cursor: tuple[int, int] | None,
        cursor_visible: bool | None,
        title: str,
        agent_status: str | None = None,
    ) -> None:
        self.rows = rows
        self.cursor = cursor
        self.cursor_visible = cursor_visible
        self.title = title
        self.agent_status = agent_status
