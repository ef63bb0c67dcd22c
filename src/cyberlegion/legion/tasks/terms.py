"""A plan's own terms: its check, set-up and target, from the top of its file and from the settings."""

from __future__ import annotations

from dataclasses import replace

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.landing.sources import tip_of
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks.bounds import Bounds
from cyberlegion.legion.tasks.plan_file import PlanFile
from cyberlegion.legion.tasks.plan_nodes import Fault
from cyberlegion.legion.tasks.record import Plan, default_target
from cyberlegion.mux.git import Git
from cyberlegion.mux.landing import protection
from cyberlegion.mux.worktrees import branches


def drawn_up(
    file: PlanFile, repo: str, name: str, old: Plan | None, settings: Settings, bounds: Bounds | None
) -> Plan:
    """What the file leaves out keeps the setting's value as of the first import that found one."""
    top = file.top.values
    written = {key: value for key, value in top.items() if key != "name"} | {"defaults": file.defaults.values}
    plan = old or Plan(mint(), repo, name, "", "", None, None, settings.check_timeout)
    check = top.get("check", _kept(old, "check") or settings.check)
    setup = top.get("setup", _kept(old, "setup") or settings.setup)
    if bounds:
        check = bounds.check(top["check"]) if "check" in top else check
        bounds.setup(top.get("setup"))
        bounds.defaults(file.defaults.values)
        for prefix in top.get("allow", []):
            bounds.command("allow", prefix)
    return replace(
        plan,
        onto=top.get("onto", default_target(name)).removeprefix("refs/heads/"),
        check=check or None,
        setup=setup or None,
        protect=top.get("protect", []),
        squash=top.get("squash", False),
        written=written,
    )


def _kept(old: Plan | None, key: str) -> str | None:
    return getattr(old, key) if old and key not in old.written else None


def protect_faults(file: PlanFile, repo: str) -> list[Fault]:
    try:
        protection.validate(repo, file.top.values.get("protect", []))
    except CodedError as error:
        if error.code != "usage-error":
            raise
        problem, _, fix = error.message.partition("; ")
        return [Fault(file.top.line_of("protect"), problem, fix)]
    return []


def find_base(plan: Plan, file: PlanFile, head: str, bounds: Bounds | None, faults: list[Fault]) -> str:
    """Where a target that is new to this plan stands, or will be made."""
    tip, is_default = tip_of(plan.repo, plan.onto), plan.onto == default_target(plan.name)
    if bounds and (tip or not is_default):
        bounds.target(plan)
    if tip is None and not is_default:
        problem = f"there is no local branch {quoted(plan.onto)}"
        faults.append(Fault(file.top.line_of("onto"), problem, "make it, or leave out 'onto'"))
    elif tip is None and (other := _in_the_way(plan)):
        problem = f"git can't make the branch {quoted(plan.onto)} beside {quoted(other)}"
        faults.append(Fault(file.top.line_of("name"), problem, "rename that branch, or give an 'onto'"))
    elif tip not in (None, head) and "onto" not in file.top.values:
        # An earlier plan's, or another hub's. To build on it unasked would start from the wrong code.
        problem = f"the branch {quoted(plan.onto)} is there already, and is not at HEAD"
        fix = f"give the plan a new 'name', or say 'onto: {plan.onto}' to build on it"
        faults.append(Fault(file.top.line_of("name"), problem, fix))
    return tip or head


def _in_the_way(plan: Plan) -> str | None:
    """A branch can't be both a file and a folder of git's."""
    parent = plan.onto.partition("/")[0]
    if tip_of(plan.repo, parent):
        return parent
    git = Git(plan.repo)
    if other := branches.look_alike(git, plan.onto, branches.local(git)):
        return other
    below = f"refs/heads/{plan.onto}/"
    return git.ask("for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", below)


def make_target(plan: Plan, head: str) -> None:
    # The empty old value means that no branch is ever moved.
    Git(plan.repo).run("update-ref", f"refs/heads/{plan.onto}", head, "", to=f"make the branch {plan.onto}")
