"""A real process on a real pty, with the screen that it draws."""

import collections
import fcntl
import itertools
import os
import subprocess
import termios
import time

import psutil

from cyberlegion.mux.ending import end, family
from tests.support.herdr.emulator import Emulator

_SERIALS = itertools.count(1)


class Terminal:
    def __init__(self, argv, cwd, env, columns, lines):
        self.id = f"term_{time.time_ns() // 1000:x}{next(_SERIALS):x}"
        self.queue = collections.deque()
        self.screen = Emulator(columns, lines, self.queue.append)
        # Holding the other end open means that a read never fails, whatever the program does.
        self._master, self._slave = os.openpty()
        os.set_blocking(self._master, False)
        self.resize(columns, lines)
        self.process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def fileno(self):
        return self._master

    def resize(self, columns, lines):
        self.screen.fit(columns, lines)
        termios.tcsetwinsize(self._master, (lines, columns))

    def draw(self):
        try:
            self.screen.feed(os.read(self._master, 65536))
        except BlockingIOError:
            pass

    def flush(self):
        try:
            self.queue[0] = self.queue[0][os.write(self._master, self.queue[0]) :]
        except BlockingIOError:
            return
        if not self.queue[0]:
            self.queue.popleft()

    def foreground_group(self):
        return os.tcgetpgrp(self._master) or None

    def foreground(self):
        group = self.foreground_group()
        members = [member.pid for member in family(self.process.pid) if _group_of(member.pid) == group]
        return [facts for pid in members if (facts := describe(pid))]

    def close(self):
        """Ends the whole process session, but nothing that has left it."""
        pid = self.process.pid
        members = [member for member in family(pid) if member.session == pid]
        os.close(self._master)
        os.close(self._slave)
        end(members, grace=0.25)
        self.process.wait()


def describe(pid):
    try:
        process = psutil.Process(pid)
        return {"pid": pid, "name": process.name(), "argv": process.cmdline(), "cwd": process.cwd()}
    except psutil.Error:
        return None


def _group_of(pid):
    try:
        return os.getpgid(pid)
    except ProcessLookupError:
        return 0
