"""The commands that open a pane."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from cyberlegion.mux.backends.opening_checks import check_room
from cyberlegion.mux.backends.tmux import geometry
from cyberlegion.mux.backends.tmux.client import DONE
from cyberlegion.mux.backends.tmux.hooks import IS_3_2
from cyberlegion.mux.backends.tmux.syntax import Command, line, literal, printable, when

# A program can overwrite a pane's title, but not an option.
LABEL_OPTION = "@cyber_mux_label"
# Set on a pane that was split off at no particular size, and so gives up room to the next one.
SHARES_OPTION = "@cyber_mux_shares"
# Set on a view's session, to the id of the session that its window belongs to. tmux takes a pane to be in
# whichever of the two was used last, and a window that opened in the view would be lost from sight.
HOME_OPTION = "@cyber_mux_home"
_HOME_IS_THERE = "#{m:*#{" + HOME_OPTION + "} *,#{S:#{session_id} }}"
_IN_VIEW = "#{?" + HOME_OPTION + "," + _HOME_IS_THERE + ",0}"
HOME = f"?{_IN_VIEW},#{{{HOME_OPTION}}},#{{session_id}}"
WINDOW_FIELDS = ("pane_id", SHARES_OPTION, "pane_index", "window_id", "window_layout")

# tmux sets these after it has applied `-e`.
_OVERRIDDEN = ("PATH", "SHELL")
_WOULD_EXIT = "#{?#{S:#{?session_attached,1,}},0,#{exit-unattached}}"
_SIZE = ("-x", "200", "-y", "50")
# Of these, tmux rewrites some in a session's name, and the rest would make it hard to type as a target.
_UNFIT_IN_NAME = str.maketrans(dict.fromkeys(".:\\$#", "_"))


def launch(cwd: str, env: Mapping[str, str], argv: Sequence[str]) -> list[str]:
    """The last words of any opening command: where the pane starts, and what it runs."""
    words = ["-c", literal(cwd)]
    for name, value in env.items():
        words += ["-e", f"{name}={value}"]
    late = [f"{name}={env[name]}" for name in _OVERRIDDEN if name in env]
    if argv:
        # tmux hands a lone word to a shell, so `env` always comes first. It takes `a=b` for a variable.
        shield = ["/bin/sh", "-c", 'exec "$0" "$@"'] if "=" in argv[0] else []
        return [*words, "--", "/usr/bin/env", "--", *late, *shield, *argv]
    if late:
        # Not a login shell, whose profile would set PATH again.
        return [*words, "--", "/bin/sh", "-c", 'exec /usr/bin/env "$@" "$SHELL"', "sh", *late]
    return words


def split(
    at: str, beside: str, cells: int | None, words: Sequence[str], then: Sequence[Command] = ()
) -> list[Command]:
    """`cells` is the size of the new pane."""
    direction = "-h" if at == "pane:right" else "-v"
    command = ["split-window", "-d", direction, "-t", beside, *(["-l", str(cells)] if cells else [])]
    # -Z keeps a zoom, but it also zooms a window that had none, which would hide the new pane.
    zoomed, plain = [*command, "-Z", *words], [*command, *words]
    return [when(beside, "#{window_zoomed_flag}", [zoomed, DONE, *then], [plain, DONE, *then])]


def shared_split(
    at: str, beside: str, window: Sequence[Sequence[str]], words: Sequence[str]
) -> list[Command]:
    """A split that evens out `beside`, the new pane and those split off before, and resizes no other.

    `window` has the `WINDOW_FIELDS` of each pane. If the layout has changed since, no pane opens.
    """
    direction = at.removeprefix("pane:")
    _, _, index, tab, layout = next(fields for fields in window if fields[0] == beside)
    sizes = geometry.sharing(layout, beside, direction, {pane for pane, shares, *_ in window if shares})
    if not sizes:
        return split(at, beside, None, words)
    # The new divider takes a cell, and `beside` gets what is left over.
    cells, spare = divmod(sum(sizes.values()) - 1, len(sizes) + 1)
    check_room(beside, direction, cells)

    # Each resize moves the pane's far edge, so the last pane of the run is left with its share.
    wanted = {**dict.fromkeys(sizes, cells), beside: 2 * cells + 1 + spare}
    flag = "-x" if direction == "right" else "-y"
    resizes: list[Command] = [
        ["resize-pane", "-t", pane, flag, str(wanted[pane])] for pane in list(sizes)[:-1]
    ]
    if resizes:
        # Resizing ends a zoom.
        resizes = [
            when(beside, "#{window_zoomed_flag}", [*resizes, ["resize-pane", "-Z", "-t", tab]], resizes)
        ]
    mark = ["set-option", "-p", "-t", f"{tab}.{int(index) + 1}", SHARES_OPTION, "1"]
    # A layout starts with its checksum.
    unchanged = "#{==:#{=4:window_layout}," + layout[:4] + "}"
    return [when(beside, unchanged, [*resizes, *split(at, beside, cells, words, [mark])], [DONE])]


def tab(beside: str, label: str | None, words: Sequence[str]) -> list[Command]:
    """To be run from inside `beside`, as `new-window` takes no pane for its target.

    If that pane were gone, tmux would pick the session that the person last used. If it would pick a view,
    these only print the session for `tab_in`.
    """
    home = ["display-message", "-p", "-t", beside, f"#{{{HOME_OPTION}}}"]
    window = ["new-window", "-d", *_window_name(label), *words]
    return [["has-session", "-t", beside], when(beside, _IN_VIEW, [home, DONE], [window, DONE])]


def tab_in(session: str, label: str | None, words: Sequence[str]) -> list[Command]:
    return [["new-window", "-d", "-t", f"{session}:", *_window_name(label), *words], DONE]


def unshrinking(pane: str) -> Command:
    """tmux gives a new window the size of the latest client, even if that is a small view of another."""
    beside_a_view = "#{&&:#{S:#{?" + HOME_OPTION + ",1,}},#{==:#{session_attached}#{window_panes},01}}"
    return when(pane, beside_a_view, _resizing(pane))


def workspace(label: str | None, env: Mapping[str, str], words: Sequence[str]) -> list[Command]:
    """A session under a unique name, which it gives up for the label unless another session has that."""
    name = printable(label or "").translate(_UNFIT_IN_NAME).strip()[:100]
    unique = f"{name or 'cyber-mux'}-{os.urandom(3).hex()}"
    return [
        *_session(unique, label, env, words),
        *([["rename-session", "-t", f"={unique}:", "--", name]] if name else []),
    ]


def hosted(session: str, label: str | None, env: Mapping[str, str], words: Sequence[str]) -> list[Command]:
    """A window in that session, which is made if it is not there. The server decides, so racers agree."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", session)
    exists = "#{S:#{?#{==:#{session_name}," + name + "},1,}}"
    window = tab_in(f"={name}", label, words)
    return [["if-shell", "-F", exists, line(window), line(_session(name, label, env, words))]]


def _session(name: str, label: str | None, env: Mapping[str, str], words: Sequence[str]) -> list[Command]:
    target = f"={name}:"
    return [
        ["new-session", "-d", "-s", name, *_SIZE, *_window_name(label), *words],
        # Nobody is attached to it, and by these options it would end as soon as this call does.
        ["set-option", "-t", target, "destroy-unattached", "off"],
        when(target, _WOULD_EXIT, [["set-option", "-s", "exit-unattached", "off"]]),
        # tmux 3.2 ignores that size.
        when(target, IS_3_2, _resizing(target)),
        # Here `-e` sets a variable for the whole session, and later windows would inherit it.
        *(["set-environment", "-u", "-t", target, "--", variable] for variable in env),
        DONE,
    ]


def _resizing(target: str) -> list[Command]:
    """Resizing would fix the size for good, so that is undone."""
    return [["resize-window", "-t", target, *_SIZE], ["set-option", "-wu", "-t", target, "window-size"]]


def _window_name(label: str | None) -> list[str]:
    return ["-n", literal(printable(label))] if label else []
