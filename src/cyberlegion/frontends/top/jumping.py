"""The jump to a unit. In a plain terminal, the dashboard steps aside until the view has closed."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from textual.app import App

from cyberlegion.contract.errors import CodedError
from cyberlegion.frontends.top.jobs import Jobs

# A held key must not open one view after another.
_jumping = threading.Lock()


async def jump(app: App[Any], jobs: Jobs, unit_id: str, handle: str) -> str:
    """What to tell the person."""
    if not _jumping.acquire(blocking=False):
        raise CodedError("mux-failed", "the last jump is still under way; try again")
    try:
        focused = await jobs.jump(unit_id, None if app.is_headless else lambda: _suspended(app))
    finally:
        _jumping.release()
    if focused.get("view") == "terminal":
        return f"Back from {handle}"
    if "view" in focused:
        return f"Opened a view of {handle} in {focused['view']}"
    said = f"No view of {handle}: {focused['why']}" if "why" in focused else f"Selected the pane of {handle}"
    return f"{said}; see it with: {focused['attach']}" if "attach" in focused else said


@contextmanager
def _suspended(app: App[Any]) -> Iterator[None]:
    """For a job's thread. The UI's own thread is held meanwhile, so that nothing is drawn."""
    lent, returned = threading.Event(), threading.Event()

    def stand_aside() -> None:
        with app.suspend():
            lent.set()
            returned.wait()
        app.refresh(layout=True)

    app.call_later(stand_aside)
    try:
        while not lent.wait(0.1):
            if not app.is_running:
                raise CodedError("interrupted", "the dashboard has closed")
        yield
    finally:
        returned.set()
