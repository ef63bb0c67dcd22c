"""Runs the installed commands as a user would: a fresh process, with an environment made from scratch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import toon_format

from tests.support.system import UTF8_LOCALE

BIN = Path(sys.executable).parent


def scratch_env(folder):
    """An environment in which no default hub, tmux server or git setting of the machine is reachable."""
    for name in ("home", "sockets"):
        (folder / name).mkdir(exist_ok=True)
    return {
        "PATH": os.pathsep.join([str(BIN), *_system_folders()]),
        "HOME": str(folder / "home"),
        "LANG": UTF8_LOCALE,
        "CYBERLEGION_ROOT": str(folder / "hub"),
        "CYBERLEGION_DEBUG": "1",
        "TMUX_TMPDIR": str(folder / "sockets"),
        "GIT_CONFIG_NOSYSTEM": "1",
        # The tests may themselves be running in someone's multiplexer.
        "CYBER_MUX": "none",
    }


def _system_folders():
    import shutil

    found = [os.path.normpath(os.path.dirname(shutil.which(tool))) for tool in ("tmux", "git", "sh")]
    # In PATH's order, so that the folder of one can't hide a chosen version of another.
    found.sort(key=[os.path.normpath(folder) for folder in os.get_exec_path()].index)
    return list(dict.fromkeys([*found, "/usr/bin", "/bin"]))


class Cli:
    def __init__(self, program, env, cwd, prefix=()):
        self.program = program
        self.env = env
        self.cwd = cwd
        self.prefix = list(prefix)
        self.id = None

    @property
    def hub(self):
        return Path(self.env["CYBERLEGION_ROOT"])

    def but(self, *, program=None, cwd=None, **variables):
        """The same caller with other variables (None unsets one), folder or program."""
        env = {**self.env, **({"CYBER_MUX": "tmux"} if variables.get("TMUX") else {}), **variables}
        env = {name: str(value) for name, value in env.items() if value is not None}
        other = Cli(program or self.program, env, cwd or self.cwd, self.prefix)
        other.id = self.id
        return other

    def registered(self, handle):
        """A new unit with no pane, and a caller that acts as it."""
        unit = self.json("unit", "register", "--handle", handle)["id"]
        other = self.but(CYBERLEGION_AGENT_ID=unit)
        other.id = unit
        return other

    def argv(self, *args):
        return [*self.prefix, str(BIN / self.program), *map(str, args)]

    def run(self, *args, stdin=b""):
        """The finished process, with `stdout` and `stderr` as text."""
        data = stdin.encode() if isinstance(stdin, str) else stdin
        done = subprocess.run(self.argv(*args), input=data, capture_output=True, env=self.env, cwd=self.cwd)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    def start(self, *args, **options):
        """A running process that prints JSON; `finish` collects it."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen(self.argv("--format=json", *args), env=self.env, cwd=self.cwd, **options)

    def json(self, *args, **options):
        """The payload of a run that must succeed."""
        return json.loads(self._succeed("--format=json", *args, **options))

    def toon(self, *args, **options):
        """The default output of a run that must succeed, decoded by the reference decoder."""
        return toon_format.decode(self._succeed(*args, **options))

    def error(self, *args, **options):
        """The error of a run that must fail, with its exit status under `exit`."""
        done = self.run("--format=json", *args, **options)
        assert done.returncode != 0, done.stdout
        assert done.stderr == ""
        payload = json.loads(done.stdout)
        assert list(payload) == ["error"]
        assert payload["error"]["help"]
        return {**payload["error"], "exit": done.returncode}

    def _succeed(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def finish(process):
    """The payload of a process from `Cli.start`."""
    return json.loads(process.communicate(timeout=60)[0])
