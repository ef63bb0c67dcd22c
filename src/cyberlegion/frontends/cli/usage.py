"""`--help`: short, from the declarations, with examples."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from cyberlegion.commands import Program
from cyberlegion.commands.declare import Arg


def help_text(program: Program, path: str) -> str:
    if path in program.paths:
        return _for_command(program, path)
    return _for_group(program, path) if path else _for_program(program)


def examples(program: Program, path: str) -> Sequence[str]:
    """Complete commands to offer someone who got the usage of `path` wrong."""
    if path in program.groups:
        return [program.load(f"{path} {verb}").examples[0] for verb in program.groups[path][:3]]
    return program.load(path).examples[:2]


def synopsis(program: Program, path: str) -> str:
    args = program.load(path).args
    words = [_slot(arg) for arg in args if arg.required or not (arg.is_flag or arg.is_rest)]
    words += ["[flags]"] if any(arg.is_flag and not arg.required for arg in args) else []
    words += [f"[{arg.usage}...]" for arg in args if arg.is_rest]
    return " ".join(word for word in (program.name, path, *words) if word)


def described(arg: Arg) -> str:
    return f"{arg.help} (repeats)" if arg.repeats and arg.is_flag else arg.help


def _for_command(program: Program, path: str) -> str:
    command = program.load(path)
    return _paragraphs(
        f"{command.summary}\nUsage: {synopsis(program, path)}",
        _columns((arg.usage, described(arg)) for arg in command.args),
        f"Fields: {','.join(command.shape.picked_from.fields)}\n"
        f"Global flags: {', '.join(arg.usage for arg in program.flags)}",
        _examples(command.examples),
    )


def _for_group(program: Program, group: str) -> str:
    return _paragraphs(
        f"Usage: {program.name} {group} VERB [flags]",
        _columns((verb, program.load(f"{group} {verb}").summary) for verb in program.groups[group]),
        _examples(examples(program, group)),
    )


def _for_program(program: Program) -> str:
    rows = [(group, ", ".join(verbs)) for group, verbs in program.groups.items()]
    rows += [(path, program.load(path).summary) for path in program.paths if " " not in path]
    rows += [(alias, f"= {path}") for alias, path in program.aliases.items()]
    return _paragraphs(
        f"{program.summary}\nUsage: {program.name} [COMMAND] [flags]",
        _columns(rows),
        _columns([*((arg.usage, arg.help) for arg in program.flags), ("--version", "Print the version")]),
        _examples(program.load("").examples),
    )


def _slot(arg: Arg) -> str:
    word = f"{arg.usage}..." if arg.repeats else arg.usage
    return word if arg.required else f"[{word}]"


def _columns(rows: Iterable[tuple[str, str]]) -> str:
    rows = list(rows)
    pad = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"  {name:<{pad}}  {text}" for name, text in rows)


def _examples(lines: Sequence[str]) -> str:
    return "\n  ".join(["Examples:", *lines])


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
