"""Running a person's shell command unattended: with a time limit, no keyboard, and a bounded tail of output.

It leads a session of its own, so it has no terminal at which to ask for a password. However it ends, all
that it started is ended too, except a daemon that has left both its session and its tree.
"""

from __future__ import annotations

import os
import re
import select
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from cyberlegion.mux import ending

_TAIL_BYTES = 1 << 16
_LOOK_EVERY = 0.05
_GRACE = 0.5
# A daemon may write for ever. This is more than a pipe holds.
_LAST_READS = 32
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))|[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class Outcome:
    """`status` is as a shell gives it, or None if the command timed out or was cancelled.

    `tail` is the end of its stdout and stderr together, as plain text.
    """

    status: int | None
    timed_out: bool
    tail: str


def run(
    command: str,
    cwd: str,
    env: Mapping[str, str],
    timeout: float,
    *,
    stdin: IO[bytes] | None = None,
    on_start: Callable[[int], object] = lambda pid: None,
    on_output: Callable[[bytes], object] = lambda chunk: None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> Outcome:
    """`timeout` is in seconds, and 0 is no limit. Raises OSError if the shell can't start."""
    deadline = time.monotonic() + timeout if timeout else float("inf")
    with subprocess.Popen(
        ["/bin/sh", "-c", command],
        cwd=cwd,
        env=env,
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as shell:
        assert shell.stdout
        output = _Output(shell.stdout.fileno(), on_output)
        try:
            on_start(shell.pid)
            # The exit ends the wait, not the end of output: a job in the background may hold the pipe.
            while (status := shell.poll()) is None and time.monotonic() < deadline and not is_cancelled():
                if output.is_open:
                    output.read(_LOOK_EVERY)
                else:
                    # The pipe closes just before the exit can be seen, and that must not cost a whole pause.
                    with suppress(subprocess.TimeoutExpired):
                        shell.wait(_LOOK_EVERY)
            timed_out = status is None and time.monotonic() >= deadline
        finally:
            # The second pass catches whatever was started while the first was under way.
            for grace in (_GRACE, 0):
                ending.end(ending.family(shell.pid), grace)
        for _ in range(_LAST_READS):
            output.read(0)
    if status is not None and status < 0:
        status = 128 - status
    return Outcome(status, timed_out, output.text())


class _Output:
    def __init__(self, pipe: int, on_output: Callable[[bytes], object]) -> None:
        self._open = [pipe]
        self._on_output = on_output
        self._tail = b""

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    def read(self, seconds: float) -> None:
        for pipe in select.select(self._open, [], [], seconds)[0]:
            if chunk := os.read(pipe, _TAIL_BYTES):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
                self._on_output(chunk)
            else:
                self._open = []

    def text(self) -> str:
        """Of a progress bar that redraws its line, only the last state is left."""
        lines = self._tail.decode(errors="replace").split("\n")
        return "\n".join(_ESCAPES.sub("", line.rstrip("\r").rpartition("\r")[2]) for line in lines).strip(
            "\n"
        )
