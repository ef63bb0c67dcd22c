"""A program that moves `main` and is killed on the way: `REPO OLD NEW WHEN WHO`.

WHEN counts the programs that it starts, the files that it links, renames or deletes, and its requests to
move the ref; or it is `commit`, the last request; or `usr1`, that signal. WHO is `alone`, or `all` to
take its children with it, as a crash of the machine would.
"""

import os
import signal
import sys

from cyberlegion.mux.landing.plumbing import RefUpdate
from cyberlegion.mux.landing.target import Target
from cyberlegion.mux.processes import everyone

repo, old, new, when, who = sys.argv[1:]
steps = 0


def die(*_):
    if who == "all":
        # Asked of the system, since a signal can come before Popen has returned the child.
        for child in everyone():
            if child.parent == os.getpid():
                os.killpg(child.pid, signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


def step(name=""):
    global steps
    steps += 1
    if when in (str(steps), name):
        die()


def audit(event, args):
    ours = event in ("os.link", "os.rename", "os.remove") and str(args[0]).startswith(os.path.dirname(repo))
    if ours or event == "subprocess.Popen":
        step()


def commit(update, real=RefUpdate.commit):
    step("commit")
    real(update)


RefUpdate.commit = commit
signal.signal(signal.SIGUSR1, die)
sys.addaudithook(audit)
assert Target(repo, "main").advance(old, new) is True
