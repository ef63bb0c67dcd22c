"""A person's terminal, as a pty, and the real screen and zellij that they may run in it."""

import contextlib
import json
import os
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import termios
import threading
from pathlib import Path

from cyberlegion.mux.ending import end, family
from tests.support.system import unavailable
from tests.support.waiting import until

_LOG_IN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
_ZELLIJ_SETTINGS = """
default_shell "/bin/sh"
show_startup_tips false
show_release_notes false
session_serialization false
"""


class Terminal:
    """Runs `argv` as the foreground of a pty. `shown` is all that was written to it."""

    def __init__(self, argv, env, cwd, size=(100, 30), prefix=()):
        self._master, its_end = os.openpty()
        self.resize(*size)
        self.shown = ""
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-ISc", _LOG_IN, *map(str, argv)],
            env={"TERM": "xterm-256color", **env},
            cwd=cwd,
            stdin=its_end,
        )
        self._its_end = its_end
        self._closing = False
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def resize(self, columns, rows):
        termios.tcsetwinsize(self._master, (rows, columns))

    def type(self, text):
        os.write(self._master, text.encode())

    def see(self, text):
        """Wait for text that was written since the last that was seen."""
        try:
            until(lambda: text in self.shown, f"{text!r} on the terminal", 30)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.shown[-2000:]!r}") from None
        with self._lock:
            self.shown = self.shown.partition(text)[2]

    def hang_up(self):
        if not self._closing:
            self._closing = True
            self._reader.join()
            os.close(self._master)
            os.close(self._its_end)

    def close(self):
        members = family(self.process.pid) if self.process.poll() is None else []
        self.hang_up()
        assert end(members, grace=1) == []
        self.process.wait()

    def _read(self):
        while not self._closing:
            if select.select([self._master], [], [], 0.02)[0]:
                with contextlib.suppress(OSError), self._lock:
                    self.shown += os.read(self._master, 65536).decode(errors="replace")


class Seat:
    """A person at a shell, in a plain terminal or inside `screen` or `zellij`, who runs `cli`."""

    def __init__(self, where, cli, size=(120, 36)):
        self._folder = Path(tempfile.mkdtemp(prefix="seat", dir="/tmp"))
        self._cli = cli
        self._runs = 0
        env = {**cli.env, "SHELL": "/bin/sh", "PS1": "at-the-prompt ", "CYBER_MUX": "none"}
        argv = ["/bin/sh"]
        if where != "terminal":
            # So that it is found among the ancestors, as it is for a person.
            del env["CYBER_MUX"]
            (self._folder / where).symlink_to(require(where))
            env["PATH"] += f"{os.pathsep}{self._folder}"
        if where == "screen":
            (self._folder / "screenrc").write_text("startup_message off\n")
            env["SCREENDIR"] = str(self._folder / "sockets")
            argv = ["screen", "-U", "-c", self._folder / "screenrc", "-S", "seat"]
        if where == "zellij":
            (self._folder / "config.kdl").write_text(_ZELLIJ_SETTINGS)
            env["ZELLIJ_CONFIG_FILE"] = str(self._folder / "config.kdl")
            env["ZELLIJ_SOCKET_DIR"] = env["TMPDIR"] = str(self._folder)
            argv = ["zellij", "--session", "seat"]
        self.terminal = Terminal(argv, env, cli.cwd, size, cli.prefix)
        self.server = None
        try:
            self.terminal.see("at-the-prompt")
            if where != "terminal":
                self.server = int(self.finish(self.enter("echo $PPID >@/out")))
        except BaseException:
            self.close()
            raise

    def enter(self, line):
        """Type a shell command, in which `@/out` is the file that `finish` reads."""
        self._runs += 1
        folder = self._folder / str(self._runs)
        folder.mkdir()
        (folder / "job").write_text(f"{line.replace('@/out', f'{folder}/out')}\ntouch {folder}/done\n")
        self.terminal.type(f". {folder}/job\r")
        return folder

    def finish(self, job):
        try:
            until((job / "done").exists, "the typed command to end", 60)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.terminal.shown[-2000:]!r}") from None
        return (job / "out").read_text() if (job / "out").exists() else None

    def start(self, *args):
        """With the terminal for its input and output."""
        return self.enter(f"{self._command(args)}; echo $? >@/out")

    def json(self, *args):
        payload = json.loads(self.finish(self.enter(f"{self._command(['--format=json', *args])} >@/out")))
        assert "error" not in payload, payload
        return payload

    def close(self):
        if self.server:
            assert end(family(self.server), grace=1) == []
        self.terminal.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _command(self, args):
        return shlex.join(self._cli.argv(*args)[len(self._cli.prefix) :])


def require(program):
    if not (path := shutil.which(program)):
        unavailable(f"{program} not found; scripts/test installs it (zellij with micromamba or Homebrew)")
    return path
