"""Real harnesses, a scripted model and a tmux server, shut in a network namespace with only loopback.

Nothing of the user's gets in: the environment is built from scratch, HOME is a scratch folder, the keys
are dummies, and the only harnesses on PATH are the pinned ones. close() ends whatever runs inside.
"""

import contextlib
import os
import shlex
import shutil
from pathlib import Path

from cyberlegion.mux.processes import inspect
from tests.support.harnesses import HARNESSES
from tests.support.model import ScriptedModel
from tests.support.namespace import Namespace, why_no_namespace
from tests.support.tmux import TmuxServer

SYSTEM_FOLDERS = ("/usr/bin", "/bin", "/usr/sbin", "/sbin")
# Commands that must not come from the machine: every harness (Cursor's has two names), and our own.
WITHHELD = {*HARNESSES, "agent", "cursor-agent", "cyberlegion", "cyber-mux"}


def why_unavailable(harnesses):
    """The reason that this machine cannot drive the named harnesses, or None."""
    if reason := why_no_namespace():
        return reason
    if not shutil.which("node"):
        return "node not found; scripts/test installs it"
    return next(filter(None, (HARNESSES[name].why_missing() for name in harnesses)), None)


class Rig:
    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.home = self.folder / "home"
        self.bin = self.folder / "bin"  # First on PATH. A test may add to it, or remove a harness.
        self.harnesses = {name: harness(self.home) for name, harness in HARNESSES.items()}

        with contextlib.ExitStack() as stack:
            self.namespace = Namespace()
            stack.callback(self.namespace.close)
            self.prefix = self.namespace.prefix
            self.home.mkdir(parents=True)
            self.model = ScriptedModel(self.folder / "model", self.prefix)
            stack.callback(self.model.stop)
            self.env = self._prepare()
            self.tmux = TmuxServer(self.folder, env=self.env, prefix=self.prefix)
            stack.callback(self.tmux.stop)
            self._started = stack.pop_all()

    def trust(self, folder):
        """Spare every harness its trust dialog for `folder`. Call it before they start."""
        for harness in self.harnesses.values():
            harness.trust(Path(folder).resolve())

    def give_up_quickly(self):
        """Have each harness retry a failed request as little as it can. Call it before `env` is copied."""
        for harness in self.harnesses.values():
            self._set_variables(harness.give_up_quickly())

    def subscribe(self):
        """Sign Claude Code in as a subscriber, who alone has usage limits. Call it before `env` is copied."""
        del self.env["ANTHROPIC_AUTH_TOKEN"]
        self.tmux.run("set-environment", "-g", "-u", "ANTHROPIC_AUTH_TOKEN")
        self._set_variables({"CLAUDE_CODE_OAUTH_TOKEN": "dummy"})

    def _set_variables(self, variables):
        self.env.update(variables)
        for name, value in variables.items():
            self.tmux.run("set-environment", "-g", name, value)

    def launch(self, harness, cwd, prompt):
        """Start a harness in a new window, as a person would, and return its pane."""
        window = ("new-window", "-d", "-P", "-F", "#{pane_id}", "-c", str(cwd))
        # The pane outlasts the harness, so that the screen can tell why it ended.
        keep = ("/bin/sh", "-c", '"$@"; echo "exit status $?"; exec cat', "sh")
        return self.tmux.run(*window, *keep, *self.harnesses[harness].argv(prompt))

    def screen(self, pane):
        return self.tmux.run("capture-pane", "-p", "-t", pane)

    def is_running(self, argument):
        """Whether a process inside has that argument."""
        found = (inspect(process.pid) for process in self.namespace.processes())
        return any(argument in process.argv() for process in found if process)

    def report(self):
        """(title, text) pairs that explain a failure: the model's log, then each pane's screen."""
        yield "scripted model", self.model.report()
        for line in self.tmux.run(
            "list-panes", "-a", "-F", "#{pane_id} #{pane_current_command}"
        ).splitlines():
            yield f"pane {line}", self.screen(line.split()[0]).rstrip()

    def close(self):
        self._started.close()
        # The rest stays for a post-mortem, as pytest keeps its last few runs.
        for harness in self.harnesses.values():
            for folder in harness.bulk:
                shutil.rmtree(self.home / folder, ignore_errors=True)

    def _prepare(self):
        self.bin.mkdir()
        for name, harness in self.harnesses.items():
            (self.bin / name).symlink_to(harness.program)
        path = os.pathsep.join(map(str, [self.bin, _link_system_tools(self.folder / "system")]))
        # Some harnesses run commands in a login shell, and /etc/profile puts the machine's PATH back.
        (self.home / ".profile").write_text(f"export PATH={shlex.quote(path)}\n")

        # Codex lets its sandbox write to TMPDIR, so neither HOME nor a hub may lie under it.
        (self.folder / "tmp").mkdir()
        env = {
            "HOME": str(self.home),
            "PATH": path,
            "TMPDIR": str(self.folder / "tmp"),
            "TMUX_TMPDIR": str(self.folder / "tmp"),  # Even tmux's default server is a private one.
            "SHELL": shutil.which("bash", path=path),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
        }
        for name, harness in self.harnesses.items():
            env |= harness.prepare(self.model.url(name))
        return env


def _link_system_tools(folder):
    """Mirror the system's commands in `folder`. Its own folders can't go on PATH: npm installs there."""
    tools = {}
    for system in filter(os.path.isdir, reversed(SYSTEM_FOLDERS)):
        tools |= {entry.name: entry.path for entry in os.scandir(system)}
    # These may come from a version manager or a local build.
    tools |= {name: path for name in ("git", "node", "tmux") if (path := shutil.which(name))}

    folder.mkdir()
    for name in tools.keys() - WITHHELD:
        os.symlink(tools[name], folder / name)
    return folder
