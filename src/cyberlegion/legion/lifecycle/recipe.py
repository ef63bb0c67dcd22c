"""How a unit's program is started: what is asked for, and the launch that it comes to."""

from __future__ import annotations

import json
import os

from cyberlegion.contract import installation
from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion import harnesses
from cyberlegion.legion.access.model import Access
from cyberlegion.legion.harnesses import variables
from cyberlegion.legion.harnesses.launching import LONGEST_ARGUMENT, Launch, Order
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import ROOT_VARIABLE
from cyberlegion.legion.lifecycle import launch_files
from cyberlegion.legion.lifecycle.launch_files import BRIEF_VARIABLE
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.mux.programs import which

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from cyberlegion.legion.actor import Actor
    from cyberlegion.legion.agents.definition import Definition

OUR_VARIABLES = (ID_VARIABLE, ROOT_VARIABLE, BRIEF_VARIABLE)
# Nobody is there to close an editor, and a rebase must move no branch but the unit's own.
_GIT_UNATTENDED = {"GIT_EDITOR": "true", "GIT_CONFIG_PARAMETERS": "'rebase.updaterefs=false'"}

_WHAT_IS_MISSING = "cyberlegion mux doctor --missing"


class Recipe:
    """What the spawner asked to run. It is kept with the unit."""

    def __init__(
        self,
        harness: str,
        *,
        model: str | None = None,
        effort: str | None = None,
        instructions: str | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        access: Access | None = None,
    ) -> None:
        self.access = access
        self.harness = harness
        self.model = model
        self.effort = effort
        self.instructions = instructions
        self.args = list(args)
        self.env = dict(env or {})

    @classmethod
    def of(
        cls,
        definition: Definition | None,
        actor: Actor,
        *,
        harness: str | None = None,
        model: str | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Recipe:
        """What is given outranks the definition. With no harness named, the unit gets the caller's own."""
        agent = actor.caller.agent
        harness = harness or (definition and definition.harness) or (agent.harness if agent else None)
        if not harness:
            raise _unnamed(actor)
        if definition is None:
            return cls(harness, model=model, args=args, env=env)
        return cls(
            harness,
            model=model or _model_for(harness, definition),
            effort=definition.effort,
            instructions=definition.instructions,
            args=args,
            env=env,
        )

    @classmethod
    def from_json(cls, text: str) -> Recipe:
        fields = json.loads(text)
        return cls(**fields | {"access": Access(**fields["access"]) if "access" in fields else None})

    def as_json(self) -> str:
        """0.1.0 can't read one that has an access, so it never resumes such a unit without its limits."""
        fields = {name: value for name, value in vars(self).items() if name != "access"}
        return json.dumps(fields | ({"access": vars(self.access)} if self.access else {}))

    def limit(self, access: Access) -> list[str]:
        """Give the unit this access. Returns a warning for each part that its harness can't hold."""
        harness = harnesses.load(self.harness)
        what = "a script" if self.harness == harnesses.SCRIPT else self.harness
        if access.is_unattended and not harness.has_gate:
            message = (
                f"{what} can't be held to {access.level} access; choose another harness, or --access ask"
            )
            retries: list[dict[str, object]] = [
                {"harness": "NAME", "args": []},
                {"access": "ask", "allow": []},
            ]
            raise CodedError("access-unsupported", message, retries=retries)
        if access.relays and not harness.can_relay:
            message = (
                f"{what} can't wait for the owner's answer; leave out --on-ask, or choose another harness"
            )
            raise CodedError("access-unsupported", message, retries=[{"on_ask": None, "ask_timeout": None}])
        if not access.needs_gate:
            return []
        if not harness.has_gate:
            return [f"the definition's tools were left out: {what} can't be held to them"]
        self.access = access
        return harness.unenforced(access) + harness.withheld(access)

    def launch(
        self,
        hub: Hub,
        env: Mapping[str, str],
        unit_id: str,
        cwd: str,
        handle: str,
        brief: str | None,
        prompt: str | None,
        resume: str | None = None,
        *,
        workplace: str | None = None,
    ) -> Launch:
        """`env` is the spawner's: the unit gets its PATH, and what `harnesses.variables` picks."""
        harness = harnesses.load(self.harness)
        order = Order(
            hub=hub.root,
            cwd=cwd,
            folder=launch_files.folder(hub, unit_id),
            handle=handle,
            prompt=prompt,
            resume=resume,
            model=self.model,
            effort=self.effort,
            instructions=self.instructions,
            args=self.args,
            env={**env, **self.env},
            access=self.access,
            workplace=workplace,
        )
        launch = harness.launch(order)
        if any(len(os.fsencode(word)) > LONGEST_ARGUMENT for word in launch.argv):
            message = (
                f"{harness.name} takes instructions as an argument, which can't be over 128 KiB; shorten them"
            )
            raise CodedError("too-large", message)
        inherited = variables.inherited(harness, order)
        ours = {ID_VARIABLE: unit_id, ROOT_VARIABLE: hub.root, BRIEF_VARIABLE: brief or ""}
        if self.access and self.access.is_unattended:
            ours |= _GIT_UNATTENDED
        launch.env = {"PATH": env.get("PATH", os.defpath), **inherited, **self.env, **launch.env, **ours}
        # Last, so that `cyberlegion` is found without our virtual environment's `python` hiding the user's.
        own_folder = os.path.dirname(installation.executable()[0])
        if own_folder not in launch.env["PATH"].split(os.pathsep):
            launch.env["PATH"] += os.pathsep + own_folder
        return launch


def _model_for(harness: str, definition: Definition) -> str | None:
    """A model's name means nothing to a harness other than the one it was chosen for."""
    from cyberlegion.legion.harnesses import models

    if definition.harness:
        return definition.model if definition.harness == harness else None
    return definition.model if definition.model and models.suits(harness, definition.model) else None


def left_out(definition: Definition | None, recipe: Recipe) -> list[str]:
    """A warning for each thing that the definition asks for and the unit won't get."""
    warnings = []
    if definition and definition.model and not recipe.model:
        problem = f"the model {quoted(definition.model)} of {quoted(definition.name)} was left out"
        if recipe.harness == harnesses.SCRIPT:
            warnings.append(f"{problem}: a script has no model")
        else:
            warnings.append(f"{problem}: it is not meant for {recipe.harness}; choose one with --model")
    return warnings


def find_program(launch: Launch, harness: str, folders: Sequence[str]) -> None:
    """Make sure that the program can be run. A relative path is tried in each of `folders`."""
    program = launch.argv[0]
    for folder in folders:
        if path := which(program, launch.env["PATH"], folder):
            launch.argv[0] = path
            return
    cause = f"can't find {quoted(program)}"
    if install := harnesses.load(harness).install:
        raise CodedError("harness-not-found", f"{cause}; install it with `{install}`", [_WHAT_IS_MISSING])
    message = f"{cause}; check the path, and that it is executable"
    raise CodedError("harness-not-found", message, retries=[{"args": ["PROGRAM", *launch.argv[1:]]}])


def _unnamed(actor: Actor) -> CodedError:
    message = f"name a harness with --harness: {', '.join(harnesses.NAMES)}"
    path = actor.env.get("PATH")
    retries = [{"harness": name} for name in harnesses.AGENTS if which(harnesses.load(name).program, path)]
    return CodedError("missing-argument", message, [] if retries else [_WHAT_IS_MISSING], retries=retries)


def first_prompt(handle: str, brief: str, *, has_task: bool = False) -> str:
    ours = f"{installation.absolute()} --confined"
    opening = (
        f"You are {handle}, a member of a cyberlegion team. Read your brief and do what it asks:\n"
        f"{ours} mail read {brief} --ack --full\n"
    )
    if has_task:
        return (
            f"{opening}It is a task of a plan, and nobody reads a reply. When it is finished, or if you "
            "can't finish it, run one of these and end your turn:\n"
            f"{ours} task done --summary 'TEXT'\n"
            f"{ours} task stuck --why 'TEXT'\n"
            "Write an apostrophe as '\"'\"'."
        )
    return (
        f"{opening}Then send your result, or what failed or is unclear. Only this reaches the sender:\n"
        f"{ours} mail reply {brief} --body 'TEXT'\n"
        "Write an apostrophe as '\"'\"'. For long text, use --body-file with a file in your folder."
    )
