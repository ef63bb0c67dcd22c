"""A run's progress, on the terminal that is stderr. It is drawn only when something has changed."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from cyberlegion.contract.shape import Payload
from cyberlegion.mux import processes

_COLOURS = {"done": "green", "running": "cyan", "landing": "blue", "parked": "red", "cancelled": "dim"}


class Display:
    """The tasks under way, redrawn in place, below a line for each that has ended.

    Others' text goes in as `Text`, never as markup. A terminal that has gone is no fault of the run's.
    """

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def say(self, text: str, style: str = "yellow") -> None:
        from rich.text import Text

        if _is_ours():
            with suppress(OSError):
                self._console.print(Text("\n".join(map(_line, text.split("\n"))), style=style))

    def show(self, progress: Payload) -> None:
        from rich.console import Group
        from rich.text import Text

        for task in progress["ended"]:
            said = _line(task["why"] or task["title"])
            self.say(
                f"{time.strftime('%H:%M')} {task['state']} {task['key']}: {said}", _COLOURS[task["state"]]
            )
        counts = ", ".join(f"{count} {state}" for state, count in progress["counts"].items() if count)
        lines = [Text(_line(f"{progress['plan']}: {counts}"), style="bold")]
        for task in progress["underWay"]:
            attempt = f" (attempt {task['attempts']})" if task["attempts"] > 1 else ""
            words = _line(f" {task['key']}{attempt}: {task['why'] or task['title']}")
            state = (f"  {task['state']}", _COLOURS[task["state"]])
            lines.append(Text.assemble(state, words, no_wrap=True, overflow="ellipsis"))
        if _is_ours():
            with suppress(OSError):
                self._live.start()
                # A second Ctrl-C, or a kill, would leave it hidden.
                self._console.show_cursor(True)
                self._live.update(Group(*lines), refresh=True)

    def close(self) -> None:
        if _is_ours():
            with suppress(OSError):
                self._live.stop()


def _is_ours() -> bool:
    """False once the terminal has closed, and while the run is a shell's background job."""
    with suppress(OSError):
        if os.tcgetpgrp(2) != os.getpgrp():
            return False
    return not processes.has_hung_up(2)


def _line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
