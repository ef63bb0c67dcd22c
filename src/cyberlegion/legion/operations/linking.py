"""Running the link to other machines."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from cyberlegion.contract import extras, installation
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.link import wire


def run_link(
    actor: Actor,
    name: str,
    urls: Sequence[str],
    files: Mapping[str, str | None],
    report: Callable[[Payload], None],
    *,
    force: bool,
) -> None:
    """Until it is stopped. `files` holds the paths of `creds`, `nkey`, `ca`, `cert` and `key`."""
    name = name.lower()
    if not wire.is_host(name):
        message = "--name takes up to 32 letters, digits, - and _, and can't be `label` or `notice`"
        raise CodedError("usage-error", message)
    extras.require("nats")
    # These need the extra.
    from cyberlegion.legion.link.relay import Relay
    from cyberlegion.legion.link.server import Servers

    installation.load_whole()
    Relay(actor.hub, name, Servers(urls, actor.env, **files), report, force=force).run()
