"""What signals do to a runner that has its process to itself.

Ctrl-C and SIGTERM ask it to stop, as `task stop` does, so no step is cut in half. A second Ctrl-C leaves at
once, which is as safe as a kill. A closed terminal changes nothing: the run goes on without it.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cyberlegion.mux import programs

_STOPPING = b"\nStopping the units and keeping their work. Ctrl-C again leaves at once.\n"
_LEFT = b"\nLeft at once. Units may still be running: `cyberlegion task stop` ends them.\n"


@contextmanager
def taken(stop: Callable[[], object]) -> Iterator[None]:
    asked = False

    def on_stop(number: int, _: object) -> None:
        nonlocal asked
        if asked and number == signal.SIGINT:
            _say(_LEFT)
            os._exit(1)
        if not asked:
            asked = True
            _say(_STOPPING)
        stop()

    # Handled rather than ignored, which the programs that we start would inherit.
    handlers = {signal.SIGINT: on_stop, signal.SIGTERM: on_stop, signal.SIGHUP: lambda *_: None}
    before = {number: signal.getsignal(number) for number in handlers}
    for number, handler in handlers.items():
        if before[number] != signal.SIG_IGN:
            signal.signal(number, handler)
    programs.keep_from_terminal()
    try:
        yield
    finally:
        for number, former in before.items():
            signal.signal(number, former)


def _say(text: bytes) -> None:
    if os.isatty(2):
        with suppress(OSError):
            os.write(2, text)
