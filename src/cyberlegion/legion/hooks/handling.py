"""What a harness's hook does: note the session's state, and take the mail that it should be shown.

Taking the mail and going idle happen in one transaction. So a message that lands as a turn ends is
either shown by the stop hook, or finds the unit idle and is rung for.
"""

from __future__ import annotations

import json
import os

from cyberlegion.contract.times import now
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.base import Event, Harness
from cyberlegion.legion.hooks import surfacing
from cyberlegion.legion.hub import bells, quiet_marks
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import changes, liveness, queries
from cyberlegion.legion.units.caller import ID_VARIABLE, Caller
from cyberlegion.legion.units.identity import identify
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import attachment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

_SHOWING = ("start", "prompt", "tool", "stop")
_STATUS = {
    "prompt": Status.WORKING,
    "tool": Status.WORKING,
    "permission": Status.BLOCKED,
    "stop": Status.IDLE,
    "interrupt": Status.IDLE,
}
# Hooks from `init` and from the launch both fire, within this of each other.
_SAME_START_MS = 3000
# A start whose hook could show nothing leaves the primer to the next hook that can.
_PRIMER_DUE = "owed"


def session_unit(hub: Hub, caller: Caller, event: Event, cwd: str) -> Unit | None:
    """The unit that this session is, registered if the session is new. None if it is no business of ours."""
    assert caller.agent
    if event.headless:
        caller.pane_key = None
    unit = identify(hub, caller, new_context=event.replaces_context)
    if unit and (unit.is_script or unit.is_standing or _is_guest(caller, unit)):
        return None
    if unit is None and (event.moment not in ("start", "prompt") or _is_nested(hub, caller)):
        return None
    is_current = (
        unit
        and liveness.status(unit) is not Status.EXITED
        and (unit.session, unit.harness) == (event.session or unit.session, caller.agent.harness)
        and (unit.harness_process or not caller.agent.stamp)
    )
    if is_current or event.moment == "end":
        return unit
    if unit and event.moment != "start" and not caller.agent.stamp and liveness.is_gone(unit.harness_process):
        # This hook has outlived its harness. The unit would come back with no process, and never end.
        return None
    from cyberlegion.legion.lifecycle import registering

    return registering.register(
        hub,
        caller,
        event.cwd or cwd,
        new_context=event.replaces_context,
        may_run_git=event.moment in ("start", "prompt"),
    )


def close_requests(hub: Hub, harness: Harness, name: str | None, payload: Mapping[str, Any]) -> None:
    """Before anything else, and for a subagent's hooks too: those that this one shows to be over."""
    unit_id = os.environ.get(ID_VARIABLE)
    if harness.dialog_outruns_gate and unit_id and bells.listeners(hub, unit_id, bells.GATE):
        from cyberlegion.legion.hooks import relay

        moment = harness.events.get(name or payload.get("hook_event_name", ""), "")
        relay.close_answered_in_pane(hub, unit_id, moment, payload)


def handle(hub: Hub, unit: Unit, event: Event, show: Callable[[str], None]) -> None:
    """Mail is marked before it is shown, so that a hub that can't be written never prolongs a turn
    for ever."""
    with hub.transaction(durable=False):
        if not queries.refresh(hub, unit) or unit.status.has_ended:
            return
        before = unit.status
        # The hook command passes its process on to us, so our parent is the harness.
        if not unit.hooked or unit.hook_key != os.getppid():
            changes.set_hook_key(hub, unit, os.getppid())
        if event.transcript and event.transcript != unit.transcript:
            changes.set_transcript(hub, unit, event.transcript)
        _note_background(hub, unit, event)
        starts = _starts_afresh(hub, unit, event)
        is_last_stop = _count_continuations(hub, unit, event)
        shows = event.moment in _SHOWING and event.carries_text and not (is_last_stop or event.failure)
        text, fresh = _take_mail(hub, unit, event, starts) if shows else ("", [])
        _note_state(hub, unit, event, continues=bool(text))
        if event.failure or unit.trouble or unit.odd_failure:
            _note_trouble(hub, unit, event)
        _mark_quiet(hub)
    try:
        if text:
            show(text)
    except BaseException:
        with hub.transaction(durable=False):
            messages.unmark_surfaced(hub, fresh)
            quiet_marks.lift(hub, unit.hook_key)
        raise
    finally:
        if event.moment != "tool" or unit.status != before:
            _rouse_watcher(hub, unit, event)


def _rouse_watcher(hub: Hub, unit: Unit, event: Event) -> None:
    from cyberlegion.legion.wake import watcher_start

    if event.moment != "end":
        watcher_start.ensure(hub, unit)
    bells.ring(hub, unit.id, bells.WATCHER)


def _is_nested(hub: Hub, caller: Caller) -> bool:
    """An agent that another one started for a moment would only clutter the roster."""
    assert caller.agent
    claimed = None if caller.claim_is_inherited else queries.get(hub, caller.claimed_id)
    return caller.agent.is_nested_below(None) or bool(claimed and not liveness.has_ended(claimed))


def _is_guest(caller: Caller, unit: Unit) -> bool:
    """A nested agent that was told to continue its parent's conversation has the parent's session id."""
    agent, host = caller.agent, unit.harness_process
    if not agent or liveness.is_same(agent.stamp, host):
        return False
    return caller.descends_from(host) and agent.is_nested_below(host)


def _starts_afresh(hub: Hub, unit: Unit, event: Event) -> bool:
    if event.starts and not event.carries_text:
        changes.set_primed(hub, unit, _PRIMER_DUE, unit.primed_at)
        return False
    due = unit.primed == _PRIMER_DUE and event.moment in _SHOWING and event.carries_text
    if not (event.starts or due):
        return False
    start = f"{event.session} {event.source}"
    if start == unit.primed and now() - unit.primed_at < _SAME_START_MS:
        return False
    changes.set_primed(hub, unit, start, now())
    return True


def _count_continuations(hub: Hub, unit: Unit, event: Event) -> bool:
    """True at a stop that the harness may not let us prolong. The watcher then starts a new turn."""
    times = unit.continued
    if event.moment == "stop":
        times = times + 1 if event.continued else 0
    elif event.moment == "prompt" and unit.status is not Status.WORKING:
        times = 0
    if times != unit.continued:
        changes.set_continued(hub, unit, times)
    if event.moment != "stop" or not times or not unit.harness:
        return False
    most = harnesses.load(unit.harness).most_continuations
    return most is not None and times >= most


def _take_mail(hub: Hub, unit: Unit, event: Event, starts: bool) -> tuple[str, list[Message]]:
    """The text to show, and the messages that are in it for the first time."""
    in_turn = event.moment != "start"
    # A nudge from before the session's start has had its repeat, and only wants the turn.
    again = starts or (in_turn and (unit.nudged_at or 0) > unit.primed_at)
    boxes = attachment.mailboxes(hub, unit)
    found = surfacing.unseen(hub, boxes, held=again or event.moment == "prompt", again=again)
    # The launch's own prompt tells of the brief.
    brief = [message for message in found if message.id == unit.first_prompt and not message.surfaced_at]
    found = [message for message in found if message not in brief and not _is_taken(hub, message)]
    reader = surfacing.Reader(hub, unit, os.environ)
    text, shown = surfacing.digest(reader, found, sum(mail_queries.unread_count(hub, box) for box in boxes))
    fresh = [message for message in shown if not message.surfaced_at]
    messages.mark_surfaced(hub, [*fresh, *brief] if in_turn else fresh)
    if in_turn and unit.nudged_at is not None:
        changes.set_nudge(hub, unit, None)
    elif not in_turn and any(not message.quiet for message in fresh):
        # Context given at a start wakes nobody. If a turn follows anyway, its next hook undoes this.
        changes.set_nudge(hub, unit, unit.primed_at)
    primer = surfacing.primer(reader, queries.open_work(hub, unit.id)) if starts else ""
    return "\n".join(filter(None, [primer, text])), fresh


def _is_taken(hub: Hub, message: Message) -> bool:
    if not bells.listeners(hub, message.recipient, bells.WAITER):
        return False
    from cyberlegion.legion.mail.waiting import is_awaited

    return is_awaited(hub, message)


def _note_state(hub: Hub, unit: Unit, event: Event, *, continues: bool) -> None:
    status = _STATUS.get(event.moment)
    if event.moment == "start" and event.source != "compact":
        # A resumed agent can show a composer before its history is back, so its watcher says when it is idle.
        not_ready = unit.status is Status.STARTING and (unit.first_prompt or unit.conversed)
        status = None if not_ready or unit.status is Status.WORKING else Status.IDLE
        changes.set_conversed(hub, unit, event.source == "resume")
    elif event.moment == "prompt":
        changes.set_conversed(hub, unit, True)
        changes.set_interrupted(hub, unit, False)
    elif event.moment == "permission" and (unit.access or {}).get("relays"):
        # The gate has this dialog too. It settles it at once, or marks the unit itself.
        status = None
    elif event.moment == "interrupt":
        changes.set_interrupted(hub, unit, True)
    elif event.moment == "stop" and continues:
        status = Status.WORKING
    elif event.moment == "end" and unit.shared_process and event.source != "clear":
        # The daemon lives on, so its word is the only evidence there will be.
        states.exit_(hub, unit, unit.process)
    if status and status is not unit.status:
        states.report(hub, unit, status)


def _note_trouble(hub: Hub, unit: Unit, event: Event) -> None:
    from cyberlegion.legion.lifecycle import trouble

    if event.failure:
        trouble.begin(hub, unit, event.failure)
    elif event.moment == "prompt" and not event.starts:
        trouble.note_try(hub, unit)
    elif event.moment != "end":
        # The model has answered, a person has stepped in, or the context is another.
        trouble.end(hub, unit)


def _note_background(hub: Hub, unit: Unit, event: Event) -> None:
    """What a stop lists holds until the next turn or session, or until the watcher finds it over."""
    if event.background:
        try:
            offset = os.path.getsize(unit.transcript or "")
        except OSError:
            offset = 0
        changes.set_background(hub, unit, json.dumps({"ids": event.background, "offset": offset}))
    elif unit.background and event.moment in ("start", "prompt", "stop") and event.source != "compact":
        changes.set_background(hub, unit, None)


def _mark_quiet(hub: Hub) -> None:
    key = os.getppid()
    # A daemon's sessions share one mark. One of them that is idle will have a prompt before a tool call.
    sharing = queries.in_a_turn(hub, key)
    if sharing and not any(_has_news(hub, each) for each in sharing):
        quiet_marks.make(hub, key)
    else:
        quiet_marks.lift(hub, key)


def _has_news(hub: Hub, unit: Unit) -> bool:
    if unit.status is Status.BLOCKED or unit.nudged_at or unit.trouble:
        return True
    return bool(surfacing.unseen(hub, attachment.mailboxes(hub, unit), held=False, again=False))
