"""The one kind of failure: a stable code, the cause in words, and the commands that fix it.

A message never holds another program's diagnostic. `help` holds only our own commands.
"""

from __future__ import annotations

# `typing` costs more to import than a send's real work; type checkers treat this name as its constant.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

# code: (exit status, meaning). The reference page is made from this table.
CODES: dict[str, tuple[int, str]] = {
    "unknown-flag": (2, "The command has no such flag."),
    "missing-argument": (2, "A required argument or verb was left out."),
    "usage-error": (2, "An argument's value is wrong, or two arguments conflict."),
    "ambiguous-pane": (2, "Several panes have that label."),
    "ambiguous-unit": (2, "Several units match that name."),
    "no-mux": (1, "tmux is not installed, its server is down, or the command needs a pane."),
    "backend-unsupported": (1, "The multiplexer was recognised but can't be driven safely."),
    "mux-failed": (1, "The multiplexer could not do what was asked."),
    "pane-not-found": (1, "No live pane has that id or label."),
    "pane-dead": (1, "The pane's program has ended, or its input is switched off."),
    "path-not-found": (1, "A file or folder that was named does not exist or can't be read."),
    "path-exists": (1, "Something is already there, and would be replaced."),
    "not-a-repository": (1, "The folder is not in a git repository with a commit."),
    "git-failed": (1, "git could not do what was asked."),
    "worktree-conflict": (1, "The branch, base or path can't be used for a new worktree."),
    "worktree-dirty": (1, "The worktree holds edits that would be lost."),
    "worktree-in-use": (1, "A process is working in the worktree."),
    "unit-not-found": (1, "No unit has that id, handle or branch."),
    "message-not-found": (1, "The mailbox holds no message with that id."),
    "no-return-address": (1, "The message came from a label or is a notice, so it can't be answered."),
    "not-registered": (1, "The caller is not a unit."),
    "handle-taken": (1, "A running or standing unit has that handle."),
    "unit-remote": (1, "The unit is on another machine, where only mail reaches it."),
    "host-taken": (1, "Another hub holds that name on the NATS server."),
    "link-running": (1, "The hub has a link running already."),
    "unit-running": (1, "The unit has not exited."),
    "unit-gone": (1, "The unit has exited or was closed."),
    "unit-blocked": (1, "The unit is waiting at a dialog."),
    "unit-stalled": (1, "The unit won't reply by itself: an API failure stopped it, or it has gone idle."),
    "unit-busy": (1, "The unit can't safely be typed into now."),
    "not-an-agent": (1, "The unit is a script, a shell or a standing mailbox."),
    "harness-not-found": (1, "The harness or program is not installed."),
    "access-unsupported": (1, "The harness can't hold that access, or can't wait for the owner."),
    "approval-not-found": (1, "No request has that id."),
    "approval-closed": (1, "The request was answered, timed out or was closed before this answer."),
    "person-only": (1, "Only a person answers a request, and the caller is an agent or a spawned unit."),
    "nothing-to-land": (1, "The work changes nothing, or the unit has no worktree or branch left."),
    "land-conflict": (1, "The work conflicts with its target, or changes a protected path."),
    "check-failed": (1, "The work failed its check, once merged with its target."),
    "land-held": (1, "The work has not landed, through no fault of its own: it is held, or was cancelled."),
    "plan-running": (1, "The plan has a runner already."),
    "landing-not-found": (1, "No landing has that id."),
    "landing-closed": (1, "The work has landed, or is just doing so, and can't be cancelled."),
    "invalid-plan": (1, "A plan has faults, each given with its line. Nothing was imported."),
    "plan-not-found": (1, "The repository has no plan, or none of that name."),
    "plan-incomplete": (1, "The run ended with tasks left, or parked. The report is in `details`."),
    "task-not-found": (1, "The plan has no task with that key."),
    "task-taken": (1, "Someone else has the task, or it was taken from the caller."),
    "task-not-ready": (1, "The task is not in a state that allows this, or no task is ready to claim."),
    "extra-missing": (1, "The command needs an optional package that is not installed."),
    "no-terminal": (1, "The command needs a terminal for its input and output."),
    "spawn-failed": (1, "The program did not start, or failed at once."),
    "setup-failed": (1, "The set-up command failed or ran out of time, so the program was not started."),
    "agent-not-found": (1, "No definition has that name."),
    "invalid-definition": (1, "A definition can't be read."),
    "template-not-found": (1, "No template has that name."),
    "invalid-template": (1, "A template can't be read, or names a folder that is missing."),
    "template-exists": (1, "A template of that name is already there."),
    "invalid-config": (1, "A setting or settings file can't be read."),
    "invalid-text": (1, "The input is not UTF-8, or UTF-8 or UTF-16 with a BOM."),
    "too-large": (1, "The input is over a limit."),
    "timed-out": (1, "The wait ran out."),
    "interrupted": (1, "The command was stopped by Ctrl-C."),
    "limit-reached": (1, "`maxUnits` or `maxDepth` leaves no room for the unit. Don't retry."),
    "confined": (1, "`--confined` forbids this."),
    "sandbox-denied": (1, "The caller's sandbox forbids this."),
    "hub-unwritable": (1, "The hub is read-only, or its disk is full."),
    "hub-busy": (1, "Another process has held the hub's write lock for a minute."),
    "hub-too-new": (1, "A newer version of cyberlegion wrote the hub."),
    "hub-replaced": (1, "The hub's file was moved or replaced in the middle of a write, which was not made."),
    "hub-is-copy": (1, "The hub is a copy, and the unit belongs to the original."),
    "sqlite-too-old": (1, "Python's SQLite is older than 3.35."),
    "hub-corrupt": (1, "The hub's database is damaged."),
    "internal-error": (1, "A fault in cyberlegion itself. `CYBERLEGION_DEBUG=1` adds a traceback on stderr."),
}


class CodedError(Exception):
    """A failure that the caller can act on.

    `details` names whatever did take effect, or each fault of a file. `candidates` lists what an
    ambiguous name matched. `ways_out` names the keywords of the same operation that would get past it.
    Each of `retries` is a change to the caller's own arguments, which a front end puts first in `help`.
    """

    def __init__(
        self,
        code: str,
        message: str,
        help: Sequence[str] = (),
        *,
        candidates: Sequence[Mapping[str, object]] = (),
        details: Mapping[str, object] | None = None,
        retries: Sequence[Mapping[str, object]] = (),
    ) -> None:
        super().__init__(message)
        self.exit_status = CODES[code][0]
        self.code = code
        self.message = message
        self.help = list(help)
        self.candidates = list(candidates)
        self.details = dict(details or {})
        self.retries = list(retries)
        self.ways_out: list[str] = []

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.code, self.message), vars(self)


class Step(str):
    """A line of `help`: text to show, which also has its `words`, the program first, as they would be run.

    A front end that adds flags to a step, or shows it as a tool call, works on the words.
    """

    words: tuple[str, ...]

    @classmethod
    def written(cls, text: str, words: Sequence[str]) -> Step:
        step = cls(text)
        step.words = tuple(words)
        return step

    @classmethod
    def of(cls, line: str) -> Step:
        """`line` is a step already, or a constant in our source, such as a declaration's example."""
        if isinstance(line, Step):
            return line
        if "'" not in line:
            return cls.written(line, line.split())
        import shlex

        return cls.written(line, shlex.split(line))


def command_line(verbs: str, *values: object) -> Step:
    """A line for `help`: our own `verbs` as they are, then each value quoted for a shell."""
    words = [str(value) for value in values]
    return Step.written(" ".join([verbs, *map(_shell_word, words)]), [*Step.of(verbs).words, *words])


def _shell_word(text: str) -> str:
    # Most are ids, flags and paths, for which importing shlex would be the main cost.
    if text.isascii() and text.replace("-", "").replace("/", "").replace(".", "").isalnum():
        return text
    import shlex

    return shlex.quote(text)


def quoted(text: str) -> str:
    """Someone's text as it appears in a message: in quotes, and short enough to read."""
    return f"'{text}'" if len(text) <= 80 else f"'{text[:77]}...'"
