"""What a harness is asked to start a unit with, and the launch that it answers with.

These are no dataclasses, since importing that module would add an eighth to the time of a spawn.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from cyberlegion.legion.access.model import Access

# Linux refuses a single argument of 128 KiB.
LONGEST_ARGUMENT = 128 * 1024 - 1


class Order:
    """What a unit is to be started with.

    `cwd` is its folder, or while its worktree is yet to be made, the main checkout. `folder` is
    where its `Launch.files` will be, `resume` the session to continue, and `env` the spawner's
    environment with the unit's own variables. `access` is None for a unit that just has its user's
    settings. `workplace` is the folder that it will run in, which may not exist yet.
    """

    def __init__(
        self,
        *,
        hub: str,
        cwd: str,
        folder: str,
        handle: str,
        prompt: str | None,
        resume: str | None,
        model: str | None,
        effort: str | None,
        instructions: str | None,
        args: Sequence[str],
        env: Mapping[str, str],
        access: Access | None = None,
        workplace: str | None = None,
    ) -> None:
        self.access = access
        self.workplace = workplace or cwd
        self.hub = hub
        self.cwd = cwd
        self.folder = folder
        self.handle = handle
        self.prompt = prompt
        self.resume = resume
        self.model = model
        self.effort = effort
        self.instructions = instructions
        self.args = args
        self.env = env


class Launch:
    """A program and its arguments, the files that they name, and the session id if we know it.

    `links` are symbolic links among those files. A target that ends in `/` is a folder, made if need be.
    """

    # Completes it, for a unit with a worktree of its own, once that exists.
    with_own_worktree: Callable[[], None] | None = None

    def __init__(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        files: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        session: str | None = None,
    ) -> None:
        self.argv = list(argv)
        self.env = dict(env or {})
        self.files = dict(files or {})
        self.links = dict(links or {})
        self.session = session
