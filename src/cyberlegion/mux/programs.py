"""Running a program to its end. It gets three pipes, no other file of ours, and never outlives the call.

`subprocess` would add over 5% to `cyber-mux list`. It would also wait for whatever a git hook leaves
in the background, and would kill git before it could drop its locks.
"""

from __future__ import annotations

import os
import select
import time
from collections.abc import Mapping, Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The same on Linux and macOS. The `signal` module would bring `enum` with it.
_SIGKILL, _SIGPIPE, _SIGTERM, _SIGXFSZ = 9, 13, 15, 25
_CHUNK = 1 << 16
_group: dict[str, Any] = {}


class Finished:
    """How a program ended. `status` is negative if a signal ended it."""

    # Not a dataclass: that import would add over 5% to `cyber-mux list`.
    __slots__ = ("status", "stdout", "stderr")

    def __init__(self, status: int, stdout: bytes, stderr: bytes) -> None:
        self.status = status
        self.stdout = stdout
        self.stderr = stderr


def which(name: str, path: str | None = None, cwd: str = "") -> str | None:
    """The absolute path of the program that `name` would run, given that PATH and working folder."""
    if path is None:
        path = os.environ.get("PATH", os.defpath)
    for folder in [""] if "/" in name else path.split(os.pathsep):
        candidate = os.path.join(cwd, folder, name)
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return candidate if os.path.isabs(candidate) else os.path.join(os.getcwd(), candidate)
    return None


def keep_from_terminal() -> None:
    """From now on each program has its own process group, which Ctrl-C and a hang-up don't reach."""
    _group["setpgroup"] = 0


def run(
    argv: Sequence[str],
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float = 30,
) -> Finished:
    """Run `argv`. Raises `OSError` if it can't start, and `TimeoutError` if it had to be ended."""
    env = os.environ if env is None else env
    program = which(argv[0], env.get("PATH"))
    if program is None:
        raise FileNotFoundError(2, "No such program", argv[0])

    (its_stdin, feed), (stdout, its_stdout), (stderr, its_stderr) = os.pipe(), os.pipe(), os.pipe()
    its_ends = (its_stdin, its_stdout, its_stderr)
    our_ends = {feed, stdout, stderr}
    try:
        try:
            pid = _start(program, argv, env, its_ends)
        finally:
            for end in its_ends:
                os.close(end)
        output: dict[int, list[bytes]] = {stdout: [], stderr: []}
        try:
            status = _exchange(pid, feed, memoryview(stdin), output, our_ends, time.monotonic() + timeout)
        except BaseException:
            _stop(pid)
            raise
        return Finished(status, b"".join(output[stdout]), b"".join(output[stderr]))
    finally:
        for end in our_ends:
            os.close(end)


def _start(program: str, argv: Sequence[str], env: Mapping[str, str], streams: Sequence[int]) -> int:
    actions: list[tuple[int, ...]] = [
        (os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate(streams)
    ]
    # A server that the program starts would hold an inherited pipe open for good, and hang its reader.
    actions += [(os.POSIX_SPAWN_CLOSE, number) for number in _inherited_files()]
    # Python ignores these two signals, and a child would inherit that.
    defaults = (_SIGPIPE, _SIGXFSZ)
    return os.posix_spawn(program, list(argv), env, file_actions=actions, setsigdef=defaults, **_group)


def _inherited_files() -> list[int]:
    try:
        numbers = [int(name) for name in os.listdir("/dev/fd")]
    except OSError:
        return []
    found = []
    for number in numbers:
        try:
            if number > 2 and os.get_inheritable(number):
                found.append(number)
        except OSError:
            continue
    return found


def _exchange(
    pid: int, feed: int, unsent: memoryview, output: dict[int, list[bytes]], ends: set[int], deadline: float
) -> int:
    """Feed the program and collect its output until it exits. An end that is closed leaves `ends`."""
    poller = select.poll()
    for end in ends:
        os.set_blocking(end, False)
        poller.register(end, select.POLLOUT if end == feed else select.POLLIN)
    status = None
    while True:
        if status is None:
            status = _exit_status(pid)
        # The exit ends the wait, not the end of output: something left in the background may hold the pipes.
        ready = poller.poll(0 if status is not None else 20) if ends else []
        overdue = time.monotonic() >= deadline
        if status is not None and (overdue or not ready):
            return status
        if overdue:
            raise TimeoutError("the program did not finish in time")
        if not ends:
            time.sleep(0.0002)
        for end, _ in ready:
            if end == feed:
                try:
                    unsent = unsent[os.write(feed, unsent[:_CHUNK]) :]
                except BrokenPipeError:
                    unsent = unsent[:0]
                more = bool(unsent)
            else:
                output[end].append(os.read(end, _CHUNK))
                more = bool(output[end][-1])
            if not more:
                poller.unregister(end)
                ends.remove(end)
                os.close(end)


def _exit_status(pid: int) -> int | None:
    ended, status = os.waitpid(pid, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def _stop(pid: int) -> None:
    """End the child, with TERM first so that git can drop its lock files."""
    try:
        for number in (_SIGTERM, _SIGKILL):
            if _exit_status(pid) is not None:
                return
            os.kill(pid, number)
            deadline = time.monotonic() + 1
            while time.monotonic() < deadline:
                if _exit_status(pid) is not None:
                    return
                time.sleep(0.005)
    except ChildProcessError:
        pass
