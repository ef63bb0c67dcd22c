"""A terminal program that passes for Claude Code, for what the real one can't be made to do on cue.

It draws the composer, busy footer and permission dialog of the recordings, runs the hooks given in
`--settings`, and logs every byte typed at it. A test steers it through `StandIn`, by files alone, so it
works under any multiplexer. With no terminal it is only a harness's process, for running hooks from.
"""

import json
import os
import re
import select
import shutil
import subprocess
import sys
import tty
from pathlib import Path

PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"


def install(folder):
    """Put it in `folder` as `claude`, and as `codex` to play that one's daemon."""
    folder.mkdir(exist_ok=True)
    for name in ("claude", "codex"):
        (folder / name).write_text(f"#!{sys.executable} -IS\n{Path(__file__).read_text()}")
        (folder / name).chmod(0o755)


class StandIn:
    """The test's end of the one that is, or will be, started from `folder` with `--name=NAME`.

    `settings` are the public attributes of `Agent`, as it starts with them.
    """

    def __init__(self, folder, name, **settings):
        self.folder = folder / f"{name}.agent"
        self.folder.mkdir()
        (self.folder / "settings").write_text(json.dumps(settings))
        (self.folder / "log").touch()
        os.mkfifo(self.folder / "control")

    def log(self, kind):
        entries = map(json.loads, (self.folder / "log").read_text().split("\n")[:-1])
        return [value for name, value in entries if name == kind]

    @property
    def pid(self):
        return self.until(lambda: self.log("started"), "the stand-in to start")[-1]["pid"]

    @property
    def keys(self):
        return "".join(self.log("keys"))

    def heard(self, text):
        """How often a hook has shown that."""
        return "".join(self.log("context")).count(text)

    def until_heard(self, text):
        self.until(lambda: self.heard(text), f"a hook to show {text!r}")

    def do(self, method, *args, **options):
        """Call a method of the running `Agent`, and return its result."""
        assert self.pid
        done = len(self.log("done"))
        with open(os.open(self.folder / "control", os.O_WRONLY | os.O_NONBLOCK), "w") as control:
            control.write(json.dumps([method, args, options]) + "\n")
        return self.until(lambda: self.log("done")[done:], f"the stand-in to {method}")[0]

    def until(self, predicate, what):
        from tests.support.waiting import until

        return until(predicate, what)


class Agent:
    hooks = True
    rewake = True
    # Whether a turn goes on until `stop` or `interrupt`.
    hold = False
    swallowed_enters = 0
    ask_on_paste = False
    suggestion = ""
    draft = ""

    disguised = False

    def __init__(self, argv):
        def after(flag):
            return argv[argv.index(flag) + 1] if flag in argv else None

        name = next(word[7:] for word in reversed(argv) if word.startswith("--name="))
        self._folder = Path(__file__).with_name(f"{name}.agent")
        self._groups = json.loads(after("--settings") or "{}").get("hooks", {})
        self._session = after("--session-id") or after("--resume") or os.urandom(8).hex()
        self._source = "resume" if after("--resume") else "startup"
        self._first_prompt = after("--")
        self._one_turn = "-p" in argv
        self._busy = self._asking = False
        self._background = {}
        self._unread = ""
        self.set(**json.loads((self._folder / "settings").read_text()))

    def set(self, **settings):
        assert all(hasattr(self, name) for name in settings)
        vars(self).update(settings)

    def prompt(self, text):
        self._log("prompt", text)
        self._busy = True
        self._fire("UserPromptSubmit")
        if not self.hold:
            self.stop()

    def tool(self):
        self._asking = False
        self._fire("PostToolUse")

    def ask(self):
        self._asking = True
        self._fire("PermissionRequest")

    def stop(self):
        while self._fire("Stop"):
            pass
        self._busy = False

    def interrupt(self):
        """As Esc or a denial, for which no hook fires."""
        self._busy = self._asking = False

    def exit(self, status=0):
        """Its last screen stays behind."""
        self._log("done", None)
        os._exit(status)

    def run(self, command, stdin=os.devnull, env=None):
        with open(stdin, "rb") as file:
            data = file.read()
        env = {**os.environ, **(env or {})}
        done = subprocess.run(command, shell=True, input=data, capture_output=True, env=env)
        return [done.returncode, done.stdout.decode(), done.stderr.decode()]

    def shell(self, command):
        """As the model's shell tool."""
        return self.run(command, env={"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": self._session})

    def serve(self):
        control = os.open(self._folder / "control", os.O_RDWR)
        terminal = [0] * os.isatty(0)
        if terminal:
            tty.setcbreak(0)
            os.write(1, b"\x1b[?2004h\x1b[?25l")
        self._log("started", {"pid": os.getpid(), "session": self._session, "source": self._source})
        self._fire("SessionStart", source=self._source)
        if self._first_prompt:
            self.prompt(self._first_prompt)
        while not self._one_turn:
            self._draw()
            # A background hook's turn waits for the one in progress.
            waiting = [] if self._busy or self._asking else list(self._background)
            ready = select.select([*terminal, control, *waiting], [], [])[0][0]
            if ready == control:
                method, args, options = json.loads(os.read(control, 65536))
                result = getattr(self, method)(*args, **options)
                self._draw()
                self._log("done", result)
            elif ready == 0:
                self._take(os.read(0, 65536).decode() or sys.exit())
            else:
                process = self._background.pop(ready)
                text = process.communicate()[1]
                if process.returncode == 2:
                    self.prompt(text.strip())

    def _take(self, keys):
        self._log("keys", keys)
        self._unread += keys
        while found := re.match(r"(?s)\x1b\[200~(.*?)\x1b\[201~|[^\x1b]|\x1b(?!\[200~)", self._unread):
            self._unread = self._unread[found.end() :]
            if found[1] is not None:
                self.draft += found[1]
                if self.ask_on_paste:
                    self.ask_on_paste = False
                    self.ask()
            elif self._asking:
                self._log("answered", found[0])
            elif found[0] not in "\r\n":
                self.draft += found[0]
            elif self.swallowed_enters:
                self.swallowed_enters -= 1
            else:
                self._submit()

    def _submit(self):
        text, self.draft = self.draft or self.suggestion, ""
        if text == "/clear":
            self._fire("SessionEnd", reason="clear")
            self._session = os.urandom(8).hex()
            self._log("cleared", self._session)
            self._fire("SessionStart", source="clear")
        elif text:
            self.prompt(text)

    def _fire(self, event, **fields):
        """Whether a hook had something to say."""
        self._draw()
        payload = {"session_id": self._session, "cwd": os.getcwd(), "hook_event_name": event, **fields}
        said = False
        for hook in (hook for group in self._groups.get(event, []) * self.hooks for hook in group["hooks"]):
            if hook.get("asyncRewake") and not self.rewake:
                continue
            reader, writer = os.pipe()
            os.write(writer, json.dumps(payload).encode())
            os.close(writer)
            pipes = {"stdin": reader, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen(hook["command"], shell=True, text=True, **pipes)
            os.close(reader)
            if hook.get("asyncRewake"):
                self._background[process.stderr.fileno()] = process
            elif output := process.communicate()[0]:
                self._log("context", json.loads(output)["hookSpecificOutput"]["additionalContext"])
                said = True
        return said

    def _draw(self):
        if not os.isatty(1):
            return
        rule = "─" * (shutil.get_terminal_size().columns - 1)
        hint = "" if self.draft else self.suggestion
        typed = f"{self.draft}\x1b[7m{hint[:1] or ' '}\x1b[0;2m{hint[1:]}\x1b[0m"
        footer = "" if self.draft else " · esc to interrupt" if self._busy else " · ? for shortcuts"
        composer = [rule, f"❯\xa0{typed}", rule, f"  ⏸ manual mode on{footer}"]
        dialog = [rule, " Bash command", " Do you want to proceed?", " ❯ 1. Yes", "   2. No", ""]
        if not self._asking:
            rows = ["✻ Working…" * self._busy, *composer]
        elif self.draft:
            rows = [*dialog, "  Send or clear your message to answer · ctrl+s to stash", "", *composer]
        else:
            rows = [*dialog, " tab to amend · esc to cancel"]
        if self.disguised:
            rows = ["a screen of", "a later", "version"]
        cursor = f"\x1b[{len(rows) - 2};{len(self.draft) + 3}H"
        os.write(1, ("\x1b[H" + "\x1b[K\r\n".join(rows) + "\x1b[J" + cursor).encode())

    def _log(self, kind, value):
        with open(self._folder / "log", "a") as log:
            log.write(json.dumps([kind, value]) + "\n")


if __name__ == "__main__":
    Agent(sys.argv).serve()
