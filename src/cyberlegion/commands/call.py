"""One run of one command, the same for every frontend: checked values in, payloads out.

What a command put off with `after_output` happens only once its payload has been written.
"""

from __future__ import annotations

import os

from cyberlegion.commands import Program
from cyberlegion.commands.declare import DEFAULT_LIMIT, Arg
from cyberlegion.contract.errors import CodedError, Step, command_line, quoted
from cyberlegion.contract.shape import View
from cyberlegion.contract.times import duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    from cyberlegion.contract.shape import Payload


class Call:
    """`call["to"]` is the value of `--to`: None, False or an empty list if it was not given.

    `write` prints one shaped payload, and raises if it could not.
    """

    def __init__(
        self, program: Program, path: str, values: Mapping[str, Any], write: Callable[[Payload], None]
    ) -> None:
        self.program = program
        self.path = path
        self.command = program.load(path)
        self._args = {arg.key: arg for arg in (*self.command.args, *program.flags)}
        self._values = values
        self._write = write
        self._help: list[str] = []
        self._after_output: list[Callable[[], object]] = []
        self._cleanups: list[Callable[[], object]] = []
        # Where the whole of a cut value is, for a command that can't simply be run again with --full.
        self.full_help: Sequence[str] | None = None
        # From a frontend that outlives its calls, in place of the actor that a command would open.
        self.lent_actor: object = None
        self.exit_status = 0
        self.printed = False

    def __getitem__(self, key: str) -> Any:
        arg = self._args[key]
        return self._values.get(key, [] if arg.repeats else False if arg.kind == "switch" else None)

    def has(self, key: str) -> bool:
        return key in self._values

    @property
    def cwd(self) -> str:
        return working_folder()

    @property
    def limit(self) -> int | None:
        """How many rows to fetch; None for all."""
        return DEFAULT_LIMIT if self["limit"] is None else self["limit"] or None

    @property
    def shows_all(self) -> bool:
        """Whether nothing will be cut."""
        return self["format"] == "json" or bool(self["full"])

    def omits(self, field: str) -> bool:
        return bool(self["fields"]) and field not in self._fields()

    def suggest(self, verbs: str, *values: object) -> None:
        """Add a line to the payload's `help`."""
        self._help.append(command_line(verbs, *values))

    def runnable(self, line: str) -> str:
        """A command for elsewhere than `help`, with the caller's hub and identity if it is one of ours."""
        return carry(self.program, self._values, line)

    def listing(self, key: str, rows: Sequence[Mapping[str, object]], count: int | None = None) -> Payload:
        """A list under its name. `count` is all that match, if `rows` were already limited."""
        count = len(rows) if count is None else count
        rows = rows[: self.limit]
        if count > len(rows):
            self._help.append(self.again(limit=0))
        return {"count": count, key: rows}

    def again(self, *more: str, **changes: object) -> str:
        """This call as a command line, with `more` flags and some values changed."""
        values = {**self._values, **changes}
        flags: list[str] = []
        positional: list[str] = []
        rest: list[str] = []
        for key, arg in self._args.items():
            value = values.get(key)
            if value is None or value is False or arg in self.program.carried:
                continue
            for item in value if arg.repeats else [value]:
                (flags if arg.is_flag else rest if arg.is_rest else positional).extend(_words(arg, item))
        flags += more
        verbs = f"{self.program.name} {self.path}".strip()
        if any(word.startswith("-") for word in positional):
            return command_line(verbs, *flags, "--", *positional)
        return command_line(verbs, *positional, *flags, *(["--", *rest] if rest else []))

    def after_output(self, action: Callable[[], object]) -> None:
        self._after_output.append(action)

    def finally_(self, action: Callable[[], object]) -> None:
        self._cleanups.append(action)

    def emit(self, payload: Payload) -> None:
        """Write one payload: the command's only one, or the next record of a stream."""
        shown = self._shown(payload)
        if self._help:
            shown["help"] = [carry(self.program, self._values, line) for line in dict.fromkeys(self._help)]
            self._help.clear()
        self._write(shown)
        self.printed = True

    def _shown(self, payload: Payload) -> Payload:
        """Prose is cut only if that saves more than the help on how to see the rest would add."""
        complete, fields = self["format"] == "json", self._fields()
        shape = self.command.shape.to_pick(fields, payload)
        view = View(shape, complete=complete, fields=fields, full=self["full"])
        shown = view.of(payload)
        if not view.saved:
            return shown
        hints = [self.again(full=True)] if self.full_help is None else self.full_help
        added = [carry(self.program, self._values, line) for line in hints if line not in self._help]
        if not view.had_excerpt and view.saved <= sum(len(f"help[1]: {line}\n") for line in added):
            return View(shape, complete=complete, fields=fields, full=True).of(payload)
        self._help.extend(hints)
        return shown

    def run(self, frontend: Callable[[Call], object] | None = None) -> None:
        """`answer`, `settle` and `close`. A frontend that writes later takes these steps itself."""
        try:
            self.answer(frontend)
            self.settle()
        finally:
            self.close()

    def answer(self, frontend: Callable[[Call], object] | None = None) -> None:
        try:
            self.check()
            payload = self.command.run(self)
            if payload is not None:
                self.emit(payload)
            elif frontend:
                frontend(self)
        except CodedError as error:
            self._complete_help(error)
            raise

    def settle(self) -> None:
        """Do what was put off until the payload had been written."""
        try:
            for action in self._after_output:
                action()
        except CodedError as error:
            self._complete_help(error)
            raise

    def close(self) -> None:
        while self._cleanups:
            self._cleanups.pop()()

    def _complete_help(self, error: CodedError) -> None:
        values = dict(self._values)
        if error.code == "confined":
            # It is either the hub that was refused, or the one that the caller gets anyway.
            values.pop("space", None)
        if error.ways_out or error.retries or not error.help:
            from cyberlegion.commands import retrying

            if "workspace" in error.ways_out and "at" in self._args:
                error.help = [retrying.retry(self, {"at": "workspace"})]
            if "owner" in error.ways_out:
                error.help.insert(
                    0, carry(self.program, values | {"owner": "owner"}, retrying.retry(self, {}))
                )
            if "at" in error.ways_out and not error.help and str(values.get("at")).startswith("pane:"):
                error.help = [retrying.retry(self, {"at": "tab"})]
            error.help = retrying.steps(self, error)
        error.help = [carry(self.program, values, line) for line in error.help]

    def check(self) -> None:
        """Refuse values that don't go together, before anything runs."""
        command = self.command
        given = [arg.name for key, arg in self._args.items() if key in self._values]
        for names in command.exclusive:
            if len(clash := [name for name in names if name in given]) > 1:
                keys = [arg.key for arg in command.args if arg.name in clash]
                retries = [{key: None for key in keys if key != kept} for kept in keys]
                message = f"{' and '.join(clash)} can't be used together"
                raise CodedError("usage-error", message, retries=retries)
        for names in (*([arg.name] for arg in command.args if arg.required), *command.one_of):
            if not set(names).intersection(given):
                raise CodedError("missing-argument", f"`{self.path}` needs {' or '.join(names)}")
        known = command.shape.picked_from.fields
        for name in self._fields():
            if name not in known:
                message = f"no field {quoted(name)}; the fields are {', '.join(known)}"
                raise CodedError("usage-error", message, retries=[{"fields": None}])
        flags = command.unconfined_among(given)
        if self._values.get("confined") and (flags or not command.confined):
            message = f"`{' '.join([self.path, *flags])}` is not allowed with --confined"
            raise CodedError("confined", message, ["cyberlegion mail inbox --unread"])

    def _fields(self) -> list[str]:
        return [name.strip() for name in self["fields"].split(",")] if self["fields"] else []


def working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        # The folder was deleted, as a closed unit's worktree is. Most commands don't need it.
        return os.environ.get("PWD") or os.sep


def carry(program: Program, values: Mapping[str, Any], line: str) -> str:
    """`line` with the caller's hub and identity flags, so that it can be run as it stands."""
    given = [arg for arg in reversed(program.carried) if arg.key in values]
    if not given:
        return line
    name, *own = Step.of(line).words
    if name != program.name:
        return line
    own_flags = {word.partition("=")[0] for word in own[: [*own, "--"].index("--")]}
    path = program.aliases.get("".join(own[:1]), " ".join(own[:2]))
    flags: list[str] = []
    for arg in given:
        if arg.name not in own_flags and not _would_refuse(program, path, own_flags, arg, values):
            flags += _words(arg, values[arg.key])
    typed = name
    if values.get("confined"):
        from cyberlegion.contract.installation import as_typed

        typed = as_typed()
    return Step.written(command_line(typed, *flags) + line.removeprefix(name), [name, *flags, *own])


def _would_refuse(program: Program, path: str, flags: set[str], arg: Arg, values: Mapping[str, Any]) -> bool:
    if arg.key == "confined":
        command = program.load(path) if path in ("", *program.paths) else None
        return not (command and command.confined) or bool(command.unconfined_among(flags))
    return arg.key == "owner" and (path == "unit register" or "confined" in values)


def _words(arg: Arg, value: Any) -> list[str]:
    if arg.kind == "switch":
        return [arg.name]
    text = duration(value) if arg.kind == "duration" and value != arg.word else str(value)
    if not arg.is_flag:
        return [text]
    return [f"{arg.name}={text}"] if text.startswith("-") else [arg.name, text]
