"""The reference page, made from the declarations and the table of codes. `scripts/reference` writes it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from cyberlegion.commands import LEGION, PROGRAMS, Program
from cyberlegion.commands.declare import OUTPUT_FLAGS, Arg
from cyberlegion.contract.errors import CODES
from cyberlegion.contract.shape import Shape, Table
from cyberlegion.frontends.cli.usage import described, synopsis

VARIABLES = {
    "CYBERLEGION_ROOT": "The hub's folder, unless `--space` is given. Default: `~/.local/state/cyberlegion`.",
    "CYBERLEGION_AGENT_ID": "The caller's unit, unless its harness's session names one. Set by `spawn`.",
    "CYBERLEGION_BRIEF": "Set by `spawn` for the unit: the id of the message that holds its task.",
    "CYBERLEGION_MAIN": "Set for a spawned unit, a set-up and a check: the repository's main checkout.",
    "CYBERLEGION_PORT": "Set for a spawned unit, a set-up and a check: the first of its own ten ports.",
    "CYBERLEGION_BENCH": "Set for a landing's set-up and check: the worktree in which they run.",
    "CYBERLEGION_TASK": "Set for a plan's `command`: its task's key.",
    "CYBERLEGION_ATTEMPT": "Set for a plan's `command`: which attempt this is, from 1.",
    "CYBERLEGION_SUMMARY": "Set for `notify`: the message in one short line.",
    "CYBERLEGION_CODEX_NOTES": "Set by `spawn` for Codex's gate: where it notes what the owner allowed.",
    "CYBERLEGION_DEBUG": "If set, an internal error also prints its traceback on stderr.",
    "CYBER_MUX": "The multiplexer to use (`tmux`, `herdr` or `none`), in place of the one detected.",
    "CYBER_MUX_GIVEN": "Set on a tmux server that we start: its variables that hosted units do not get.",
    "CYBER_MUX_PANE": "The caller's pane, in place of the one detected.",
    "XDG_CONFIG_HOME": "Your own templates are in `cyber-mux/templates` under it. Default: `~/.config`.",
    "COLUMNS": "The width that `--format text` fits, in place of the terminal's.",
}

_COMPLETION = """\
| Shell | Add to | This line |
|---|---|---|
| bash | `~/.bashrc` | `eval "$(cyberlegion completion bash)"` |
| zsh | `~/.zshrc`, after `compinit` | `source <(cyberlegion completion zsh)` |
| fish | `~/.config/fish/config.fish` | `cyberlegion completion fish \\| source` |

Add the same line for `cyber-mux`. The program must be on `PATH`. Tab completes verbs, flags, choices, fields,
paths, handles (from the hub that `--space` names on the line), panes, definitions and templates."""


def page() -> str:
    return "\n\n".join(block for block in _blocks() if block)


def _blocks() -> Iterator[str]:
    yield "# Reference"
    yield "<!-- Made by scripts/reference. Change the declarations, not this page. -->"
    sections = ("Global flags", *PROGRAMS, "Shell completion", "Environment variables", "Error codes")
    yield " · ".join(_link(title, title) for title in sections)
    yield "## Global flags"
    yield "They go before or after the verb. [Output](output.md) describes the formats."
    yield _arguments(OUTPUT_FLAGS)
    yield "`--help` after any command prints its usage, and `--version` alone prints the version."
    yield f"Only `{LEGION.name}` takes these:"
    yield _arguments(LEGION.carried)
    yield (
        "Below, fields in **bold** are shown by default. JSON has them all; `--fields` picks among them. "
        "A TIME is a number with a unit, such as `30s`, `10m`, `2h` or `7d`. "
        "[Concepts](concepts.md) explains the other terms."
    )
    for program in PROGRAMS.values():
        yield from _program(program)
    yield "## Shell completion"
    yield _COMPLETION
    yield "## Environment variables"
    yield _table(("Variable", "Meaning"), ((f"`{name}`", meaning) for name, meaning in VARIABLES.items()))
    yield "## Error codes"
    rows = ((f"`{code}`", str(status), meaning) for code, (status, meaning) in CODES.items())
    yield _table(("Code", "Exit", "Meaning"), rows)


def _program(program: Program) -> Iterator[str]:
    yield f"## {program.name}"
    yield program.summary
    yield _table(
        ("Command", "What it does"),
        (
            (_link(f"`{path}`", f"{program.name} {path}"), program.load(path).summary)
            for path in program.paths
        ),
    )
    yield f"### {program.name} with no command"
    yield from _command(program, "")
    for path in program.paths:
        yield f"### {program.name} {path}"
        yield from _command(program, path)


def _command(program: Program, path: str) -> Iterator[str]:
    command = program.load(path)
    yield f"{command.summary}."
    aliases = [f" (or `{program.name} {alias}`)" for alias, to in program.aliases.items() if to == path]
    yield f"Usage: `{synopsis(program, path)}`{''.join(aliases)}"
    yield _arguments(command.args) if command.args else ""
    yield " ".join(
        f"Give {'exactly' if names in command.one_of else 'at most'} one of {_names(names)}."
        for names in command.exclusive
    )
    # A command that hands over to a frontend prints no payload.
    yield "" if command.frontend else _fields(command.shape)
    yield "\n".join(["```sh", *command.examples, "```"])


def _arguments(args: Sequence[Arg]) -> str:
    rows = ((f"`{arg.usage}`", described(arg) + " (required)" * arg.required) for arg in args)
    return _table(("Argument", "Meaning"), rows)


def _fields(shape: Shape) -> str:
    tables = {"Fields": shape.record} if shape.record else {}
    tables |= {f"Fields of `{key}`": table for key, table in shape.tables.items()}
    return "\n\n".join(f"{title}: {_marked(table)}" for title, table in tables.items())


def _marked(table: Table) -> str:
    return ", ".join(f"**{name}**" if name in table.shown else name for name in table.fields)


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _link(text: str, heading: str) -> str:
    return f"[{text}](#{heading.lower().replace(' ', '-')})"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _cell(text: str) -> str:
    """Outside code, `<name>` would be taken for a tag and `~` for a strike."""
    text = re.sub(r"(`[^`]*`)|[<~*]", lambda found: found[1] or f"\\{found[0]}", text)
    return text.replace("|", r"\|")


if __name__ == "__main__":
    print(page())
