"""What a multiplexer must be able to do. One instance talks to one server.

Every method that takes a `PaneRef` acts only if the pane is still that very pane, and otherwise
raises `pane-not-found`. A server that is down is `no-mux`; one that a sandbox hides is
`sandbox-denied`. No backend's own diagnostic reaches an error.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from cyberlegion.mux.panes import Layout, Pane, PaneRef, Screen

# The help of every error that is about the multiplexer itself.
DOCTOR = ("cyber-mux doctor",)


class Backend(ABC):
    name: str
    # Whether `open_worktree` files the workspace under its repository.
    groups_worktrees = False

    @abstractmethod
    def version(self) -> str:
        """The running server's version."""

    @abstractmethod
    def panes(self) -> list[Pane]:
        """Every pane of the server."""

    @abstractmethod
    def pane(self, ref: PaneRef) -> Pane:
        """That pane as it is now."""

    @abstractmethod
    def open(
        self,
        at: str,
        *,
        beside: str | None,
        cwd: str,
        label: str | None = None,
        env: Mapping[str, str] | None = None,
        argv: Sequence[str] = (),
        ratio: float | None = None,
        title: str | None = None,
    ) -> Pane:
        """Open a pane without taking focus. It runs `argv` with no shell, or else the user's shell.

        `beside` is the id of the pane to split, or whose workspace gets the tab. A `workspace`
        needs none, and starts the server if the backend can. `ratio` is the share of a split that
        `beside` keeps, to the nearest cell. `title` names a new tab or workspace in place of `label`.
        """

    def open_worktree(
        self,
        main: str,
        path: str,
        *,
        label: str | None = None,
        env: Mapping[str, str] | None = None,
        argv: Sequence[str] = (),
    ) -> Pane:
        """Open a workspace for the worktree at `path`, whose repository's main checkout is `main`."""
        return self.open("workspace", beside=None, cwd=path, label=label, env=env, argv=argv)

    @abstractmethod
    def layout(self, ref: PaneRef) -> Layout:
        """How that pane's tab is split, whether or not a pane is zoomed."""

    @abstractmethod
    def read(self, ref: PaneRef, lines: int | None) -> tuple[str, bool]:
        """The last `lines` lines (None: all history) without blank padding, and whether more exist."""

    @abstractmethod
    def screen(self, ref: PaneRef) -> Screen:
        """The live screen with its styles and cursor, at one instant, however the person has scrolled."""

    @abstractmethod
    def send_text(self, ref: PaneRef, text: str) -> None:
        """Deliver `text` byte for byte to that pane alone."""

    @abstractmethod
    def paste(self, ref: PaneRef, text: str) -> None:
        """Deliver `text` as a paste, bracketed if the program asked for that."""

    @abstractmethod
    def send_keys(self, ref: PaneRef, keys: Sequence[str]) -> None:
        """Press keys, named as in `mux.keys`, in that pane alone."""

    @abstractmethod
    def focus(self, ref: PaneRef) -> bool:
        """Bring the pane in front of the person. False if it is known that nobody was there to move."""

    @abstractmethod
    def close(self, ref: PaneRef) -> None:
        """Close the pane."""

    @abstractmethod
    def notify(self, ref: PaneRef, text: str) -> bool:
        """Tell the person through the multiplexer's own display. False if nobody is there to see it.

        If it is not shown for another reason, such as a setting, `mux-failed` says which.
        """

    def resumed_in(self, ref: PaneRef, conversation: str) -> tuple[str, str] | None:
        """Another pane than `ref`, in which the multiplexer itself has resumed that agent's conversation.

        Gives its id, and the shell command that closes it from anywhere.
        """
        return None

    @abstractmethod
    def attach_command(self, pane: Pane) -> str:
        """The shell command that shows this pane to someone outside the multiplexer."""
