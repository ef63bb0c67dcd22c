"""Carrying on after a fault. A watcher has nobody to show one to."""

from __future__ import annotations

import os
from collections.abc import Callable

from cyberlegion.legion.hub.database import Hub

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")


def guard(hub: Hub, step: Callable[[], T]) -> T | None:
    """None if the step failed."""
    try:
        return step()
    except Exception:
        recover(hub)
        return None


def recover(hub: Hub) -> None:
    """Call while handling the fault. With CYBERLEGION_DEBUG it is logged in the hub's folder."""
    hub.close()
    if os.environ.get("CYBERLEGION_DEBUG") and os.access(hub.root, os.W_OK):
        import traceback

        with open(os.path.join(hub.root, "watcher.log"), "a") as log:
            traceback.print_exc(file=log)
