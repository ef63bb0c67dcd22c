"""A report's shorter forms: for an agent to read, for a person, and for mail."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import datetime

from cyberlegion.contract.errors import command_line
from cyberlegion.contract.render import render
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.tasks.record import Outcome, State

_STATES = [State.DONE, *(state for state in State if state is not State.DONE)]
_COMMIT, _PROSE, _NEED = 8, 48, 240
_IN_MAIL = 5
_NAMED = 5
_SHORTEST_BAR, _LONGEST_BAR = 10, 40
# How an attempt is drawn, by its outcome.
_LANDED, _FAILED, _GOING, _STOPPED, _IDLE = "█", "░", "▶", "-", "·"
_MARKS = {Outcome.DONE: _LANDED, None: _GOING, Outcome.STOPPED: _STOPPED, Outcome.CANCELLED: _STOPPED}
_LEGEND = {_LANDED: "done", _FAILED: "failed", _GOING: "under way", _STOPPED: "stopped"}


def headline(report: Payload) -> str:
    """Such as "6 of 8 done, 1 parked, 1 waiting"."""
    totals = report["totals"]
    others = [f"{totals[state]} {state}" for state in _STATES[1:] if totals[state]]
    has_lost = any(need["kind"] == "lost" for need in report["needsYou"])
    done = f"{totals['done']} of {report['count']} done" + (" but landed work was lost" if has_lost else "")
    return ", ".join([done, *others])


def brief(report: Payload, *, full: bool = False) -> Payload:
    """Without the columns that no task fills. Unless it is `full`, long texts are cut."""
    told = _told(report)
    rows = []
    for task in report["tasks"]:
        row = {name: task[name] for name in ("key", "state", "attempts")}
        row |= {"commit": _commit(task), "lost": task["lost"]}
        row |= {name: task[name] for name in ("denials", "seconds", "tokens", "branch")}
        why = None if task["key"] in told else task["why"]
        rows.append(row | {"why": _cut(why, _PROSE, full), "summary": _cut(task["summary"], _PROSE, full)})
    return _frame(report, full, {"count": report["count"], "tasks": _filled(rows)})


def for_people(report: Payload, *, full: bool = False, width: int = 80) -> Payload:
    """A table whose timeline takes what is left of `width`, then a line of notes for each task."""
    rows = _filled([_cells(task) for task in report["tasks"]])
    taken = sum(max(len(name), *(len(str(row[name])) for row in rows)) + 2 for name in rows[0]) if rows else 0
    bars, scale = _timeline(report["tasks"], min(max(width - 2 - taken, _SHORTEST_BAR), _LONGEST_BAR))
    middle: Payload = {"tasks": rows}
    if scale:
        middle["tasks"] = [row | {"timeline": bar} for row, bar in zip(rows, bars, strict=True)]
        middle["timeline"] = scale
    if len(rows) < report["count"]:
        middle["shown"] = f"{len(rows)} of {report['count']} tasks"
    told, notes = _told(report), []
    for task in report["tasks"]:
        said = [task["branch"] and f"its work is on {task['branch']}"]
        said += [None if task["key"] in told else task["why"], task["summary"] and f'"{task["summary"]}"']
        if any(said):
            note = f"{task['key']}: {'; '.join(filter(None, said))}"
            notes.append(note if full or len(note) <= width - 2 else f"{note[: width - 3]}…")
    if notes:
        middle["notes"] = notes
    return _frame(report, full, middle)


def _cells(task: Payload) -> Payload:
    return {
        "key": task["key"],
        "state": "LOST" if task["lost"] else task["state"],
        "attempts": task["attempts"],
        "commit": _commit(task),
        "denied": task["denials"] or None,
        "time": _time(task["seconds"]) if task["timeline"] else None,
        "tokens": task["tokens"] and _number(task["tokens"]),
    }


def _told(report: Payload) -> set[str]:
    """The tasks whose `why` is among the needs already."""
    return {need["task"] for need in report["needsYou"] if need["kind"] in ("parked", "held")}


def as_mail(report: Payload) -> tuple[str, str]:
    """A subject and a body, which names no task but those that need a person."""
    short = _frame(report | {"needsYou": report["needsYou"][:_IN_MAIL]}, False, {})
    short["help"] = [command_line("cyberlegion task report --plan", report["plan"])]
    return f"plan {report['plan']}: {headline(report)}", render(short, "toon")


def _frame(report: Payload, full: bool, middle: Payload) -> Payload:
    outcome = headline(report) + ("; the run goes on" if report["hasRunner"] else "")
    shown = {"plan": report["plan"], "onto": report["onto"], "outcome": outcome}
    shown["needsYou"] = [
        {"task": need["task"], "what": _cut(need["what"], _NEED, full), "command": need["command"]}
        for need in report["needsYou"]
    ]
    if (more := report["needsYouCount"] - len(report["needsYou"])) > 0:
        shown["moreNeeds"] = more
    if count := report["directCount"]:
        commits = [f"{_commit(it)} {_cut(it['subject'], _PROSE, full)!r}" for it in report["directCommits"]]
        warning = f"{_counted(count, 'commit')} reached {report['onto']} by no landing, unchecked:"
        shown["directCommits"] = [warning, *_some(commits, count, full)]
    shown |= middle
    shown["totals"] = _totals(report["totals"])
    if count := report["savedCount"]:
        advice = "work that did not land stays at these refs; `git update-ref -d REF` deletes one"
        shown["saved"] = [advice, *_some(report["saved"], count, full)]
    if report["review"]:
        shown["review"] = report["review"]
    return shown


def _some(lines: list[str], count: int, full: bool) -> list[str]:
    lines = lines if full else lines[:_NAMED]
    return [*lines, f"and {count - len(lines)} more"] if count > len(lines) else lines


def _totals(totals: Payload) -> str:
    parts = [f"{_counted(totals['attempts'], 'attempt')} in {_time(totals['seconds'])}"]
    if totals["denials"]:
        parts.append(_counted(totals["denials"], "denial"))
    if totals["tokens"] is not None:
        parts.append(f"{_number(totals['tokens'])} tokens")
    return ", ".join(parts)


def _timeline(tasks: Sequence[Payload], length: int) -> tuple[list[str], str | None]:
    """A bar for each task, and the words that explain them. The shortest attempt still gets a mark."""
    at = time.time()
    periods = [
        [(_epoch(it["startedAt"], at), _epoch(it["endedAt"], at), it["outcome"]) for it in task["timeline"]]
        for task in tasks
    ]
    instants = [moment for own in periods for start, end, _ in own for moment in (start, end)]
    if not instants:
        return [], None
    first, last = min(instants), max(instants)
    step = max(last - first, 0.001) / length
    bars = []
    for own in periods:
        cells, free = [_IDLE] * length, 0
        for start, end, outcome in own:
            begin = min(max(round((start - first) / step), free), length - 1)
            free = min(max(round((end - first) / step), begin + 1), length)
            cells[begin:free] = _MARKS.get(outcome, _FAILED) * (free - begin)
        bars.append("".join(cells))
    legend = ", ".join(f"{mark} {word}" for mark, word in _LEGEND.items() if mark in "".join(bars))
    form = "%a %H:%M" if at - first < 6 * 86400 else "%Y-%m-%d %H:%M"
    if last - first < 600:
        form += ":%S"
    start_text, end_text = (time.strftime(form, time.localtime(each)) for each in (first, last))
    return bars, f"{start_text} to {end_text}; {legend}"


def _epoch(text: str | None, default: float) -> float:
    return datetime.fromisoformat(text).timestamp() if text else default


def _filled(rows: list[Payload]) -> list[Payload]:
    used = {name for row in rows for name, value in row.items() if value}
    used.add("attempts")
    return [{name: value for name, value in row.items() if name in used} for row in rows]


def _commit(task: Payload) -> str | None:
    return task["commit"][:_COMMIT] if task["commit"] else None


def _cut(text: str | None, width: int, full: bool) -> str | None:
    if text is None or full or len(text) <= width + 20:
        return text
    return f"{text[:width]}… ({len(text)} chars)"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _time(seconds: int) -> str:
    minutes = seconds // 60
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{seconds % 60:02}s" if minutes else f"{seconds}s"


def _number(count: int) -> str:
    if count >= 999_500:
        return f"{count / 1e6:.1f}M"
    return f"{count / 1000:.0f}k" if count >= 10_000 else str(count)
