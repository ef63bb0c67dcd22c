"""The test's end of a herdr server on a private socket, with no user configuration."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import pytest

from cyberlegion.mux import processes
from cyberlegion.mux.ending import end, family
from tests.support.system import UTF8_LOCALE
from tests.support.waiting import until

REAL = os.environ.get("CYBER_MUX_TEST_HERDR")
_CHECKOUT = Path(__file__).parents[3]


class Refused(Exception):
    """An error reply. Its one argument is herdr's code."""


found_by_name = pytest.mark.skipif(
    not (REAL or processes._HAS_PROC), reason="macOS names the stand-in after its interpreter"
)


def install(folder):
    """The program to run as `herdr server`. Linux names a script's process after the script."""
    if REAL:
        return shutil.which(REAL) or REAL
    program = Path(folder) / "herdr"
    program.write_text(
        f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(_CHECKOUT)!r})\n"
        "from tests.support.herdr.server import main\nmain()\n"
    )
    program.chmod(0o755)
    return str(program)


class HerdrServer:
    """Starts at once, with one workspace whose pane runs /bin/sh in `folder`.

    `env` is laid over a minimal environment whose HOME is `folder`.
    """

    def __init__(self, folder: Path | str, env: Mapping[str, str] | None = None) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        # A socket's path is limited to about 100 bytes, which pytest's folders can exceed.
        self._private = Path(os.path.realpath(tempfile.mkdtemp(prefix="mux", dir="/tmp")))
        self.socket = str(self._private / "s")
        self.binary = install(self._private)
        self.env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(folder),
            "SHELL": "/bin/sh",
            "LANG": UTF8_LOCALE,
            **(env or {}),
            "XDG_CONFIG_HOME": str(self._private / "config"),
            "HERDR_SOCKET_PATH": self.socket,
        }
        self._start()

    def exchange(self, line: bytes) -> bytes:
        """All that the server sends for those bytes."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(self.socket)
            try:
                connection.sendall(line)
                return b"".join(iter(lambda: connection.recv(65536), b""))
            except (BrokenPipeError, ConnectionResetError):
                return b""

    def call(self, method: str, **params) -> dict:
        """The result of a request. Raises `Refused`."""
        request = {"id": "test", "method": method, "params": params}
        reply = json.loads(self.exchange(json.dumps(request).encode() + b"\n"))
        if "error" in reply:
            raise Refused(reply["error"]["code"])
        return reply["result"]

    def env_of(self, pane: str) -> dict[str, str]:
        """The variables that herdr gives a process in that pane."""
        record = self.call("pane.get", pane_id=pane)["pane"]
        return {
            "HERDR_ENV": "1",
            "HERDR_SOCKET_PATH": self.socket,
            "HERDR_BIN_PATH": self.binary,
            "HERDR_WORKSPACE_ID": record["workspace_id"],
            "HERDR_TAB_ID": record["tab_id"],
            "HERDR_PANE_ID": pane,
        }

    def configure(self, toml: str) -> None:
        file = self._private / "config/herdr/config.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(toml)
        if REAL:
            self.call("server.reload_config")

    def restart(self, restore: bool = False) -> None:
        """Put a new server on the same socket. Its ids start again, unless it restores the session."""
        self._end()
        if not restore:
            shutil.rmtree(self._private / "config", ignore_errors=True)
        self._start()

    def stop(self) -> None:
        """End the server and whatever runs in it. Safe to repeat. Fails if the stand-in had a fault."""
        self._end()
        log = self._private / "log"
        faults = log.read_text() if log.exists() and not REAL else ""
        shutil.rmtree(self._private, ignore_errors=True)
        assert not faults, faults

    def _start(self) -> None:
        with open(self._private / "log", "ab") as log:
            self._process = subprocess.Popen(
                [self.binary, "server"],
                env=self.env,
                cwd=self.folder if self.folder.is_dir() else "/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self._process.pid
        until(self._answers, "herdr to listen")
        if not self.call("pane.list")["panes"]:
            self.call("workspace.create", cwd=str(self.folder), label="main")
        self.first_pane = self.call("pane.list")["panes"][0]["pane_id"]

    def _answers(self) -> bool:
        assert self._process.poll() is None, (self._private / "log").read_text()
        try:
            return bool(self.call("ping"))
        except (FileNotFoundError, ConnectionRefusedError):
            return False

    def _end(self) -> None:
        if self._process.poll() is None:
            members = family(self.pid)
            self.call("server.stop")
            self._process.wait(30)
            assert end(members, grace=0.5) == []
