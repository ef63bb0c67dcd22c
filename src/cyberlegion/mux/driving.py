"""What is done to a pane in more than one step: submitting a line, and waiting for output."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.times import duration
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.panes import PaneRef

DEFAULT_TIMEOUT = 30.0
# Some full-screen programs take an Enter that follows a paste too closely for part of it.
PASTE_PAUSE = 0.3
_DEPTH = 1000


def submit(backend: Backend, ref: PaneRef, text: str | None) -> None:
    if text:
        backend.paste(ref, text)
        time.sleep(PASTE_PAUSE)
    backend.send_keys(ref, ["enter"])


def pattern(match: str | None, regex: str | None) -> re.Pattern[str]:
    if "\n" in (match or regex or ""):
        raise CodedError("usage-error", "output is matched a line at a time, so leave out the line break")
    try:
        return re.compile(re.escape(match) if match else regex or "")
    except (re.error, RecursionError, OverflowError) as error:
        raise CodedError("usage-error", f"--regex {quoted(regex or '')} is not valid: {error}") from None


def wait(backend: Backend, ref: PaneRef, wanted: re.Pattern[str], *, new: bool, timeout: float | None) -> str:
    """The line that matched. With `new`, only what appears from now on counts. A `timeout` of 0 is never."""
    timeout = DEFAULT_TIMEOUT if timeout is None else timeout
    deadline = time.monotonic() + timeout
    seen = _lines(backend, ref) if new else []
    pause = 0.01
    while True:
        ended = pause > 0.1 and backend.pane(ref).dead
        lines = _lines(backend, ref)
        if (line := fresh_match(seen, lines, wanted)) is not None:
            return line
        read = [command_line("cyber-mux read", ref.id)]
        if ended:
            raise CodedError("pane-dead", f"the program in pane {ref.id} ended with no matching line", read)
        if timeout and time.monotonic() >= deadline:
            raise CodedError(
                "timed-out", f"no line in pane {ref.id} matched within {duration(timeout)}", read
            )
        seen, pause = lines, min(pause * 2, 0.2)
        time.sleep(min(pause, max(deadline - time.monotonic(), 0)) if timeout else pause)


def fresh_match(before: Sequence[str], now: Sequence[str], wanted: re.Pattern[str]) -> str | None:
    """The last line that matches and was not there before. A line that only grew must match in its
    new part."""
    added = Counter(now) - Counter(before)
    grown = [line for line in Counter(before) - Counter(now) if line]
    for line in reversed(now):
        if added[line]:
            old = max((len(start) for start in grown if line.startswith(start)), default=-1)
            if any(found.end() > old for found in wanted.finditer(line)):
                return line
    return None


def _lines(backend: Backend, ref: PaneRef) -> list[str]:
    return backend.read(ref, _DEPTH)[0].split("\n")
