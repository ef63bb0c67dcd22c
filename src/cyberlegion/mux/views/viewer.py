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
_QUIET_SECONDS = 1.5
_RESUME_SECONDS = 1
_LOOK_SECONDS = 0.05


def command(view: View) -> list[str]:
    facts = json.dumps([view.program, view.ref.as_list(), view.title, view.token])
    return [sys.executable, "-P", "-m", _MODULE, base64.urlsafe_b64encode(facts.encode()).decode()]


def main(argument: str) -> int:
    program, ref, title, token = json.loads(base64.urlsafe_b64decode(argument))
    env = {name: value for name, value in os.environ.items() if name not in ("TMUX", "TMUX_PANE")}
    os.environ["PATH"] = os.path.dirname(program)
    programs.keep_from_terminal()
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGWINCH, signal.SIGCHLD, *_ENDINGS):
        signal.signal(number, lambda caught, _: signals.put(caught))

    view = View(PaneRef(*ref), title, token)
    try:
        argv = view.open(os.ttyname(0), os.get_terminal_size(0))
    except (CodedError, OSError):
        return 1
    with subprocess.Popen(argv, env=env, stderr=subprocess.DEVNULL) as client:
        try:
            attached, stays = _follow(view, client, signals)
        finally:
            was_open = view.close()
            client.terminate()
    if stays and not was_open:
        _swallow_keys(f"The view of {title} has ended. What you type now goes nowhere.")
    return 0 if attached else 1


def _follow(
    view: View, client: subprocess.Popen[bytes], signals: queue.SimpleQueue[int]
) -> tuple[bool, bool]:
    """Until the client or the terminal goes. Whether the client was attached, and the terminal stays."""
    attached = False
    while client.poll() is None:
        attached = attached or view.is_attached()
        try:
            number = signals.get(timeout=_RESUME_SECONDS if attached else _LOOK_SECONDS)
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


def _swallow_keys(notice: str) -> None:
    """The person may be in mid-sentence, and whatever comes to the front next must not get the rest."""
    with contextlib.suppress(OSError, termios.error):
        before = termios.tcgetattr(0)
        print(notice, flush=True)
        tty.setraw(0)
        try:
            while select.select([0], [], [], _QUIET_SECONDS)[0] and os.read(0, 4096):
                pass
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, before)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
