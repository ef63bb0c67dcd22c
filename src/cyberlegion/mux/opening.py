"""Opening a pane, or a template's panes, in a folder or a worktree. Everything is checked before
any opens."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.text import check_choice, check_filled, check_word, wrong_type
from cyberlegion.mux import reaching, shells
from cyberlegion.mux.detect import Surroundings
from cyberlegion.mux.panes import PLACEMENTS, Pane

# Templates are loaded only when one is used, since `cyber-mux open` mostly has none.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.mux.templates import Template


def check_variables(env: Mapping[str, str] | None) -> dict[str, str]:
    """Variables for a pane's program, with names that a shell could read."""
    if env is None:
        return {}
    if not isinstance(env, Mapping):
        raise wrong_type("env", "a mapping of names to text", env)
    for name, value in env.items():
        if not (check_word(name, "a variable's name").isascii() and name.isidentifier()):
            raise CodedError("usage-error", f"--env takes NAME=VALUE, and {quoted(name)} is not such a name")
        check_word(value, f"the value of {name}")
    return dict(env)


class Opening:
    """What to open and where. With a template, `label` names the tab or workspace."""

    def __init__(
        self,
        here: Surroundings,
        at: str,
        *,
        label: str | None = None,
        env: Mapping[str, str] | None = None,
        launch: str | None = None,
        template: Template | None = None,
    ) -> None:
        check_filled(label=label, launch=launch)
        self.at = check_choice(at, "at", PLACEMENTS) or "tab"
        self._env = check_variables(env)
        self.backend = reaching.for_opening(here, self.at)
        self._beside = here.pane
        self._label = label
        self._launch = launch
        self._template = template

    def in_folder(self, cwd: str, main: str | None = None) -> list[Pane]:
        """`main` is the main checkout, if the folder is a worktree that a workspace may be bound to."""
        if not os.path.isdir(cwd):
            raise CodedError("path-not-found", f"there is no folder {cwd}")
        root = cwd

        def open_first(
            *, cwd: str, label: str | None, title: str | None, env: Mapping[str, str], argv: Sequence[str]
        ) -> Pane:
            if main and self.at == "workspace" and self.backend.groups_worktrees:
                argv = argv if cwd == root else shells.starting_in(cwd, argv)
                return self.backend.open_worktree(main, root, label=label or self._label, env=env, argv=argv)
            return self.backend.open(
                self.at,
                beside=self._beside,
                cwd=cwd,
                label=label or self._label,
                title=self._label or title,
                env=env,
                argv=argv,
            )

        if self._template is None:
            return [
                open_first(cwd=cwd, label=None, title=None, env=self._env, argv=shells.running(self._launch))
            ]
        from cyberlegion.mux import templates

        templates.check_folders(self._template, cwd)
        return templates.apply(self.backend, self._template, open_first, cwd, self._env)
