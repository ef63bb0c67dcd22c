"""One lander at a time in a bench, whichever hub it serves, and none beside a predecessor's processes.

The post is a locked file in the repository. While it is held it names the lander and its running check, and a
lander that leaves in good order empties it.
"""

from __future__ import annotations

import fcntl
import os
import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.landing.environment import BENCH_VARIABLE
from cyberlegion.legion.units import liveness
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux import ending, processes, repository
from cyberlegion.mux.processes import Process

# A git that was left running is better finished than ended, unless it hangs in a hook.
_PATIENCE_WITH_GIT = 10.0
_GRACE = 0.5
# git inherits it, which tells a predecessor's from a stranger's in a session of the same number.
_LANDER_VARIABLE = "CYBERLEGION_LANDER"


class Post:
    def __init__(self, repo: str, onto: str) -> None:
        checkout = repository.checkout_at(repo)
        if not checkout:
            raise CodedError("git-failed", f"the repository at {repo} is gone")
        self._role = lander_start.role(repo, onto)
        folder = os.path.join(checkout.common_dir, "cyberlegion")
        os.makedirs(folder, exist_ok=True)
        self._file = os.open(os.path.join(folder, self._role), os.O_CREAT | os.O_RDWR, 0o666)
        self._is_ours = False

    def __enter__(self) -> Post:
        fcntl.flock(self._file, fcntl.LOCK_EX)
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_ours:
            os.ftruncate(self._file, 0)
            os.environ.pop(_LANDER_VARIABLE, None)
        os.close(self._file)

    def succeed(self, bench: str) -> None:
        """End the check of a lander that was killed, and outwait its git."""
        if note := os.pread(self._file, 4096, 0).decode():
            session, _, check = note.partition(" ")
            if shell := liveness.probe(check.strip())[1]:
                ending.end(ending.family(shell.pid), _GRACE)
            end_strays(bench)
            self._outwait_git(int(session))
        os.environ[_LANDER_VARIABLE] = self._role
        self._is_ours = True
        self.note_check(None)

    def note_check(self, pid: int | None) -> None:
        # One write of a fixed size, so that no kill leaves half of it.
        os.pwrite(self._file, f"{os.getsid(0)} {liveness.stamp_of(pid) or ''}".ljust(256).encode(), 0)

    def _outwait_git(self, session: int) -> None:
        deadline = time.monotonic() + _PATIENCE_WITH_GIT
        while left := [
            each
            for each in processes.everyone()
            if each.session == session and each.name == "git" and _has(each, _LANDER_VARIABLE, self._role)
        ]:
            if time.monotonic() > deadline:
                ending.end([member for each in left for member in ending.family(each.pid)], _GRACE)
                return
            time.sleep(0.02)


def end_strays(bench: str) -> None:
    """End all that checks have started in that bench, even a daemon that has left their session."""
    for grace in (_GRACE, 0):
        strays = [each for each in processes.everyone() if _has(each, BENCH_VARIABLE, bench)]
        if not strays:
            return
        ending.end(strays, grace)


def _has(process: Process, name: str, value: str) -> bool:
    return (process.environ() or {}).get(name) == value
