"""Commands run as the children of one long-lived process, since identity depends on ancestry."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.cli import Cli
from tests.support.waiting import until


class Hosted(Cli):
    """A caller whose commands are run by a shell elsewhere, with `env` laid over that shell's own.

    `submit` gives that shell one line.
    """

    def __init__(self, cli, submit, env=None, prefix=()):
        super().__init__(cli.program, env or {}, cli.cwd, prefix)
        self._submit = submit

    def child(self, *prefix, **variables):
        """A caller below the same shell, started through `prefix` and with more variables."""
        return Hosted(self, self._submit, self.env | variables, [*self.prefix, *map(str, prefix)])

    def run(self, *args):
        folder = Path(tempfile.mkdtemp(prefix="run", dir=self.cwd))
        argv = ["env", *(f"{name}={value}" for name, value in self.env.items()), *self.argv(*args)]
        out, err, status = (shlex.quote(str(folder / name)) for name in ("out", "err", "status"))
        (folder / "job").write_text(f"{shlex.join(argv)} </dev/null >{out} 2>{err}; echo $? >{status}\n")
        self._submit(f". {shlex.quote(str(folder / 'job'))}")
        code = until(lambda: (folder / "status").exists() and (folder / "status").read_text(), "the command")
        texts = [(folder / name).read_text() for name in ("out", "err")]
        return subprocess.CompletedProcess(argv, int(code), *texts)


def in_pane(cli, server, pane):
    """A caller that really descends from that pane's shell, and has only its environment."""
    return Hosted(cli, lambda line: server.run("send-keys", "-t", pane, line, "Enter"))


def shell_named(name, folder):
    """A plain shell whose process has a harness's name. It stands in for one in the ancestry only."""
    path = Path(folder, "named", name)
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        # A Mac's sh only starts another shell.
        os.symlink(shutil.which("bash"), path)
    return str(path)


class StandIn:
    """A running `shell_named` with the environment of `cli`; `caller` runs commands below it."""

    def __init__(self, cli, name, *args):
        argv = [shell_named(name, cli.cwd), "-s", *args]
        self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, env=cli.env, cwd=cli.cwd, text=True)
        self.caller = Hosted(cli, lambda line: print(line, file=self._process.stdin, flush=True))

    def end(self):
        self._process.stdin.close()
        self._process.wait()
