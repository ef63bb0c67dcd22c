"""What a plan's file says: its keys, and the form of each value. Nothing here looks beyond the text.

Reading goes on after a fault, so that one import names them all. A value that is at fault is left out.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from cyberlegion.contract.errors import quoted
from cyberlegion.contract.text import MIB
from cyberlegion.contract.times import parse_duration
from cyberlegion.legion import harnesses
from cyberlegion.legion.access import model, shell
from cyberlegion.legion.tasks.plan_nodes import Fault, compose, line_of

MAX_BYTES = MIB
MAX_TASKS = 10_000
_MAX_EXPANDED = 8 * MIB
_MAX_SUGGESTIONS = 50
_NAME = re.compile(r"\w[\w.-]{0,63}")
_NULLS = ("null", "Null", "NULL")


@dataclass
class Section:
    """The top of a plan, its defaults or one task: the values given, and their lines."""

    values: dict[str, Any] = field(default_factory=dict)
    line: int | None = None
    lines: dict[str, int] = field(default_factory=dict)

    def line_of(self, key: str) -> int | None:
        return self.lines.get(key, self.line)


@dataclass
class PlanFile:
    top: Section = field(default_factory=Section)
    defaults: Section = field(default_factory=Section)
    tasks: dict[str, Section] = field(default_factory=dict)
    # Tasks with no usable key, which may have other faults too.
    keyless: list[Section] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)


# The forms of values. Each raises ValueError with what the value must be.


def as_name(text: str) -> str:
    """It becomes part of a branch's name, and an argument."""
    if not _NAME.fullmatch(text) or ".." in text or text.endswith((".", ".lock")):
        raise ValueError(
            "up to 64 letters, digits, '_', '-' and '.' that start with a letter or digit and suit a branch"
        )
    return text


def name_from(text: str) -> str:
    """The nearest name to any text; empty if there is none."""
    name = re.sub(r"[^\w.-]+|\.{2,}|\.(?=lock\b)", "-", text)
    return name.strip("-.")[:56].strip("-.").removesuffix(".lock")


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("some text")
    return text.strip()


def _title(text: str) -> str:
    return " ".join(_filled(text).split())


def _brief(text: str) -> str:
    _filled(text)
    return text


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError("true or false")
    return text.lower() in ("true", "yes", "on")


def _attempts(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 7 and int(text)):
        raise ValueError("a whole number, 1 or more")
    return int(text)


def _duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError:
        raise ValueError("0, or a number with a unit, such as 30m") from None


def _prefix(text: str) -> str:
    if not shell.prefix_words(text):
        raise ValueError("the first words of one command, such as 'npm test'")
    return text.strip()


def _one_of(choices: Collection[str]) -> Callable[[str], str]:
    def choose(text: str) -> str:
        if text.strip().lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text.strip().lower()

    return choose


Forms = Mapping[str, Callable[[str], object]]

TOP: Forms = {
    "name": as_name,
    "onto": _filled,
    "check": str.strip,
    "setup": str.strip,
    "allow": _prefix,
    "protect": _filled,
    "squash": _switch,
}
_DEFAULTS: Forms = {
    "agent": _filled,
    "harness": _one_of(harnesses.NAMES),
    "command": _filled,
    "model": _filled,
    "access": _one_of(model.LEVELS),
    "onAsk": _one_of(model.ON_ASK),
    "args": str,
    "launch": _switch,
    "attempts": _attempts,
    "deadline": _duration,
}
TASK: Forms = {
    "key": as_name,
    "title": _title,
    "brief": _brief,
    "after": _filled,
    "check": str.strip,
    "changes": _switch,
    **_DEFAULTS,
}
_LISTS = ("allow", "protect", "args", "after")
# Where `null` is a word like any other.
_WORDS = ("name", "key", "title", "after")
# What other tools call our keys.
_SYNONYMS = {
    "id": "key",
    "name": "key",
    "needs": "after",
    "deps": "after",
    "depends": "after",
    "dependson": "after",
    "dependencies": "after",
    "run": "command",
    "prompt": "brief",
    "description": "brief",
    "timeout": "deadline",
    "retries": "attempts",
    "branch": "onto",
    "steps": "tasks",
    "jobs": "tasks",
}


def read(text: str) -> PlanFile:
    plan = PlanFile()
    if root := compose(text, plan.faults):
        try:
            _Reader(plan).read(root)
        except (_TooLarge, RecursionError):
            problem = f"its aliases refer to themselves, or expand to over {_MAX_EXPANDED // MIB} MiB"
            return PlanFile(
                faults=[Fault(None, problem, "put what the tasks share in a file that they read")]
            )
    return plan


def near(word: str, known: Collection[str], faults: list[Fault]) -> str | None:
    """A search of 10,000 keys for each of 10,000 faults would take an hour, so only the first get one."""
    if len(faults) > _MAX_SUGGESTIONS:
        return None
    spellings = {each.lower(): each for each in known}
    found = difflib.get_close_matches(word[:80].lower(), spellings, n=1)
    return spellings[found[0]] if found else None


class _TooLarge(Exception):
    pass


class _Reader:
    def __init__(self, plan: PlanFile) -> None:
        self._plan = plan
        self._left = _MAX_EXPANDED
        self._merged: dict[Node, dict[str, tuple[Node, Node]]] = {}

    def read(self, root: Node) -> None:
        plan = self._plan
        plan.top = self._section(root, "a plan", TOP, nested=("defaults", "tasks"))
        if not isinstance(root, MappingNode):
            return
        given = {key: value for key, (_, value) in self._pairs(root).items() if not _is_absent(value, key)}
        if "defaults" in given:
            plan.defaults = self._section(given["defaults"], "'defaults'", _DEFAULTS)
        tasks = given.get("tasks")
        if tasks and not isinstance(tasks, SequenceNode):
            self._fault(tasks, "'tasks' must be a list", "start each task with '- key:'")
        elif not (tasks and tasks.value):
            self._fault(tasks or root, "the plan has no tasks", "list them under 'tasks:'")
        elif len(tasks.value) > MAX_TASKS:
            self._fault(tasks.value[MAX_TASKS], f"the plan has over {MAX_TASKS:,} tasks", "split it")
        else:
            self._tasks(tasks.value)

    def _tasks(self, nodes: list[Node]) -> None:
        plan = self._plan
        # Some file systems, and so git's branches there, know no case.
        seen: dict[str, Section] = {}
        for node in nodes:
            task = self._section(node, "a task", TASK)
            key = task.values.get("key")
            if key and key.casefold() not in seen:
                seen[key.casefold()] = plan.tasks[key] = task
                continue
            plan.keyless.append(task)
            if key:
                problem = f"the task on line {seen[key.casefold()].line} has the key {quoted(key)} too"
                plan.faults.append(Fault(task.line_of("key"), problem, "give each task its own"))
            elif isinstance(node, MappingNode) and "key" not in task.lines:
                self._fault(node, "this task has no key", "add 'key:' with a short name")
        if "null" not in plan.tasks:
            for task in plan.tasks.values():
                if task.values.get("after") == ["null"]:
                    del task.values["after"]

    def _section(self, node: Node, what: str, forms: Forms, nested: Collection[str] = ()) -> Section:
        section = Section(line=line_of(node))
        if not isinstance(node, MappingNode):
            example = "tasks" if nested else next(iter(forms))
            self._fault(node, f"{what} must be keys with values", f"write it as '{example}: ...'")
            return section
        for key, (key_node, value) in self._pairs(node).items():
            self._spend(len(key))
            if key in forms and not _is_absent(value, key):
                section.lines[key] = line_of(key_node)
                if (read := self._value(key, value, forms[key])) is not None:
                    section.values[key] = read
            elif key not in forms and key not in nested and not (nested and key.startswith("x-")):
                fix = self._fix_for_unknown(key, [*forms, *nested])
                if node.flow_style and value.value == "":
                    fix = "put a value that holds a comma in quotes"
                self._fault(key_node, f"{what} has no key {quoted(key)}", fix)
        return section

    def _fix_for_unknown(self, key: str, known: list[str]) -> str:
        synonym = _SYNONYMS.get(re.sub("[-_ ]", "", key.lower()))
        if synonym in known:
            return f"did you mean '{synonym}'?"
        if key in TOP and "tasks" not in known:
            return "it belongs at the top of the plan"
        if key in TASK:
            return "it belongs in a task, or under 'defaults'" if key in _DEFAULTS else "it belongs in a task"
        if meant := near(key, known, self._plan.faults):
            return f"did you mean '{meant}'?"
        return f"the keys are {', '.join(known)}"

    def _value(self, key: str, node: Node, form: Callable[[str], object]) -> object:
        if key not in _LISTS:
            return self._scalar(quoted(key), node, form)
        items = node.value if isinstance(node, SequenceNode) else [node]
        values = [self._scalar(f"each of {quoted(key)}", item, form) for item in items]
        return [value for value in values if value is not None]

    def _scalar(self, what: str, node: Node, form: Callable[[str], object]) -> object:
        self._spend(len(node.value) + 8)
        if not isinstance(node, ScalarNode):
            kind = "a list" if isinstance(node, SequenceNode) else "keys with values"
            self._fault(node, f"{what} must be one value, not {kind}", "if it is text, put it in quotes")
        elif re.search("[\0\ud800-\udfff]", node.value):
            self._fault(node, f"{what} holds NUL or half a character", "remove that escape")
        else:
            try:
                return form(node.value)
            except ValueError as error:
                self._fault(node, f"{what} can't be {quoted(node.value)}", f"it must be {error}")
        return None

    def _pairs(self, node: MappingNode) -> dict[str, tuple[Node, Node]]:
        """Its keys, then those that it merges in with `<<`, of which the first wins."""
        if node in self._merged:
            return self._merged[node]
        pairs: dict[str, tuple[Node, Node]] = {}
        sources: list[Node] = []
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                self._fault(key, "a key must be a word", "put a value that starts with a bracket in quotes")
            elif key.value == "<<":
                sources += value.value if isinstance(value, SequenceNode) else [value]
            elif key.value in pairs:
                problem = f"{quoted(key.value)} was given on line {line_of(pairs[key.value][0])} already"
                self._fault(key, problem, "keep one, or start a new task with '- '")
            else:
                pairs[key.value] = (key, value)
        for source in sources:
            if isinstance(source, MappingNode):
                pairs = self._pairs(source) | pairs
            else:
                self._fault(source, "'<<' merges only keys with values", "give it an alias of those")
            self._spend(8 * len(pairs) + 8)
        self._merged[node] = pairs
        return pairs

    def _spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise _TooLarge

    def _fault(self, node: Node, problem: str, fix: str) -> None:
        self._spend(16)
        self._plan.faults.append(Fault(line_of(node), problem, fix))


def _is_absent(node: Node, key: str) -> bool:
    if not isinstance(node, ScalarNode) or node.style:
        return False
    return node.value in ("", "~") or (node.value in _NULLS and key not in _WORDS)
