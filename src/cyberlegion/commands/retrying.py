"""Lines for an error's `help` that are the caller's own command, changed so as to get further.

A value that only the caller can supply is left as its placeholder, the word in capitals from `--help`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from cyberlegion.commands import Program
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.contract.errors import CodedError, quoted

_LONGEST_VALUE = 300
_LOGIN = re.compile(r"://[^/\s]*@")
# The codes that are about one argument's value, which their message then holds.
_ABOUT_A_VALUE = ("usage-error", "path-not-found", "invalid-text", "not-a-repository", "worktree-conflict")
_DOCTORS = {"cyberlegion": "cyberlegion mux doctor", "cyber-mux": "cyber-mux doctor"}


class Call(Protocol):
    """What is needed of `call.Call`, which imports this module."""

    program: Program
    command: Command

    def __getitem__(self, key: str) -> Any: ...

    def has(self, key: str) -> bool: ...

    def again(self, **changes: object) -> str: ...


def steps(call: Call, error: CodedError) -> list[str]:
    """Empty if nothing is known that would get further."""
    keys = {arg.key for arg in (*call.command.args, *call.program.flags)}
    if retries := [changes for changes in error.retries if keys.issuperset(changes)]:
        return [retry(call, changes) for changes in retries]
    if error.help:
        return []
    if error.code == "missing-argument" and lacking(call):
        return completed(call, {})
    if error.code in _ABOUT_A_VALUE and (arg := _blamed(call, error.message)):
        return [retry(call, {arg.key: _blanked(arg, call[arg.key], error.message)})]
    if error.code == "not-a-repository":
        return [_DOCTORS[call.program.name]]
    return []


def retry(call: Call, changes: Mapping[str, object]) -> str:
    """The call with those changes. A value that is long, or holds a login, is not repeated."""
    withheld = {
        arg.key: placeholder(arg)
        for arg in call.command.args
        if any(len(text) > _LONGEST_VALUE or _LOGIN.search(text) for text in _texts(call[arg.key]))
    }
    return call.again(**{**withheld, **changes})


def completed(call: Call, changes: Mapping[str, object]) -> list[str]:
    """A `retry` with placeholders for what is lacking. None if that is a number, since it would not parse."""
    needed = lacking(call)
    if any(arg.kind in ("count", "duration") for arg in needed):
        return []
    return [retry(call, {arg.key: placeholder(arg) for arg in needed} | dict(changes))]


def lacking(call: Call) -> list[Arg]:
    """The arguments that the command needs and was not given."""
    args = {arg.name: arg for arg in call.command.args}
    needs = [*([arg.name] for arg in args.values() if arg.required), *call.command.one_of]
    return [args[names[0]] for names in needs if not any(call.has(args[name].key) for name in names)]


def placeholder(arg: Arg) -> object:
    """What stands for a value of `arg`. Where there are choices it is the first, so that the line parses."""
    word = arg.choices[0] if arg.choices else arg.placeholder or arg.name
    return [word] if arg.repeats else word


def _blamed(call: Call, message: str) -> Arg | None:
    free = [arg for arg in call.command.args if not arg.choices]
    return next((arg for arg in free if any(_names(message, arg, it) for it in _texts(call[arg.key]))), None)


def _blanked(arg: Arg, value: object, message: str) -> object:
    [word] = _texts(placeholder(arg))
    texts = [word if _names(message, arg, text) else text for text in _texts(value)]
    return texts if arg.repeats else texts[0]


def _names(message: str, arg: Arg, text: str) -> bool:
    if arg.kind != "path":
        return quoted(text) in message
    name = os.path.basename(os.path.normpath(text))
    return re.search(rf"[ /']{re.escape(name)}/?([ :;']|$)", message) is not None


def _texts(value: object) -> Sequence[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
