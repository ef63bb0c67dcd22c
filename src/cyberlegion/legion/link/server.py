"""Reaching NATS, and the streams that a link needs there. No error from here holds a secret.

Each host has one stream for its incoming mail. Its description names the hub that owns it, which
is how two hubs are kept from holding one name.
"""

from __future__ import annotations

import asyncio
import os
import re
import ssl
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import nats
from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from cyberlegion.contract import extras
from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.link import wire

_NO_CLUSTER = 10074


class Servers:
    """Where the servers are and how to get in. The files and variables are those of NATS's own tools."""

    def __init__(
        self,
        urls: Sequence[str],
        env: Mapping[str, str],
        *,
        creds: str | None = None,
        nkey: str | None = None,
        ca: str | None = None,
        cert: str | None = None,
        key: str | None = None,
    ) -> None:
        self.urls = [_checked(url.strip()) for text in urls for url in text.split(",")]
        for path in filter(None, (creds, nkey, ca, cert, key)):
            if not (os.path.isfile(path) and os.access(path, os.R_OK)):
                raise CodedError("path-not-found", f"there is no file {path} that can be read")
        if creds or nkey:
            extras.require("nkeys")
        _check_keys(creds, nkey)
        self._options: dict[str, Any] = {
            "user_credentials": creds,
            "nkeys_seed": nkey,
            **{name: env.get(f"NATS_{name.upper()}") or None for name in ("user", "password", "token")},
            "tls": _tls(ca, cert, key) if ca or cert or key else None,
        }

    async def connect(self, attempt: int, name: str) -> Client:
        """One try at one server. The caller starts afresh after any fault, so the client must not
        reconnect."""
        url = self.urls[attempt % len(self.urls)]
        _check_keys(self._options["user_credentials"], self._options["nkeys_seed"])
        client = Client()
        faults: list[Exception] = []

        async def note(fault: Exception) -> None:
            faults.append(fault)

        try:
            await client.connect(
                url,
                name=f"cyberlegion {name}",
                inbox_prefix=f"_INBOX_{name}",
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                ping_interval=10,
                error_cb=note,
                **self._options,
            )
        except nats.errors.NoServersError as error:
            raise (faults[-1] if faults else error) from None
        return client


def shown(url: str) -> str:
    """A URL without its user, password or token."""
    return urlsplit(url).netloc.rpartition("@")[2]


def cause(fault: BaseException) -> str:
    """Why a connection failed, in our words, since the client's may quote a URL or a key."""
    if isinstance(fault, CodedError):
        return fault.message
    if isinstance(fault, ssl.SSLError):
        return "TLS failed; check --tlsca, --tlscert and the server's name"
    if "authoriz" in str(fault).lower() or "authentic" in str(fault).lower():
        return "the server refused the credentials"
    if isinstance(fault, TimeoutError | APIError | nats.errors.NoRespondersError):
        return "JetStream did not answer; it may be off, electing a leader, or forbidden to this user"
    if isinstance(fault, OSError | nats.errors.Error | asyncio.CancelledError):
        return "the server can't be reached"
    return f"starting afresh after {type(fault).__name__}"


async def claim(
    js: JetStreamContext, name: str, identity: str, *, force: bool, heir_of: str | None = None
) -> None:
    """Make sure that the streams exist, and that `name` is this hub's. It may be taken from `heir_of`."""
    await _ensure(
        js, api.StreamConfig(name=wire.ROSTER_STREAM, subjects=[wire.ROSTERS], max_msgs_per_subject=1)
    )
    inbox = api.StreamConfig(
        name=wire.inbox_stream(name),
        description=identity,
        subjects=[wire.mail_subject("*", name)],
        retention=api.RetentionPolicy.WORK_QUEUE,
        # A full stream must refuse a sender, whose outbox then keeps the mail.
        discard=api.DiscardPolicy.NEW,
        # Hubs know repeats by themselves.
        duplicate_window=1,
    )
    config = await _ensure(js, inbox)
    if config.description == identity:
        return
    if not force and (heir_of is None or config.description != heir_of):
        message = f"another hub holds the name {quoted(name)}; choose another, or take it with --force"
        raise CodedError("host-taken", message, ["cyberlegion unit who --all"])
    await js.update_stream(inbox.evolve(num_replicas=config.num_replicas))


async def _ensure(js: JetStreamContext, config: api.StreamConfig) -> api.StreamConfig:
    try:
        return (await js.stream_info(str(config.name))).config
    except NotFoundError:
        pass
    try:
        return (await js.add_stream(config.evolve(num_replicas=3))).config
    except APIError as error:
        if error.err_code != _NO_CLUSTER:
            raise
    return (await js.add_stream(config)).config


def _checked(url: str) -> str:
    url = url if "://" in url else f"nats://{url}"
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise CodedError("usage-error", "--url must look like nats://HOST:PORT or tls://HOST:PORT")
    return url


def _check_keys(creds: str | None, nkey: str | None) -> None:
    """The client spins for ever, deaf to signals, on a credentials file that has no JWT."""
    for path, form, message in (
        (creds, rb"(?s).*BEGIN NATS USER JWT.*BEGIN USER NKEY SEED.*", "--creds must hold a JWT and a seed"),
        (nkey, rb"\s*SU[A-Z2-7]{56}\s*", "--nkey must hold only a user's seed, which starts with SU"),
    ):
        if path:
            with open(path, "rb") as file:
                if not re.fullmatch(form, file.read()):
                    raise CodedError("invalid-config", f"the file of {message}")


def _tls(ca: str | None, cert: str | None, key: str | None) -> ssl.SSLContext:
    if key and not cert:
        raise CodedError("usage-error", "--tlskey goes with --tlscert")
    try:
        context = ssl.create_default_context(cafile=ca)
        if cert:
            # An encrypted key would otherwise prompt for its password.
            context.load_cert_chain(cert, key, password=lambda: b"")
    except ssl.SSLError:
        message = "--tlsca, --tlscert and --tlskey must be PEM files that belong together, with no password"
        raise CodedError("invalid-config", message) from None
    return context
