"""Where a plan's units open.

Pass `at=hosting.AT` to `spawning.Request`, or to `resuming.resume`, and nothing else. Each spawn then
decides afresh: a tab beside the runner while that is in a live pane of tmux or herdr, and otherwise the
repository's session on the default tmux server, which is started if need be and goes with its last unit.
Spawns may run at once, in threads or processes.
"""

from __future__ import annotations

from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import placing

AT = placing.ANYWHERE


def require(actor: Actor) -> None:
    """Raises `no-mux`, with the command that installs tmux, if no unit could open."""
    placing.Place(actor, AT)
