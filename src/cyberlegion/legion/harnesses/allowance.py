"""What an agent may run unprompted. Every harness's rule, policy, hook or plugin is derived from this.

A command is allowed if it is our program, then `--confined`, then verbs that an allowance names, and
then plain arguments. The allowance only spares the prompt. The program has the last word: with
`--confined` it refuses any command that is not declared `confined`, such as `mail delete`.

A person grants an allowance by its name, and `init` keeps what they granted up to date. So a wider
power never goes into an allowance that exists: it gets one of its own, under another name.

Copilot's hook loads this before each command, so it imports nothing heavy.
"""

from __future__ import annotations

import re

from cyberlegion.contract import installation
from cyberlegion.contract.errors import command_line

CONFINED = "--confined"

# The grammar. OpenCode's plugin is handed it, so it must mean the same to Python and to JavaScript.
#
# A terminal acts on control characters even between quotes. A lone surrogate has no bytes.
_NEVER = r"\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff"
# The three ranges hold the letters of most scripts, and no kind of space.
_BARE = r"[A-Za-z0-9_ @+:,./\u00c0-\u167f\u1e00-\u1fff\u3040-\ud7ff-]"
# At the start of a word, zsh expands `=ls` and fish expands `%self`.
_INSIDE_A_WORD = r"(?<=[A-Za-z0-9])[=%]"
_APOSTROPHE = r"\\'"
# Between single quotes, fish alone takes `\'` and `\\` for escapes.
_SINGLE_QUOTED = rf"'(?:[^'\\{_NEVER}]|\\(?!['\\]))*'"
# `!` recalls history. Fish alone keeps the backslash before a backquote.
_DOUBLE_QUOTED = rf'"(?:[^"$`!\\{_NEVER}]|\\[^`!\n{_NEVER}])*"'
# All that may follow the verbs: words that sh, bash, zsh and fish read alike, and in which none of
# them would expand, redirect or chain anything.
PLAIN_ARGUMENTS = rf"(?: (?:{_BARE}|{_INSIDE_A_WORD}|{_APOSTROPHE}|{_SINGLE_QUOTED}|{_DOUBLE_QUOTED})*)?\n*"


class Allowance:
    """`name` is also the flag of `init` that grants it. Each of the `verbs` is a command, an alias or a
    whole group. The first never changes: its rule is how `init` sees that the allowance was granted."""

    def __init__(self, name: str, verbs: tuple[str, ...]) -> None:
        self.name = name
        self.verbs = verbs

    def prefixes(self) -> list[list[str]]:
        """The words that an allowed command starts with. An agent's PATH may or may not have us."""
        programs = (installation.executable(), ["cyberlegion"])
        return [[*program, CONFINED, *verb.split()] for verb in self.verbs for program in programs]

    def starts(self) -> list[str]:
        """`prefixes`, as they are typed in a shell."""
        return [command_line("", *words).lstrip() for words in self.prefixes()]

    def covers(self, command: str) -> bool:
        """Nothing is trimmed first, since what looks like a space may be part of another program's name."""
        return any(
            command.startswith(start) and re.fullmatch(PLAIN_ARGUMENTS, command[len(start) :])
            for start in self.starts()
        )


# One's own mail, and seeing whom to write to.
MAIL = Allowance("allow-mail", ("mail", "send", "inbox", "who", "unit who", "unit whoami"))
# Seeing and landing work, within `landing.confinement`. It is part of `LEAD`, and of `read` and `edit`.
LANDING = Allowance("landing", ("unit diff", "land"))
# The rest of what the Legate's skills run. `lifecycle.confinement` bounds it.
LEAD = Allowance(
    "allow-lead",
    (
        *("unit spawn", "spawn", "unit close", "unit read", "unit resume", "unit register"),
        *("agent list", "agent show", "agent resolve", "agent path", "mux mode", "mux doctor"),
        *LANDING.verbs,
        *("task", "run"),
    ),
)
BY_NAME = {MAIL.name: MAIL, LEAD.name: LEAD}
# What a spawned agent gets for its launch, whatever its access: its mail, and ending the task that it has.
FOR_UNITS = Allowance("for-units", (*MAIL.verbs, "task done", "task stuck", "task show"))
