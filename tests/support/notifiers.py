"""Finding and ending the notifiers of scratch hubs. One would wait ten minutes over an unread notice."""

import collections
import contextlib
import os

import psutil

from cyberlegion.legion.wake.notifier_start import ENTRY
from tests.support.system import processes_with


def under(folder):
    """The notifiers of the hubs in this folder."""
    inside = f"{folder}{os.sep}"
    return [
        each for each in processes_with(ENTRY) if f"{each.info['cmdline'][-1]}{os.sep}".startswith(inside)
    ]


class Strays:
    def __init__(self, base):
        self._base = base
        # A watcher may record its unit's exit, and so start one, just after its test has ended.
        self._recent = collections.deque(maxlen=4)

    def end_after(self, folder):
        self._recent.append(folder)
        for each in self._recent:
            if any(path.is_fifo() for path in each.glob("*/bells/notifier/*")):
                self._end(each)

    def end_all(self):
        self._end(self._base)

    def _end(self, folder):
        for process in under(folder):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()
