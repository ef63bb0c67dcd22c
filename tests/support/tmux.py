"""A real tmux server on a private socket, with no user configuration unless a test asks for one."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from cyberlegion.mux.backends.tmux.hooks import without_hooks
from cyberlegion.mux.ending import end, family
from cyberlegion.mux.processes import inspect
from tests.support.system import UTF8_LOCALE
from tests.support.waiting import until

DEMANDING = Path(__file__).with_name("demanding.tmux.conf")
# Set by scripts/test-tmux, for every server that a test does not configure itself.
ALL_DEMANDING = os.environ.get("DEMANDING_TMUX") == "1"


class TmuxServer:
    """Starts at once, with one session `main` whose pane runs /bin/sh in `folder`.

    `env` is laid over a minimal environment whose HOME is `folder`. `prefix` goes before the command
    that starts the server, to put it in a namespace. A `demanding` server reads `DEMANDING` and has a
    person attached.
    """

    def __init__(
        self,
        folder: Path | str,
        binary: str = "tmux",
        env: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
        demanding: bool = ALL_DEMANDING,
    ) -> None:
        self.demanding = demanding
        self.terminal: TmuxServer | None = None
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.binary = shutil.which(binary) or binary
        self.env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(folder),
            "SHELL": "/bin/sh",
            "LANG": UTF8_LOCALE,
            **(env or {}),
        }
        self._prefix = list(prefix)
        # A socket's path is limited to about 100 bytes, which pytest's folders can exceed.
        self._socket_folder = os.path.realpath(tempfile.mkdtemp(prefix="mux", dir="/tmp"))
        self.socket = os.path.join(self._socket_folder, "s")
        self._start()

    def run(self, *args: str) -> str:
        """What a tmux command prints, without the last line end."""
        if self.demanding:
            # What a test does and sees must not go through the hooks and aliases that it has set up.
            commands = [list(words) for gap, words in groupby(args, ";".__eq__) if not gap]
            return self._call([], without_hooks(commands))
        return self._call([], args)

    def env_of(self, pane: str) -> dict[str, str]:
        """The variables that tmux gives a process in that pane."""
        session = self.run("display-message", "-p", "-t", pane, "#{session_id}")
        assert session, f"there is no pane {pane}"
        return {"TMUX": f"{self.socket},{self.pid},{session[1:]}", "TMUX_PANE": pane}

    def attach(self, command: str | None = None, columns: int = 200) -> None:
        """Attach a real client in place of any other. It runs in the pane of a second server, `terminal`."""
        previous = self.terminal
        before = self.run("list-clients", "-F", "#{client_pid}")
        self.terminal = TmuxServer(self.folder, self.binary, demanding=False)
        command = command or shlex.join([self.binary, "-S", self.socket, "attach"])
        pane = self.terminal.first_pane
        self.terminal.run("resize-window", "-t", pane, "-x", str(columns), "-y", "51")
        self.terminal.run("respawn-pane", "-k", "-t", pane, f"unset TMUX TMUX_PANE; exec {command}")
        until(lambda: self.run("list-clients", "-F", "#{client_pid}") != before, "the client to attach")
        if previous:
            previous.stop()
            until(lambda: "\n" not in self.run("list-clients"), "the other client to leave")

    def restart(self) -> None:
        """Put a new server on the same socket. Its pane ids start again."""
        self._end()
        self._start()

    def stop(self) -> None:
        """End the server and whatever runs in it. Safe to repeat."""
        self._end()
        shutil.rmtree(self._socket_folder, ignore_errors=True)

    def _start(self) -> None:
        # Without a default command, panes run login shells, whose profile resets PATH.
        shell = ["set-option", "-g", "default-command", "exec /bin/sh", ";"]
        session = ["new-session", "-d", "-s", "main", "-x", "200", "-y", "50", "-c", str(self.folder)]
        # tmux 3.2 ignores a new session's size.
        size = [";", "resize-window", "-x", "200", "-y", "50", ";", "set-option", "-wu", "window-size"]
        printed = self._call(self._prefix, [*shell, *session, "-P", "-F", "#{pid} #{pane_id}", *size])
        pid, self.first_pane = printed.split()
        self.pid = int(pid)
        self._process = inspect(self.pid)
        if self.demanding:
            # First the person, or the configuration would end the session for want of one.
            self.attach()
            self._call([], ["source-file", str(DEMANDING)])

    def _end(self) -> None:
        now = inspect(self.pid)
        if now and self._process and now.started == self._process.started:
            # The server takes HUP for no reason to exit, so it is asked first.
            members = family(self.pid)
            subprocess.run([self.binary, "-S", self.socket, "kill-server"], env=self.env, capture_output=True)
            assert end(members, grace=0.5) == []
        if self.terminal:
            self.terminal.stop()
            self.terminal = None

    def _call(self, prefix: Sequence[str], args: Sequence[str]) -> str:
        done = subprocess.run(
            [*prefix, self.binary, "-u", "-S", self.socket, "-f", os.devnull, *args],
            env=self.env,
            cwd=self.folder if self.folder.is_dir() else "/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=30,
        )
        assert done.returncode == 0, f"tmux {args} failed: {done.stderr}"
        return done.stdout.removesuffix("\n")


class DefaultServer:
    """Whatever default server a caller with `env` starts. It is private, and ends with the block."""

    def __init__(self, env: Mapping[str, str], prefix: str = "mux") -> None:
        self._folder = os.path.realpath(tempfile.mkdtemp(prefix=prefix, dir="/tmp"))
        self.env = {**env, "TMUX_TMPDIR": self._folder}
        self.socket = f"{self._folder}/tmux-{os.getuid()}/default"

    def run(self, *args: str) -> str:
        """What a tmux command prints: nothing, if no server is running."""
        argv = ["tmux", "-u", "-N", "-S", self.socket, *args]
        return subprocess.run(argv, env=self.env, capture_output=True, encoding="utf-8").stdout.rstrip("\n")

    def __enter__(self) -> "DefaultServer":
        return self

    def __exit__(self, *_: object) -> None:
        if pid := self.run("display-message", "-p", "#{pid}"):
            members = family(int(pid))
            self.run("kill-server")
            assert end(members, grace=0.2) == []
        shutil.rmtree(self._folder, ignore_errors=True)
