"""One caller's dealings with one hub: who they are, where they stand, and what `--confined` allows."""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.text import check_filled
from cyberlegion.legion import harnesses
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import hub_root
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.record import Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from cyberlegion.legion.units.caller import Caller


class Actor:
    def __init__(
        self,
        env: Mapping[str, str],
        cwd: str,
        *,
        space: str | None = None,
        owner: str | None = None,
        confined: bool = False,
    ) -> None:
        check_filled(owner=owner)
        self.env = env
        self.cwd = cwd
        self.owner = owner
        self.confined = confined
        # If not, `lifecycle.confinement` says which units it may start and act on.
        self.manages_any_unit = not confined
        self.hub = Hub(hub_root(space, env, cwd), sandboxed=harnesses.may_be_sandboxed(env))
        self._caller: Caller | None = None
        if confined and owner:
            raise forbidden("act as another unit; leave out --owner")
        if confined and os.path.realpath(self.hub.root) != os.path.realpath(hub_root(None, env, cwd)):
            raise forbidden("use another hub; leave out --space")

    @property
    def caller(self) -> Caller:
        if self._caller is None:
            from cyberlegion.legion.units.caller import Caller

            self._caller = Caller(self.env)
        return self._caller

    def find_me(self) -> Unit | None:
        if self.owner:
            return self._standing(self.owner)
        from cyberlegion.legion.units.identity import identify

        return identify(self.hub, self.caller)

    @property
    def may_be_person(self) -> bool:
        """Whether nothing shows the caller to be an agent or a unit."""
        caller = self.caller
        return not (self.confined or caller.agent or (caller.claimed_id and not caller.claim_is_inherited))

    def find_mailbox(self) -> Unit | None:
        """The caller's unit; else, for a person who has spawned or run from this terminal, the owner."""
        me = self.find_me()
        if me or not self.may_be_person:
            return me
        from cyberlegion.legion.units import terminals

        return terminals.mailbox(self.hub, self.caller)

    def me(self) -> Unit:
        if unit := self.find_mailbox():
            return unit
        error = CodedError(
            "not-registered",
            "you are not a unit, so you have no mailbox; register, or act as a standing unit with --owner",
            ["cyberlegion unit register", "cyberlegion unit register --standing --handle owner"],
        )
        owner = queries.by_handle(self.hub, "owner") if self.may_be_person else None
        if owner and owner.is_standing:
            error.ways_out = ["owner"]
        raise error

    def repo(self) -> str | None:
        """The caller's repository: the one that it stands in, else the one that it registered in."""
        from cyberlegion.mux.repository import locate

        if checkout := locate(self.cwd):
            return checkout.main
        me = self.find_me()
        return me.repo if me else None

    def unit(self, ref: str) -> Unit:
        """A unit on this machine."""
        unit = self.address(ref)
        if unit.host:
            message = f"{quoted(unit.handle)} is on another machine, and only mail reaches it; run this there"
            raise CodedError("unit-remote", message, ["cyberlegion unit who --all"])
        return unit

    def address(self, ref: str) -> Unit:
        """A unit on any machine."""
        check_filled(unit=ref)
        if "@" in ref and not queries.get(self.hub, ref):
            from cyberlegion.legion.units.addresses import as_known_here, own_name

            ref = as_known_here(ref, own_name(self.hub))
        return queries.resolve(self.hub, ref, self.repo)

    def path(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, path))

    def readable(self, path: str) -> str:
        """The file (or `-`) that a body may be read from."""
        if path == "-":
            return path
        path = os.path.join(self.cwd, path)
        return self.require_inside(path, "read files", "use --body, or --body-file - with stdin")

    def require_inside(self, path: str, action: str, fix: str) -> str:
        """For a confined caller `path` must lead into its own folder, and comes back with links resolved."""
        if not self.confined:
            return path
        path, folder = os.path.realpath(path), self.me().cwd
        if not folder or os.path.commonpath([path, os.path.realpath(folder)]) != os.path.realpath(folder):
            raise forbidden(f"{action} outside {folder}; {fix}")
        return path

    def _standing(self, handle: str) -> Unit:
        unit = queries.get(self.hub, handle) or queries.by_handle(self.hub, handle)
        if unit and unit.is_standing and not unit.host:
            return unit
        raise CodedError(
            "unit-not-found",
            f"--owner needs a standing unit, and {quoted(handle)} is not one",
            [
                command_line("cyberlegion unit register --standing", f"--handle={handle}"),
                "cyberlegion unit who",
            ],
        )


def forbidden(what: str) -> CodedError:
    return CodedError("confined", f"a confined caller can't {what}", ["cyberlegion mail inbox --unread"])
