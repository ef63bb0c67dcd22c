"""Starting and ending the dashboard."""

from __future__ import annotations

import os

from textual.app import App

from cyberlegion.commands.call import Call
from cyberlegion.frontends.top.board import Board
from cyberlegion.frontends.top.jobs import Jobs


# Textual's own Ctrl-Q would quit from under a half-written message.
class Top(App[None], inherit_bindings=False):
    """`interval` is the seconds from one look at the hub to the next."""

    CSS_PATH = "top.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, jobs: Jobs, interval: float = 1.0) -> None:
        # The terminal's own colours suit a light background too, and NO_COLOR then leaves none.
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.board = Board(jobs, interval)

    def get_default_screen(self) -> Board:
        return self.board


def serve(call: Call) -> None:
    jobs = Jobs(os.environ, call.cwd, space=call["space"], owner=call["owner"])
    app = Top(jobs)
    try:
        app.run()
    finally:
        jobs.finish()
    call.exit_status = app.return_code or 0
