"""The programs that an access covers by itself: those that only read, git, and file movers. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence

# program: the options with which it would write, or run something
_READERS = {
    **dict.fromkeys(("basename", "cat", "cmp", "comm", "cut", "df", "diff", "dirname", "du", "echo"), ""),
    **dict.fromkeys(("egrep", "false", "fgrep", "grep", "head", "jq", "ls", "nl", "od", "pwd"), ""),
    **dict.fromkeys(
        ("readlink", "realpath", "sleep", "stat", "tac", "tail", "tr", "true", "wc", "which"), ""
    ),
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
    "reflog": ("show",),
}
_GIT_LISTING_OPTIONS = ("-a", "-r", "-v", "-vv", "-l", "--all", "--remotes", "--list", "--show-current")
# verb: the options with which it would run something, or reach beyond the checked-out branch
_GIT_WRITERS = {
    **dict.fromkeys(("add", "cherry-pick", "clean", "commit", "merge", "mv", "reset", "restore"), ""),
    **dict.fromkeys(("revert", "rm"), ""),
    "apply": "--unsafe-paths",
    "rebase": "-x -i --exec --interactive --update-refs --root --edit-todo",
}

# program: the options that name a file in another way than as an operand
_FILE_MOVERS = {
    **dict.fromkeys(("chmod", "rm", "tee", "touch"), ""),
    **dict.fromkeys(("cp", "mv"), "-t -s -l --target-directory --symbolic-link --link --parents"),
    "mkdir": "",
    "rmdir": "-p --parents",
}


def only_reads(words: Sequence[str]) -> bool:
    program, arguments = words[0], words[1:]
    if program == "find":
        return not any(word.startswith(_FIND_ACTS) for word in arguments)
    if program == "sed":
        return (
            len(arguments) > 1
            and arguments[0] == "-n"
            and bool(_SED_PRINTS.fullmatch(arguments[1]))
            and not any(word.startswith("-") for word in arguments[2:])
        )
    if program == "uniq":
        return len(_operands(arguments)) < 2
    return program in _READERS and not _has_option(arguments, _READERS[program])


def git_call(words: Sequence[str]) -> tuple[list[str], str, Sequence[str]] | None:
    """The folders that `-C` names, the verb and its arguments. None for git with any other option."""
    if words[0] != "git":
        return None
    folders, rest = [], words[1:]
    while rest and rest[0].startswith("-"):
        if rest[0] == "-C" and len(rest) > 1:
            folders.append(rest[1])
            rest = rest[2:]
        elif rest[0] in ("--no-pager", "-P", "--no-optional-locks"):
            rest = rest[1:]
        else:
            return None
    return (folders, rest[0], rest[1:]) if rest else None


def git_only_reads(verb: str, arguments: Sequence[str]) -> bool:
    if _has_option(arguments, "--output --open-files-in-pager -O" if verb == "grep" else "--output"):
        return False
    if verb in ("branch", "tag", "remote"):
        has_pattern = verb != "remote" and "--list" in arguments
        return all(word in _GIT_LISTING_OPTIONS or (has_pattern and word[:1] != "-") for word in arguments)
    if verb in _GIT_LISTINGS:
        return arguments[0] in _GIT_LISTINGS[verb] if arguments else verb == "reflog"
    return verb in _GIT_READERS


def git_keeps_to_its_branch(verb: str, arguments: Sequence[str]) -> bool:
    """Whether it changes only the files, the index and the branch that is checked out."""
    if verb == "checkout":
        before = arguments[: arguments.index("--")] if "--" in arguments[:-1] else None
        return before is not None and all(
            word[:1] != "-" or word in ("--ours", "--theirs") for word in before
        )
    # A second operand is a branch to switch to.
    if verb == "rebase" and len(_operands(arguments)) > (2 if "--onto" in arguments else 1):
        return False
    return verb in _GIT_WRITERS and not _has_option(arguments, _GIT_WRITERS[verb])


def files_changed(words: Sequence[str]) -> list[str] | None:
    """What a program that makes, moves or removes files would change. None for any other program."""
    program, arguments = words[0], words[1:]
    if program not in _FILE_MOVERS or _has_option(arguments, _FILE_MOVERS[program]):
        return None
    operands = _operands(arguments)
    # An option's value could pass for the last operand.
    is_plain_copy = program == "cp" and list(arguments[-len(operands) :]) == operands
    return operands[-1:] if is_plain_copy else operands


def _operands(arguments: Sequence[str]) -> list[str]:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [word for word in arguments[:end] if word == "-" or word[:1] != "-"] + list(arguments[end + 1 :])


def _has_option(arguments: Sequence[str], options: str) -> bool:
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
