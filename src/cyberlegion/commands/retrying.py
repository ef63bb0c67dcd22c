"""Lines for an error's `help` that are the caller's own command, changed so as to get further.

A value that only the caller can supply, or that should not be printed, is left as its placeholder: the word
in capitals from `--help`. The first line never changes something on the strength of an invented example.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from cyberlegion.commands import Program
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.contract.errors import CodedError, command_line, quoted

_LONGEST_VALUE = 300
# A login; or what is printed with escapes, which could end the value's quotes in a line that is pasted.
_UNPRINTABLE = re.compile(r"://[^/\s]*@|['\x00-\x1f]")
_VARIABLE = re.compile(r"[\w.]+=")
# The codes that are about one argument's value, which their message then holds or names.
_ABOUT_A_VALUE = (
    *("usage-error", "path-not-found", "invalid-text", "too-large"),
    *("not-a-repository", "worktree-conflict"),
)
_DOCTORS = {"cyberlegion": "cyberlegion mux doctor", "cyber-mux": "cyber-mux doctor"}


class Call(Protocol):
    """What is needed of `call.Call`, which imports this module."""

    program: Program
    path: str
    command: Command

    @property
    def cwd(self) -> str: ...

    def __getitem__(self, key: str) -> Any: ...

    def has(self, key: str) -> bool: ...

    def again(self, *flags: str, **changes: object) -> str: ...


def steps(call: Call, error: CodedError) -> list[str]:
    """The error's whole `help`. It is never empty."""
    keys = {arg.key for arg in (*call.command.args, *call.program.flags)}
    retries = [retry(call, changes) for changes in error.retries if keys.issuperset(changes)]
    if error.code == "not-a-repository" and retries:
        # They do without the worktree that keeps an agent away from the person's own files.
        return [_DOCTORS[call.program.name], *retries]
    return [*retries, *error.help] or _corrected(call, error) or _last_resort(call, error)


def retry(call: Call, changes: Mapping[str, object], *flags: str) -> str:
    """The call with those changes, and without what `_shown` withholds."""
    values = {arg.key: _shown(arg, changes.get(arg.key, call[arg.key])) for arg in call.command.args}
    return call.again(*flags, **{**changes, **{key: value for key, value in values.items() if value}})


def completed(call: Call, changes: Mapping[str, object], *flags: str) -> str:
    """A `retry` with placeholders for what is lacking."""
    return retry(call, {arg.key: placeholder(arg) for arg in lacking(call)} | dict(changes), *flags)


def lacking(call: Call) -> list[Arg]:
    """The arguments that the command needs and was not given."""
    return [group[0] for group in _needs(call.command) if not any(call.has(arg.key) for arg in group)]


def placeholder(arg: Arg) -> object:
    """What stands for a value of `arg`."""
    return [arg.word] if arg.repeats else arg.word


def _needs(command: Command) -> list[list[Arg]]:
    """One of each of these groups must be given."""
    args = {arg.name: arg for arg in command.args}
    choices = [[args[name] for name in names] for names in command.one_of]
    return [*([arg] for arg in command.args if arg.required), *choices]


def _corrected(call: Call, error: CodedError) -> list[str]:
    if error.code == "missing-argument" and lacking(call):
        return [completed(call, {})]
    if error.code in _ABOUT_A_VALUE and (changes := _blanked(call, error)):
        return [retry(call, changes)]
    return []


def _last_resort(call: Call, error: CodedError) -> list[str]:
    name, examples = call.program.name, call.command.examples[:2]
    if call.command.effect == "read" and error.code != "not-a-repository":
        return list(examples)
    if error.exit_status != 2 and error.code != "too-large":
        return [_DOCTORS[name]]
    needed = [group[0] for group in _needs(call.command)]
    form = [word for arg in needed for word in arg.usage.split()]
    return [command_line(f"{name} {call.path}", *form) if form else name, examples[0]]


def _blanked(call: Call, error: CodedError) -> dict[str, object]:
    """A placeholder for the value that the message quotes; else for the one that it must mean."""
    given = [arg for arg in call.command.args if call.has(arg.key) and arg.kind != "switch"]
    free = [arg for arg in given if not arg.choices]
    for arg in free:
        texts = _texts(call[arg.key])
        if any(_names(call, error.message, arg, text) for text in texts):
            blanked = [arg.word if _names(call, error.message, arg, text) else text for text in texts]
            return {arg.key: blanked if arg.repeats else blanked[0]}
    if error.code == "too-large":
        suspects = [arg for arg in free if arg.kind == "path" or _is_long(call[arg.key])]
    elif error.code == "usage-error" and len(named := set(re.findall(r"--[a-z-]+", error.message))) < 2:
        empty = [arg for arg in free if not all(text.strip() for text in _texts(call[arg.key]))]
        suspects = empty or [arg for arg in free if arg.name in named]
    else:
        suspects = []
    return {arg.key: placeholder(arg) for arg in suspects}


def _names(call: Call, message: str, arg: Arg, text: str) -> bool:
    if arg.kind != "path":
        return quoted(text) in message
    name = os.path.basename(os.path.normpath(os.path.join(call.cwd, text)))
    return re.search(rf"[ /']{re.escape(name)}/?([ :;']|$)", message) is not None


def _shown(arg: Arg, value: object) -> object:
    """Nothing long or unprintable is repeated, nor a variable's value, which may be a key."""
    texts = _texts(value)
    if arg.word.endswith("=VALUE"):
        value = texts = [f"{name[0]}VALUE" if (name := _VARIABLE.match(it)) else arg.word for it in texts]
    return placeholder(arg) if _is_long(texts) or any(map(_UNPRINTABLE.search, texts)) else value


def _is_long(value: object) -> bool:
    return sum(map(len, _texts(value))) > _LONGEST_VALUE


def _texts(value: object) -> Sequence[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
