"""The attached pane: where a person reads the mail of the standing units.

If an agent runs there, its hooks show that mail. Otherwise the multiplexer shows a notification.
Nothing is ever typed into it on that account.
"""

from __future__ import annotations

import json
import os

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.legion.hub import bells, quiet_marks, values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux.panes import PaneRef

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.actor import Actor

_SETTING = "attached"
_HOME = "attached.home"
_NOTIFIED_UP_TO = "attached.seq"


class Attached:
    """`shell` is the stamp of the pane's root process."""

    def __init__(self, ref: list[str], key: str, shell: str | None) -> None:
        self.ref = PaneRef(*ref)
        self.key = key
        self.shell = shell

    @property
    def is_gone(self) -> bool:
        return liveness.is_gone(self.shell)


def attached(hub: Hub) -> Attached | None:
    stored = values.get(hub, _SETTING)
    return Attached(*json.loads(stored)) if stored else None


def attach(actor: Actor) -> Attached:
    from cyberlegion.mux.backends import backend_here, supported

    caller = actor.caller
    if not supported(caller.here.mux):
        raise _no_pane(actor)
    pane = next((pane for pane in backend_here(caller.here).panes() if pane.key == caller.pane_key), None)
    if pane is None:
        message = "can't tell which pane you are in; run this from a shell in that pane"
        raise CodedError("pane-not-found", message, ["cyberlegion mux doctor"])
    stored = (pane.ref.as_list(), pane.key, liveness.stamp_of(pane.pid))
    with actor.hub.transaction():
        values.put(actor.hub, _SETTING, json.dumps(stored))
        values.put(actor.hub, _HOME, os.path.realpath(actor.hub.root))
        values.put(actor.hub, _NOTIFIED_UP_TO, mail_queries.last_seq(actor.hub))
        # The standing units' unread mail is news to the agent here.
        if here := agent(actor.hub):
            quiet_marks.lift_for(actor.hub, here.id)
    if here:
        bells.ring(actor.hub, here.id, bells.WATCHER)
    return Attached(*stored)


def _no_pane(actor: Actor) -> CodedError:
    code = "no-mux" if actor.caller.here.mux == "none" else "backend-unsupported"
    message = (
        "only a pane of tmux or herdr can be attached; from here, read a standing unit's inbox, "
        "or be told of its mail with `git config cyberlegion.notify COMMAND`"
    )
    standing = queries.standing(actor.hub)[:3]
    inboxes = [command_line("cyberlegion mail inbox --owner", unit.handle) for unit in standing]
    return CodedError(code, message, inboxes or ["cyberlegion unit register --standing --handle owner"])


def detach(hub: Hub) -> None:
    if attached(hub):
        values.put(hub, _SETTING, None)


def agent(hub: Hub) -> Unit | None:
    """The agent in the attached pane, if its hooks are there to show the mail."""
    pane = attached(hub)
    if pane is None or pane.is_gone:
        return None
    units = queries.in_pane(hub, pane.key)
    return next((unit for unit in units if unit.hooked and not liveness.has_ended(unit)), None)


def mailboxes(hub: Hub, unit: Unit) -> list[str]:
    """The units whose mail is shown to this one: itself, and in the attached pane the standing ones."""
    found = agent(hub) if unit.pane_key else None
    standing = queries.standing(hub) if found and found.id == unit.id else []
    return [unit.id, *(owner.id for owner in standing)]


def has_news(hub: Hub) -> bool:
    """Whether a standing unit has mail that no notification has been tried for."""
    return bool(attached(hub) and _unnotified(hub))


def notify(hub: Hub) -> tuple[str, str | None]:
    """Tell the person that there is mail, and give the `wake` and `why` of that."""
    from cyberlegion.legion.units import copies
    from cyberlegion.mux.backends import backend_of

    pane = attached(hub)
    if pane is None:
        return "unreachable", "no pane is attached"
    if (home := values.get(hub, _HOME)) and copies.is_another_hub(hub, home):
        return "unreachable", f"this hub is a copy, and the pane was attached to the one at {home}"
    newest = _unnotified(hub)
    try:
        text = "cyberlegion: there is new mail for you; see `cyberlegion who`"
        shown = not pane.is_gone and backend_of(pane.ref).notify(pane.ref, text)
        why = (
            "the attached pane is gone" if pane.is_gone else "nobody is looking at the attached pane's server"
        )
    except CodedError as error:
        if error.code == "sandbox-denied":
            raise
        shown = False
        why = "the attached pane is gone" if error.code in ("pane-not-found", "no-mux") else error.message
    if newest:
        with hub.transaction(durable=False):
            values.put(hub, _NOTIFIED_UP_TO, newest)
    return ("rung", None) if shown else ("unreachable", why)


def _unnotified(hub: Hub) -> int | None:
    return mail_queries.last_unread_of_standing_units(hub, values.get(hub, _NOTIFIED_UP_TO) or 0)
