"""Opening a view for a person at a terminal. One is reported only once its client was seen attached."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux import programs
from cyberlegion.mux.backends import backend_here, supported
from cyberlegion.mux.backends.tmux.views import View
from cyberlegion.mux.detect import Surroundings
from cyberlegion.mux.panes import PaneRef
from cyberlegion.mux.views import viewer
from cyberlegion.mux.views.hosts import HOSTS

# Lends the caller's terminal to another program, for the length of a `with`.
Lender = Callable[[], AbstractContextManager[object]]

_PATIENCE_SECONDS = 15
_LOOK_SECONDS = 0.05


class NotShown(Exception):
    """No view opened, for the reason given. The pane is as it was."""


def at_terminal() -> bool:
    """Whether this process reads from a terminal, in its foreground, and writes to one."""
    try:
        return os.isatty(1) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def show(ref: PaneRef, title: str, here: Surroundings, lend: Lender) -> str:
    """Open a view in the caller's multiplexer, and give its name.

    Outside any, or if it refuses, the view takes the caller's terminal, and this gives `terminal` once the
    view has closed.
    """
    # Each multiplexer has its own syntax for titles.
    view = View(ref, re.sub(r"[^\w.-]+", " ", title).strip(" -")[:40] or ref.id, os.urandom(6).hex())
    view.require_pane()
    # Variables alone may be left over from a multiplexer that the person is not looking at.
    has_host = here.mux != "none" and here.via != "environment"
    ask = _open_tab if supported(here.mux) else _ask_host
    if not (has_host and ask(view, here)):
        with lend():
            _run_here(view)
        return "terminal"

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not view.is_attached():
        view.require_pane()
        if time.monotonic() > deadline:
            raise NotShown(f"{here.mux} showed no view within {_PATIENCE_SECONDS}s")
        time.sleep(_LOOK_SECONDS)
    return here.mux


def _run_here(view: View) -> None:
    with subprocess.Popen(viewer.command(view)) as process:
        try:
            status = process.wait()
        finally:
            # Told so, it puts the window's size back. `subprocess.run` would kill it.
            process.send_signal(signal.SIGTERM)
    if status < 0:
        # Its client lives on, and would share the keys with whatever reads this terminal next.
        view.detach()
        viewer.see_out(view)
        view.release_server()
        raise NotShown("the view was killed")
    if status != 0:
        view.require_pane()
        raise NotShown("tmux could not use this terminal; check TERM")


def _open_tab(view: View, here: Surroundings) -> bool:
    argv = viewer.command(view, here.mux)
    try:
        backend = backend_here(here)
        tab = backend.open("tab", beside=here.pane, cwd="/", title=view.title, argv=argv)
    except CodedError:
        return False
    try:
        backend.focus(tab.ref)
    except CodedError as error:
        raise NotShown(error.message) from None
    return True


def _ask_host(view: View, here: Surroundings) -> bool:
    argv = HOSTS[here.mux](view.title, viewer.command(view, here.mux))
    try:
        return programs.run(argv, timeout=_PATIENCE_SECONDS).status == 0
    except TimeoutError:
        raise NotShown(f"{argv[0]} did not answer within {_PATIENCE_SECONDS}s") from None
    except OSError:
        return False
