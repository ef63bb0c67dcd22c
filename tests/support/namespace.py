"""A network namespace with only loopback, so that nothing run in it can reach another machine.

A holder process keeps it open. Whatever is inside was started by its owner, so membership is how close()
finds the daemons that left their parents behind.
"""

import contextlib
import functools
import os
import shutil
import subprocess
import sys

import psutil

from tests.support.waiting import until

_SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
_PROGRAMS = {name: shutil.which(name, path=_SEARCH_PATH) for name in ("unshare", "nsenter", "ip")}


class NoNamespace(Exception):
    """This machine, or this user, cannot have one."""


class Namespace:
    def __init__(self):
        if sys.platform != "linux":
            raise NoNamespace("only Linux has network namespaces")
        if missing := [name for name, path in _PROGRAMS.items() if path is None]:
            raise NoNamespace(f"{', '.join(missing)} not found; scripts/test installs them")

        root = os.geteuid() == 0
        # Other users keep their own id inside. Mapped to root, they would collide with the real root over
        # /tmp/codex-daemon-0, and Codex's sandbox would refuse to start.
        as_user = () if root else ("--map-current-user", "--keep-caps")
        # `cat` ends when its stdin closes, so the holder cannot outlive the test run.
        hold = ["/bin/sh", "-c", '"$0" link set lo up && echo up && exec cat', _PROGRAMS["ip"]]
        self._holder = subprocess.Popen(
            [_PROGRAMS["unshare"], *as_user, "--net", *hold],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        if self._holder.stdout.readline() != "up\n":
            raise NoNamespace(f"cannot make a network namespace: {self._holder.communicate()[1].strip()}")

        self._id = _namespace_of(self._holder.pid)
        if self._id in (None, _namespace_of(os.getpid())):
            self._holder.communicate()
            raise NoNamespace("unshare left its process in our own network namespace")
        join_user = () if root else ("--user", "--preserve-credentials")
        self.prefix = (_PROGRAMS["nsenter"], "--target", str(self._holder.pid), *join_user, "--net", "--")

    def processes(self):
        """What runs inside, but for the holder. Descendants count: a sandbox has a namespace of its own."""
        found = set()
        for pid in psutil.pids():
            if pid != self._holder.pid and _namespace_of(pid) == self._id:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process = psutil.Process(pid)
                    found.update([process, *process.children(recursive=True)])
        return found

    def close(self):
        # The holder goes last: once the namespace is empty, the kernel may give its id to another.
        if self._holder.returncode is None:
            until(lambda: not self._kill_all(), "the namespace's processes to end", 30)
            self._holder.communicate()

    def _kill_all(self):
        processes = self.processes()
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        return processes


@functools.cache
def why_no_namespace():
    """The reason that Namespace() would fail, or None."""
    try:
        Namespace().close()
    except NoNamespace as error:
        return str(error)
    return None


def _namespace_of(pid):
    try:
        return os.readlink(f"/proc/{pid}/ns/net")
    except OSError:  # Ended, or another user's.
        return None
