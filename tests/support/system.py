"""What the tests need of the machine, and where a Mac differs."""

import os
import subprocess
import sys

import psutil
import pytest

LINUX = sys.platform == "linux"
# Each is the one that its system is sure to have.
UTF8_LOCALE = "C.UTF-8" if LINUX else "en_US.UTF-8"


def unavailable(reason):
    """Skip the test. In CI, where all must have been installed, fail it."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require_linux(what):
    """Skip the test elsewhere, even in CI: no install would help."""
    if not LINUX:
        pytest.skip(f"only Linux has {what}")


def processes_with(*words):
    """Those whose command line has all the words. A child has its parent's until it runs its own program."""
    everyone = psutil.process_iter(["cmdline", "ppid"])
    found = [each for each in everyone if {*map(str, words)} <= {*(each.info["cmdline"] or ())}]
    lines = {each.pid: each.info["cmdline"] for each in found}
    return [each for each in found if lines.get(each.info["ppid"]) != each.info["cmdline"]]


def terminal_of(pid):
    """The device. psutil knows only those that existed when it was first asked."""
    if LINUX:
        return os.readlink(f"/proc/{pid}/fd/1")
    return "/dev/" + subprocess.check_output(["ps", "-o", "tty=", "-p", str(pid)], text=True).strip()


def is_asleep(pid):
    """On a Mac, psutil calls every process running."""
    if LINUX:
        return psutil.Process(pid).status() == psutil.STATUS_SLEEPING
    return subprocess.check_output(["ps", "-o", "state=", "-p", str(pid)], text=True).strip()[0] in "SI"


def bare_python_memory():
    """Resident bytes of an interpreter that has only started. They differ with its version and build."""
    argv = [sys.executable, "-c", "print(flush=True); input()"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as python:
        python.stdout.readline()
        size = psutil.Process(python.pid).memory_info().rss
        python.communicate(b"\n")
    return size
