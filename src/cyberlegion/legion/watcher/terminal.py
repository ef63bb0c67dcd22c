"""Running a program as the foreground job of our own terminal, as a shell would."""

from __future__ import annotations

import os
import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence


def start(argv: Sequence[str], env: Mapping[str, str]) -> int:
    """The pid of the running program, which leads its own process group. Raises OSError if it can't run."""
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.setpgid(0, 0)
            os.tcsetpgrp(0, os.getpid())
            for number in (signal.SIGTTOU, signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execve(argv[0], list(argv), env)
        except OSError as error:
            os.write(writer, str(error.errno).encode())
        finally:
            os._exit(127)
    os.close(writer)
    failure = os.read(reader, 16)
    os.close(reader)
    if failure:
        os.waitpid(pid, 0)
        raise OSError(int(failure), os.strerror(int(failure)))
    return pid


def poll(pid: int) -> int | None:
    """The exit status as a shell gives it, or None while the program runs.

    No shell is there to bring back a job that Ctrl-Z has suspended, so it is continued at once.
    """
    ended, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
    if not ended:
        return None
    if os.WIFSTOPPED(status):
        if os.WSTOPSIG(status) != signal.SIGSTOP:
            signal_job(pid, signal.SIGCONT)
        return None
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def signal_job(pid: int, number: int) -> None:
    try:
        os.killpg(pid, number)
    except OSError:
        pass


def settle() -> None:
    """Wait until the multiplexer has drawn all that was written, by asking it something afterwards."""
    import select
    import termios
    import tty

    try:
        os.tcsetpgrp(0, os.getpgrp())
        tty.setraw(0, termios.TCSAFLUSH)
        os.write(1, b"\x1b[6n")
        select.select([0], [], [], 1)
    except (OSError, termios.error):
        pass
