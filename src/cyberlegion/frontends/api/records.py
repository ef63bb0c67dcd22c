"""What the API returns: the commands' payloads as immutable records. Later versions may add fields."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from cyberlegion.mux.panes import PaneRef

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Trouble:
    """The model API failure that ended a unit's last turn. `retry_at` is None if nothing will try again."""

    cause: str | None
    message: str
    retry_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Tokens:
    """`input` includes `cached`, and `output` includes reasoning. None is what the harness doesn't say."""

    input: int | None
    cached: int | None
    output: int | None


@dataclass(frozen=True, kw_only=True)
class Unit:
    """A unit as it was when asked for. `thread` is where it answers its `brief`.

    Only `spawn` gives `warnings`, which say what was asked for and left out.
    """

    id: str
    handle: str
    harness: str | None
    status: str
    pane: str | None
    agent: str | None
    repo: str | None
    worktree: str | None
    branch: str | None
    spawned_by: str | None
    brief: str | None
    thread: str | None
    trouble: Trouble | None = None
    deadline: str | None = None
    seconds_left: int | None = field(default=None, compare=False)
    exit_cause: str | None = None
    warnings: tuple[str, ...] = field(default=(), compare=False)
    tokens: Tokens | None = field(default=None, compare=False)
    cost: float | None = field(default=None, compare=False)


@dataclass(frozen=True, kw_only=True)
class Message:
    """`from_id` is None for a label and for a notice, whatever `from_handle` says."""

    id: str
    kind: str
    from_id: str | None
    from_handle: str
    to: str
    subject: str | None
    thread: str
    reply_to: str | None
    body: str
    sent_at: datetime
    read: bool


@dataclass(frozen=True, kw_only=True)
class Sent:
    """A message that is on disk, and what came of waking its recipient."""

    id: str
    to: str
    thread: str
    wake: str
    why: str | None


@dataclass(frozen=True, kw_only=True)
class Closed:
    """`kept` names the branches, refs and folders that remain; `survivors`, the processes;
    `descendants`, the ids of the units below it that are still open."""

    id: str
    handle: str
    kept: tuple[str, ...]
    survivors: tuple[str, ...]
    descendants: tuple[str, ...] = ()
    tokens: Tokens | None = field(default=None, compare=False)
    cost: float | None = field(default=None, compare=False)


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """The counts of lines are None for a binary file."""

    path: str
    added: int | None
    removed: int | None
    renamed_from: str | None


@dataclass(frozen=True, kw_only=True)
class Diff:
    """A unit's work since `base`: its `commits` up to `commit` and, if it is `dirty`, its edits."""

    base: str
    commit: str
    commits: int
    dirty: bool
    files: tuple[FileChange, ...]
    patch: str
    truncated: bool


@dataclass(frozen=True, kw_only=True)
class Approval:
    """A tool call that was put to a unit's owner, or denied. `input` is JSON, and is whole while it waits."""

    id: str
    unit: str
    handle: str | None
    tool: str
    kind: str
    input: str
    cwd: str | None
    state: str
    reason: str | None
    asked_at: datetime
    expires_at: datetime | None
    ended_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class PlannedTask:
    """`launch` is a harness's name, `command`, or None for a task that waits to be claimed."""

    key: str
    title: str
    after: tuple[str, ...]
    launch: str | None


@dataclass(frozen=True, kw_only=True)
class Imported:
    """`added` and `changed` count tasks. `tasks` has all of the plan's, each after those that it needs."""

    plan: str
    onto: str
    added: int
    changed: int
    tasks: tuple[PlannedTask, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class AddedTask:
    plan: str
    key: str
    state: str
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Landing:
    """One commit on its way onto the branch `onto`. `landed_as` is the commit that the branch moved to.

    `landings` leaves out `check`, `paths` and `log`.
    """

    id: str
    source: str
    commit: str
    onto: str
    state: str
    why: str | None
    cause: str | None
    landed_as: str | None
    flaky: bool
    repo: str
    author: str | None
    submitter: str | None
    submitted_at: datetime
    state_at: datetime
    check: str | None = field(default=None, compare=False)
    paths: tuple[str, ...] = field(default=(), compare=False)
    log: str | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Detached:
    """A plan's runner in its pane. `attach` is the command that shows a hosted one."""

    plan: str
    onto: str
    reports_to: str
    thread: str
    pane: str
    attach: str | None
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class TaskEvent:
    at: datetime
    event: str
    why: str | None


@dataclass(frozen=True, kw_only=True)
class Task:
    """`commit` is the target's once the task is done, and `branch` keeps work that has not landed.

    Lists leave out `summary`, `brief` and `history`.
    """

    plan: str
    key: str
    title: str
    state: str
    attempts: int
    unit: str | None
    why: str | None
    after: tuple[str, ...]
    commit: str | None
    branch: str | None
    summary: str | None = field(default=None, compare=False)
    brief: str | None = field(default=None, compare=False, repr=False)
    history: tuple[TaskEvent, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A task that is now yours. Its work starts from the commit `base`, and lands on the branch `onto`."""

    plan: str
    key: str
    brief: str
    base: str
    onto: str


@dataclass(frozen=True, kw_only=True)
class Pane:
    """A pane as it was listed. It stays that very pane, even if a restarted server reuses its id."""

    id: str
    label: str | None
    cwd: str | None
    command: str | None
    tab: str
    workspace: str
    dead: bool
    _ref: PaneRef = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Need:
    """Something that a plan needs of a person, and the command for it. `task` is a key, or None."""

    kind: str
    task: str | None
    what: str
    command: str


@dataclass(frozen=True, kw_only=True)
class ReportedTask:
    """`lost` is for a done task whose work the target no longer has. `tokens` is input and output."""

    key: str
    title: str
    state: str
    attempts: int
    commit: str | None
    lost: bool
    branch: str | None
    why: str | None
    summary: str | None
    denials: int
    seconds: int
    tokens: int | None
    cost: float | None


@dataclass(frozen=True, kw_only=True)
class Report:
    """`count` and `totals` are of the whole plan. `review` has the commands `log`, `diff` and `take`.

    `direct_commits` has the `commit` and `subject` of each that reached the target by no landing.
    `saved` has the refs that keep work which did not land.
    """

    plan: str
    onto: str
    base: str
    has_runner: bool
    needs_you: tuple[Need, ...]
    count: int
    tasks: tuple[ReportedTask, ...]
    totals: Mapping[str, Any]
    review: Mapping[str, str]
    direct_count: int
    direct_commits: tuple[Mapping[str, str], ...]
    saved_count: int
    saved: tuple[str, ...]


def from_payload(kind: type[T], payload: Mapping[str, Any]) -> T:
    values = {}
    for name in kind.__annotations__:
        first, *more = name.split("_")
        key = "from" if name == "from_id" else first + "".join(map(str.title, more))
        # A field that has a default may be absent.
        value = payload.get(key, getattr(kind, name)) if hasattr(kind, name) else payload[key]
        if name.rpartition("_")[2] == "at" and value:
            value = datetime.fromisoformat(value)
        if name == "trouble" and value:
            value = from_payload(Trouble, value)
        if name == "files":
            value = [from_payload(FileChange, row) for row in value]
        if name == "tokens" and isinstance(value, Mapping):
            value = Tokens(**value)
        values[name] = tuple(value) if isinstance(value, list) else value
    return kind(**values)
