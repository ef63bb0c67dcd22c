"""Whether a unit may do what it asks. One judge serves every harness.

Only what is recognised as within the access is allowed. This stops mistakes, and is no sandbox: an
allowed command runs whatever code the agent has written.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from cyberlegion.contract.errors import quoted
from cyberlegion.contract.spelling import folded, ignores_case, real_path
from cyberlegion.legion.access import files, programs, shell, tool_rules
from cyberlegion.legion.access.model import EDIT, Access, Request, Verdict

# What git and the harnesses take orders from. A unit that wrote these could widen itself.
_GUARDED = (
    *(".git", ".claude", ".codex", ".cursor", ".gemini", ".copilot", ".opencode"),
    *(".github/hooks", ".github/copilot", ".mcp.json", "opencode.json", "opencode.jsonc"),
)
_SINKS = ("/dev/null", "/dev/stdout", "/dev/stderr")
_READING = ("read", "grep", "glob")
_INSTEAD = "Go on without it, or say in your reply what you need."


class Judge:
    """`folder` is the unit's. `may_commit` is whether a branch of its own is checked out there. `ours`
    holds the first words of each of its mail and task commands, which nothing takes away. `landing`
    has those of the commands that keep to its access by themselves."""

    def __init__(
        self,
        access: Access,
        folder: str,
        *,
        may_commit: bool,
        ours: Sequence[list[str]],
        landing: Sequence[list[str]] = (),
    ) -> None:
        self._access = access
        self._folder = real_path(folder)
        self._may_commit = may_commit
        self._ours = ours
        self._landing = landing

    def verdict(self, request: Request) -> Verdict:
        access = self._access
        if request.obstacle and access.is_unattended:
            return Verdict("deny", f"Denied: {request.obstacle}. {_INSTEAD}")
        if self._is_only_mail(request) and not request.leaves_sandbox:
            return Verdict("allow")
        if why := self._outside_its_tools(request):
            return Verdict("deny", f"Denied: {why}. {_INSTEAD}")
        if not access.is_unattended:
            return Verdict("ask" if access.relays and request.is_dialog else "pass")
        if (why := self._outside_its_access(request)) is None:
            return Verdict("allow")
        reason = f"Denied, since you have {access.level} access: {why}. {_INSTEAD}"
        return Verdict("ask" if access.relays and request.kind != "plan" else "deny", reason)

    def _is_only_mail(self, request: Request) -> bool:
        try:
            commands = shell.read(request.command) if request.kind == "shell" else []
        except shell.Unreadable:
            return False
        return bool(commands) and all(self._is_mail(it) and not it.writes for it in commands)

    def _is_mail(self, command: shell.Command) -> bool:
        return any(command.starts_with(prefix) for prefix in self._ours)

    # A definition's tools.

    def _outside_its_tools(self, request: Request) -> str | None:
        if not self._access.narrows_tools:
            return None
        if request.kind != "shell":
            paths = [os.path.relpath(self._real(path, request.cwd), self._folder) for path in request.paths]
            subjects: Sequence[str | None] = paths or [None]
            in_doubt = request.kind != "edit"
            is_permitted = all(self._has_tool(request.names, each, in_doubt=in_doubt) for each in subjects)
            return None if is_permitted else f"your definition does not give you {request.tool} for this"
        try:
            commands = shell.read(request.command)
        except shell.Unreadable as part:
            return None if self._has_tool(["bash"], None, in_doubt=False) else _not_plain(part)
        for command in commands:
            text = " ".join(command.words)
            if self._is_mail(command) or self._has_command(command):
                is_permitted = self._may_redirect() or all(path in _SINKS for path in command.writes)
            else:
                only_reads = bool(text) and programs.only_reads(command.words) and not command.writes
                is_permitted = request.reads_by_shell and only_reads and self._may_read()
            if not is_permitted:
                return f"your definition's tools do not cover {quoted(text)}"
        try:
            changes = [path for step in self._steps(commands, request.cwd) for path in _changes(*step)[0]]
        except shell.Unreadable as part:
            return None if self._may_edit(None) else _not_plain(part)
        for path in (os.path.relpath(change, self._folder) for change in changes):
            if not self._may_edit(path):
                return f"your definition does not let you change {quoted(path)}"
        return None

    def _has_command(self, command: shell.Command) -> bool:
        """A rule that forbids a command also does so behind a variable, or git's own options."""
        words = programs.unwrapped(command.words)
        call = programs.git_call(words) if words else None
        plain = " ".join(["git", call[1], *call[2]] if call else words)
        if tool_rules.covers(self._access.denied_tools, ["bash"], plain, in_doubt=True):
            return False
        return self._has_tool(["bash"], " ".join(command.words), in_doubt=False)

    def _may_edit(self, path: str | None) -> bool:
        """What the rules for the edit tools hold back, the shell may not change either."""
        tools, names = self._access.tools or [], ["edit", "write"]
        if self._is_denied(names, path):
            return False
        is_named = tool_rules.covers(tools, names, None, in_doubt=True)
        return not is_named or tool_rules.covers(tools, names, path, in_doubt=False)

    def _has_tool(self, names: Sequence[str], subject: str | None, *, in_doubt: bool) -> bool:
        tools = self._access.tools
        if self._is_denied(names, subject):
            return False
        return tools is None or tool_rules.covers(tools, names, subject, in_doubt=in_doubt)

    def _is_denied(self, names: Sequence[str], subject: str | None) -> bool:
        """On a disk that ignores case, a new `.ENV` is `.env`."""
        denied = self._access.denied_tools
        if subject and "bash" not in names and ignores_case(self._folder):
            denied, subject = [folded(rule) for rule in denied], folded(subject)
        return tool_rules.covers(denied, names, subject, in_doubt=True)

    def _may_redirect(self) -> bool:
        """A rule for some commands, like the leave to use mail, does not let them write files."""
        tools, denied = self._access.tools, self._access.denied_tools
        is_given = tools is None or tool_rules.covers(tools, ["bash", "write"], None, in_doubt=False)
        return is_given and not tool_rules.covers(denied, ["bash"], None, in_doubt=False)

    def _may_read(self) -> bool:
        return any(self._has_tool([name], None, in_doubt=True) for name in _READING)

    # Its access.

    def _outside_its_access(self, request: Request) -> str | None:
        if request.leaves_sandbox:
            return "it would run outside your sandbox"
        if request.kind in ("read", "inert"):
            return None
        if request.kind == "edit":
            if not request.paths or any(path.startswith("~") for path in request.paths):
                return "it names no file in your folder"
            return self._cannot_write([self._real(path, request.cwd) for path in request.paths])
        if request.kind == "shell":
            return self._cannot_run(request.command, request.cwd)
        if request.kind == "question":
            return "nobody is here to answer, so choose what seems best and name the choice in your reply"
        if request.kind == "plan":
            return "nobody is here to approve a plan, so just do the work"
        return f"it does not cover the tool {request.tool}"

    def _cannot_run(self, text: str, cwd: str | None) -> str | None:
        access = self._access
        # A task's own check is among `allow`. One that is no prefix, such as `a && b`, counts only whole.
        is_own_check = text.strip() in access.allow and not shell.prefix_words(text)
        is_check = is_own_check or text.strip() == access.check
        if access.level == EDIT and is_check and self._is_inside(self._real(".", cwd)):
            return None
        try:
            for command, folder in self._steps(shell.read(text), cwd):
                changed, removed = _changes(command, folder)
                if why := self._cannot_start(command, folder) or self._cannot_write(changed):
                    return why
                if self._folder in removed:
                    return "it would remove your own folder"
        except shell.Unreadable as part:
            return _not_plain(part)
        return None

    def _steps(
        self, commands: Sequence[shell.Command], cwd: str | None
    ) -> Iterator[tuple[shell.Command, str]]:
        """Each command with each folder that it may run in. A `cd` may fail or be passed over."""
        current = possible = {self._real(".", cwd)}
        for command in commands:
            if command.follows != "&&":
                current = possible
            yield from ((command, folder) for folder in sorted(current))
            if command.starts_with(["cd"]):
                targets = {self._real(word, folder) for word in command.words[1:] for folder in current}
                possible = possible | targets
                current = possible if command.follows in ("|", "||") else targets

    def _cannot_start(self, command: shell.Command, folder: str) -> str | None:
        words, may_edit = programs.unwrapped(command.words), self._access.level == EDIT
        if command.starts_with(["cd"]):
            is_plain = len(words) == 2 and not words[1].expands and not words[1].startswith("-")
            if is_plain and self._is_inside(self._real(words[1], folder)):
                return None
            return f"cd only inside {self._folder}, and name other places by their paths"
        if not words or self._is_mail(command) or programs.only_reads(words) or files.is_known(words):
            return None
        if any(command.starts_with(prefix) for prefix in self._landing):
            return None
        is_allowed = any(
            it[: len(prefix)] == prefix for it in (command.words, list(words)) for prefix in self._prefixes()
        )
        if may_edit and is_allowed and self._is_inside(folder):
            return None
        if call := programs.git_call(words):
            places, verb, arguments = call
            if programs.git_only_reads(verb, arguments):
                return None
            if may_edit and programs.git_keeps_to_its_branch(verb, arguments):
                if not self._may_commit:
                    return "you have no branch of your own to commit on"
                place = os.path.join(".", *places)
                is_plain = not any(word.expands for word in words[: len(words) - len(arguments)])
                if is_plain and self._is_inside(self._real(place, folder)):
                    return None
        return f"{quoted(' '.join(words))} is not among your commands. {self._advice(words)}"

    def _advice(self, words: Sequence[str]) -> str:
        if os.path.basename(words[0]) == "cyberlegion":
            return (
                "Your mail commands start with `cyberlegion --confined mail`. "
                "`land`, `task done`, `task stuck` and `task show` need that flag too"
            )
        if list(words[:2]) == ["git", "checkout"] and self._access.level == EDIT:
            return "Stay on your branch, and put files back with `git restore`"
        return self._what_it_may_run()

    def _prefixes(self) -> list[list[str]]:
        texts = [*self._access.allow, self._access.check or ""]
        return [words for text in texts if (words := shell.prefix_words(text))]

    def _what_it_may_run(self) -> str:
        access = self._access
        if access.level != EDIT:
            return "You may read files and git history"
        allowed = ", ".join(map(quoted, filter(None, [*access.allow, access.check])))
        text = "You may read, edit files in your folder, and commit and merge on your own branch"
        return (
            f"{text}. In your folder you may also run commands that start with {allowed}" if allowed else text
        )

    def _cannot_write(self, real_paths: Sequence[str]) -> str | None:
        if real_paths and self._access.level != EDIT:
            return "you can't change files"
        for path in real_paths:
            if not self._is_inside(path):
                return f"{quoted(path)} is outside your folder, {self._folder}"
            inner = os.path.relpath(path, self._folder)
            if any(f"/{name}/" in f"/{folded(inner)}/" for name in _GUARDED):
                return f"{quoted(inner)} holds the settings of git or of an agent"
        return None

    def _real(self, path: str, cwd: str | None) -> str:
        return real_path(os.path.join(self._folder, cwd or ".", path))

    def _is_inside(self, real: str) -> bool:
        return os.path.commonpath([real, self._folder]) == self._folder


def _changes(command: shell.Command, folder: str) -> tuple[list[str], list[str]]:
    """All the files that it is known to change, and those of them that it removes."""
    words = programs.unwrapped(command.words)
    changed, removed = files.changed(words, folder) if files.is_known(words) else ([], [])
    redirected = files.written([path for path in command.writes if path not in _SINKS], folder)
    return [*changed, *removed, *redirected], removed


def _not_plain(part: shell.Unreadable) -> str:
    return (
        f"we can't tell what {part} would do. Use plain commands, with no variables, substitutions or loops; "
        "put text in single quotes, or in a here-document that starts <<'EOF'"
    )
