"""A newcomer's terminal: a shell in a fresh repository, with tmux and git, no harness and no git identity."""

import re
import shlex
import shutil
import subprocess

import toon_format

from tests.support.cli import BIN

# Its PATH has only these and our own commands, so that no harness of the machine can be found.
_TOOLS = "tmux git sh env ps cat tail sleep rm mv mkdir chmod touch sed dirname basename uname"
_PLACEHOLDER = re.compile(r"(?<![^\s=])(--)?[A-Z]{2,}(?!\S)")


class Terminal:
    def __init__(self, env, folder, cwd):
        tools = folder / "bin"
        tools.mkdir()
        for name in _TOOLS.split():
            if path := shutil.which(name):
                (tools / name).symlink_to(path)
        self.env = {**env, "PATH": f"{BIN}:{tools}", "SHELL": "/bin/sh", "TOOLS": str(tools)}
        del self.env["CYBER_MUX"]
        self.cwd = cwd

    def run(self, line):
        """`cd` and `export` last, as they do in a shell."""
        verb, _, rest = line.partition(" ")
        if verb == "cd":
            self.cwd = (self.cwd / rest).resolve()
        elif verb == "export":
            self.env.update([shlex.split(rest)[0].split("=", 1)])
        return subprocess.run(
            ["/bin/sh", "-c", ":" if verb == "cd" else line],
            env=self.env,
            cwd=self.cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def succeed(self, line):
        done = self.run(line)
        assert done.returncode == 0, f"`{line}` failed:\n{done.stdout}{done.stderr}"
        return done.stdout

    def error(self, line):
        done = self.run(line)
        assert done.returncode != 0, f"`{line}` worked:\n{done.stdout}"
        return toon_format.decode(done.stdout)["error"]


def filled(line, values):
    """A word in capitals is a placeholder, and `values` says what the person would put there."""
    return _PLACEHOLDER.sub(lambda word: values[word[0]], line)
