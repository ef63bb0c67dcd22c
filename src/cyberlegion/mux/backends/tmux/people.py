"""The people who are attached to a server: moving one to a pane, and telling them something."""

from __future__ import annotations

from cyberlegion.mux.backends.tmux import hooks, opening
from cyberlegion.mux.backends.tmux.client import DONE, Client, records, row_format
from cyberlegion.mux.backends.tmux.syntax import Command, literal, printable
from cyberlegion.mux.panes import PaneRef

_NOTICE_MILLISECONDS = "5000"
# In tmux 3.2, `display-message -c` takes no argument.
_NAMES_NO_CLIENT = f"?{hooks.IS_3_2},1,0"
# Whether moving its client away would end a session's panes. Those of a group live on in the others.
_ENDS_WHEN_LEFT = (
    "?#{m/r:^(1|on|keep-group)$,#{destroy-unattached}},#{?session_grouped,#{==:#{session_group_size},1},1},0"
)


def bring(client: Client, ref: PaneRef, caller: str | None) -> bool:
    """Select the pane, and move the person who last used a session that holds the pane `caller`.

    If nobody is in such a session, that is whoever last used any. Nobody is moved out of a view.
    """
    panes = "W:#{P:#{pane_id} }"
    fields = (panes, opening.HOME_OPTION, "client_activity", "client_name", "session_id", _ENDS_WHEN_LEFT)
    target, printed = _select(client, ref, ["list-clients", "-F", row_format(*fields)])
    everyone = records(printed, len(fields))
    with_caller = [person for person in everyone if caller in person[0].split()]
    people = [
        (int(used), name, session, ends)
        for _, in_view, used, name, session, ends in with_caller or everyone
        if not in_view
    ]
    # Whoever attaches next finds the pane selected.
    if not people:
        return False
    _, name, session, ends = max(people)
    commands: list[Command] = [["switch-client", "-c", name, "-t", target], DONE]
    if ends == "1" and not target.startswith(f"{session}:"):
        commands.insert(0, ["set-option", "-t", session, "destroy-unattached", "off"])
    client.on(ref, commands)
    return True


def _select(client: Client, ref: PaneRef, then: Command) -> tuple[str, str]:
    """Make the pane current in its own session. Gives it as a target there, and what `then` prints."""
    place = ["display-message", "-p", "-t", ref.id, f"#{{session_id}} #{{{opening.HOME}}} #{{window_id}}"]
    select = [["select-window", "-t", ref.id], ["select-pane", "-t", ref.id]]
    first, _, printed = client.on(ref, [*select, place, then, DONE]).partition("\n")
    session, home, window = first.split()
    if session != home:
        client.on(ref, [["select-window", "-t", f"{home}:{window}"], DONE])
    return f"{home}:{window}.{ref.id}", printed


def notify(client: Client, ref: PaneRef, text: str) -> bool:
    # A client in control mode is a program, and has no status line.
    fields = row_format("client_control_mode", "client_name", "pane_id", _NAMES_NO_CLIENT)
    listed = records(client.ask(ref, ["list-clients", "-F", fields]), 4)
    people = [person for control_mode, *person in listed if control_mode != "1"]
    # A message goes through strftime as well.
    show = ["-d", _NOTICE_MILLISECONDS, "--", literal(printable(text)).replace("%", "%%")]
    for name, pane, unnamed in people:
        # Given no client, tmux picks the one that last looked at the pane that the call comes from.
        whom = [] if unnamed == "1" else ["-c", name]
        client.on(ref, [["display-message", *whom, *show], DONE], inside=pane)
    return bool(people)
