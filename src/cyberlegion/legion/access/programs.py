"""The programs that an access covers by itself: those that only read, and git. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cyberlegion.legion.access.shell import Word

# program: the options with which it would write, or run something
_READERS = {
    **dict.fromkeys(("basename", "cat", "cmp", "comm", "cut", "df", "diff", "dirname", "du", "echo"), ""),
    **dict.fromkeys(("egrep", "false", "fgrep", "grep", "head", "jq", "ls", "nl", "od", "pwd"), ""),
    **dict.fromkeys(
        ("readlink", "realpath", "sleep", "stat", "tac", "tail", "tr", "true", "wc", "which"), ""
    ),
    "[": "-v -R",
    "file": "-C --compile",
    "printf": "-v",
    "rg": "--pre --hostname-bin",
    "sort": "-o --output --compress-program",
    "test": "-v -R",
    "tree": "-o -R",
}
_FIND_ACTS = ("-exec", "-ok", "-delete", "-fprint", "-fls")
_SED_PRINTS = re.compile(r"(?:(?:\d+|\$)(?:,(?:\d+|\$))?p;?)+")

_GIT_READERS = (
    *("blame", "cat-file", "check-ignore", "cherry", "describe", "diff", "diff-tree", "for-each-ref", "grep"),
    *("log", "ls-files", "ls-tree", "merge-base", "name-rev", "range-diff", "rev-list", "rev-parse"),
    *("shortlog", "show", "show-ref", "status"),
)
# verb: the first arguments with which it only lists
_GIT_LISTINGS = {
    "config": ("--get", "--get-all", "--get-regexp", "--list", "-l", "get", "list"),
    "stash": ("list", "show"),
    "worktree": ("list",),
    "submodule": ("status",),
}
_GIT_LISTING_OPTIONS = ("-a", "-r", "-v", "-vv", "--all", "--remotes", "--show-current")
_GIT_FILTERS = ("-l", "--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at")
# verb: the options with which it would run something, or reach beyond the checked-out branch
_GIT_WRITERS = {
    **dict.fromkeys(("add", "cherry-pick", "clean", "commit", "merge", "mv", "reset", "restore"), ""),
    **dict.fromkeys(("revert", "rm"), ""),
    "apply": "--unsafe-paths",
    "rebase": "-x -i --exec --interactive --update-refs --root --edit-todo",
}

# Variables that may be set before a command, since they choose no program and no place.
_HARMLESS = re.compile(
    r"(CI|NO_COLOR|FORCE_COLOR|LANG|LC_ALL|TZ)=[\w./-]*|GIT_EDITOR=(true|:)|(GIT_)?PAGER=cat"
)


def unwrapped(words: Sequence[Word]) -> Sequence[Word]:
    """The command that runs, without harmless variables or a `timeout` before it."""
    while len(words) > 1 and _HARMLESS.fullmatch(words[0]):
        words = words[1:]
    if len(words) > 2 and words[0] == "timeout" and re.fullmatch(r"[\d.]+[smh]?", words[1]):
        return words[2:]
    return words


def only_reads(words: Sequence[str]) -> bool:
    program, arguments = words[0], words[1:]
    if program == "find":
        return not any(word.startswith(_FIND_ACTS) and word != "-executable" for word in arguments)
    if program == "command":
        return list(arguments[:1]) == ["-v"]
    if program == "date":
        return all(word.startswith(("+", "-I")) or word == "-u" for word in arguments)
    if program == "sed":
        return (
            len(arguments) > 1
            and arguments[0] == "-n"
            and bool(_SED_PRINTS.fullmatch(arguments[1]))
            and not any(word.startswith("-") for word in arguments[2:])
        )
    if program == "uniq":
        return len(operands(arguments)) < 2
    return program in _READERS and not has_option(arguments, _READERS[program])


def git_call(words: Sequence[str]) -> tuple[list[str], str, Sequence[str]] | None:
    """The folders that `-C` names, the verb and its arguments. None for git with any other option."""
    if words[0] != "git":
        return None
    folders, rest = [], words[1:]
    while rest and rest[0].startswith("-"):
        if rest[0] == "-C" and len(rest) > 1:
            folders.append(rest[1])
            rest = rest[2:]
        elif list(rest[:2]) == ["-c", "core.editor=true"]:
            rest = rest[2:]
        elif rest[0] in ("--no-pager", "-P", "--no-optional-locks"):
            rest = rest[1:]
        else:
            return None
    return (folders, rest[0], rest[1:]) if rest else None


def git_only_reads(verb: str, arguments: Sequence[str]) -> bool:
    if has_option(arguments, "--output --open-files-in-pager -O" if verb == "grep" else "--output"):
        return False
    first = arguments[0] if arguments else ""
    if verb in ("branch", "tag"):
        takes_names = any(word in _GIT_FILTERS for word in arguments)
        known = (*_GIT_LISTING_OPTIONS, *_GIT_FILTERS)
        return all(word in known or (takes_names and word[:1] != "-") for word in arguments)
    if verb == "remote":
        return first == "get-url" or list(arguments) in ([], ["-v"])
    if verb == "reflog":
        return first in ("", "show") or first.startswith("-")
    if verb == "config" and len(arguments) == 1 and re.fullmatch(r"\w+\.[\w.-]+", first):
        return True
    if verb in _GIT_LISTINGS:
        return first in _GIT_LISTINGS[verb]
    return verb in _GIT_READERS


def git_keeps_to_its_branch(verb: str, arguments: Sequence[str]) -> bool:
    """Whether it changes only the files, the index and the branch that is checked out."""
    if verb == "checkout":
        if list(arguments[:1]) in (["."], ["--ours"], ["--theirs"]):
            return not any(word.startswith("-") and word != "--" for word in arguments[1:])
        before = arguments[: arguments.index("--")] if "--" in arguments[:-1] else None
        return before is not None and all(
            word[:1] != "-" or word in ("--ours", "--theirs") for word in before
        )
    # A second operand is a branch to switch to.
    values = sum(word in ("--onto", "-X", "--strategy-option") for word in arguments)
    if verb == "rebase" and len(operands(arguments)) > 1 + values:
        return False
    return verb in _GIT_WRITERS and not has_option(arguments, _GIT_WRITERS[verb])


def operands(arguments: Sequence[str]) -> list[str]:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [word for word in arguments[:end] if word == "-" or word[:1] != "-"] + list(arguments[end + 1 :])


def has_option(arguments: Sequence[str], options: str) -> bool:
    """A long option may be cut short, and a short one may stand among others."""
    for word in arguments:
        name = word.partition("=")[0]
        for option in options.split():
            if name.startswith("--"):
                if len(name) > 2 and option.startswith(name):
                    return True
            elif name.startswith("-") and len(option) == 2 and option[1] in word:
                return True
    return False
