"""The program behind a view: it runs a tmux client on its terminal, and keeps the window fitted to that.

Whatever starts it has its own environment and its own rules of quoting, so all that it needs comes in
one argument of letters, digits, `-`, `_` and `=`. It exits 0 if its client was attached.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import queue
import select
import signal
import subprocess
import sys
import termios
import tty

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux import programs
from cyberlegion.mux.backends.tmux.views import View
from cyberlegion.mux.panes import PaneRef

_MODULE = "cyberlegion.mux.views.viewer"
_ENDINGS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
# How long the keyboard must rest before a view opens, and after one has ended by itself.
_QUIET_BEFORE_SECONDS, _QUIET_AFTER_SECONDS = 0.15, 1.5
_WATCH_SECONDS = 0.2
_LOOK_SECONDS = 0.05


def command(view: View, host: str | None = None) -> list[str]:
    facts = json.dumps([view.program, view.ref.as_list(), view.title, view.token, host])
    return [sys.executable, "-P", "-m", _MODULE, base64.urlsafe_b64encode(facts.encode()).decode()]


def main(argument: str) -> int:
    program, ref, title, token, host = json.loads(base64.urlsafe_b64decode(argument))
    env = {name: value for name, value in os.environ.items() if name not in ("TMUX", "TMUX_PANE")}
    os.environ["PATH"] = os.path.dirname(program)
    programs.keep_from_terminal()
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGWINCH, signal.SIGCHLD, *_ENDINGS):
        signal.signal(number, lambda caught, _: signals.put(caught))

    view = View(PaneRef(*ref), title, token)
    foreground = _foreground()
    try:
        argv = view.open(os.ttyname(0), os.get_terminal_size(0), host)
    except (CodedError, OSError):
        return 1
    # These were meant for the shell or the dashboard, and one Enter can answer a dialog.
    _drop_keys(_QUIET_BEFORE_SECONDS)
    with subprocess.Popen(argv, env=env, stderr=subprocess.DEVNULL) as client:
        try:
            attached, stays = _follow(view, client, signals, foreground)
        finally:
            was_open = view.close()
            client.terminate()
    if stays and (not was_open or (attached and client.returncode != 0)):
        see_out(view)
    view.release_server()
    return 0 if attached else 1


def see_out(view: View) -> None:
    """The person may be in mid-sentence, and whatever comes to the front next must not get the rest."""
    with contextlib.suppress(OSError):
        print(f"The view of {view.title} has ended. What you type now goes nowhere.", flush=True)
    _drop_keys(_QUIET_AFTER_SECONDS)


def _follow(
    view: View, client: subprocess.Popen[bytes], signals: queue.SimpleQueue[int], foreground: int | None
) -> tuple[bool, bool]:
    """Until the client or the terminal goes. Whether the client was attached, and the terminal stays."""
    attached = False
    while client.poll() is None:
        attached = attached or view.is_attached()
        # Our caller was killed or stopped, and the shell that has its terminal back would share the keys.
        if _foreground() != foreground:
            return attached, False
        try:
            number = signals.get(timeout=_WATCH_SECONDS if attached else _LOOK_SECONDS)
        except queue.Empty:
            # tmux's key for suspending leaves the client waiting for this, which no shell would send.
            client.send_signal(signal.SIGCONT)
            continue
        if number in _ENDINGS:
            return attached, False
        if number == signal.SIGWINCH:
            with contextlib.suppress(CodedError, OSError):
                view.fit(os.get_terminal_size(0))
    return attached or client.returncode == 0, True


def _foreground() -> int | None:
    try:
        return os.tcgetpgrp(0)
    except OSError:
        return None


def _drop_keys(quiet_seconds: float) -> None:
    with contextlib.suppress(OSError, termios.error):
        before = termios.tcgetattr(0)
        tty.setraw(0)
        try:
            while select.select([0], [], [], quiet_seconds)[0] and os.read(0, 4096):
                pass
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, before)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
