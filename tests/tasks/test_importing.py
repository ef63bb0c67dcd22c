"""Importing plans and adding tasks, in a real repository and hub."""

import json
import os

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.operations import plans
from cyberlegion.legion.tasks import importing, queries, states
from cyberlegion.legion.tasks.record import Outcome
from cyberlegion.legion.units import queries as units
from tests.support.git import git
from tests.support.repositories import commit

CART = """check: make test
tasks:
- {key: tax, harness: claude}
- {key: coupons, after: tax, command: ./coupons}
- {key: audit, harness: claude}
"""


class Person:
    def __init__(self, repo, env):
        self.repo, self.actor = repo, Actor(env, str(repo))
        self.hub = self.actor.hub

    def imports(self, text, name="cart.yaml", **options):
        (self.repo / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return plans.import_plan(self.actor, str(self.repo / name), **options)

    def faults(self, text):
        with pytest.raises(CodedError) as caught:
            self.imports(text)
        assert caught.value.code == "invalid-plan"
        return [(it["line"], f"{it['problem']}; {it['fix']}") for it in caught.value.details["faults"]]

    def defines(self, name, keys):
        folder = self.repo / ".agents/agents"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.md").write_text(f"---\n{keys}\n---\nWork.\n")

    @property
    def plan(self):
        return plans.find_plan(self.actor)

    def __getitem__(self, key):
        return queries.by_key(self.hub, self.plan.id, key)

    def claims(self, key):
        task = self[key]
        assert states.claim(self.hub, task, None, self.plan.base)
        return task


@pytest.fixture
def person(legion, repo, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(legion.env))
    person = Person(repo, legion.env)
    yield person
    person.hub.close()


def test_a_dry_run_shows_the_order_and_only_an_import_makes_the_plan_and_its_branch(person):
    repo = person.repo
    tried = person.imports(CART, dry_run=True)
    assert [task["key"] for task in tried["tasks"]] == ["tax", "audit", "coupons"]
    assert "no notify command" in str(tried["warnings"])
    assert not person.hub.exists() and not git(repo, "branch", "--list", "legion/*")

    assert person.imports(CART)["added"] == 3
    plan = person.plan
    assert git(repo, "rev-parse", "legion/cart") == git(repo, "rev-parse", "HEAD") == plan.base
    assert git(repo, "branch", "--show-current") == "main"
    assert (plan.made_by, units.get(person.hub, plan.owner).handle) == (None, "owner")
    assert [person[key].state for key in ("tax", "coupons")] == ["ready", "waiting"]
    assert [event.event for event in queries.history(person.hub, plan.id)] == ["add"] * 3


def test_the_same_plan_changes_nothing_however_it_is_saved_and_whatever_the_settings(person, tmp_path):
    git(person.repo, "config", "cyberlegion.setup", "./first")
    person.imports(CART)
    states.park(person.hub, person.claims("tax"), Outcome.STUCK, "stuck")
    person.claims("audit")
    for key, value in (("setup", "./second"), ("allow", "curl"), ("checkTimeout", "1m")):
        git(person.repo, "config", f"cyberlegion.{key}", value)
    person.actor.cwd, before = str(tmp_path), person.hub.version()

    windows = CART.replace("\n", "\r\n")
    for text in (CART, windows.encode("utf-8-sig"), windows.encode("utf-16")):
        again = person.imports(text)
        assert (again["added"], again["changed"], again.get("warnings")) == (0, 0, None)
    assert person.hub.version() == before


def test_every_fault_is_named_and_nothing_is_imported(person):
    person.defines("plain", "description: No harness")
    found = person.faults(
        """onto: mian
protect: ":(nonsense)a"
allow: [a && b]
tasks:
- {key: a, after: b, titel: A}
- {key: b, after: [a], harness: clod}
- {key: a, agent: nobody}
- {key: self, after: self, attempts: 0}
- {key: taxes, after: [taxs], deadline: 5}
- {key: d, command: x, model: opus}
- {key: e, harness: cursor}
- {key: f, agent: plain}
"""
    )
    expected = {
        1: ["no local branch 'mian'"],
        2: ["can't be protected"],
        3: ["first words of one command"],
        5: ["did you mean 'title'", "cycle: a after b after a"],
        6: ["one of claude"],
        7: ["has the key 'a' too", "'nobody'"],
        8: ["1 or more", "cycle: self after self"],
        9: ["with a unit", "did you mean 'taxes'"],
        10: ["can't go with 'command'"],
        11: ["can't be held to edit"],
        12: ["names no harness"],
    }
    wanted = [(line, words) for line, each in expected.items() for words in each]
    for (line, text), (its_line, words) in zip(found, wanted, strict=True):
        assert line == its_line and words in text
    assert not person.hub.exists()


def test_a_launch_is_the_tasks_own_then_its_definitions_then_the_defaults(person):
    person.defines("reviewer", "harness: codex\nmodel: gpt-5\naccess: read\nallow: [curl]")
    git(person.repo, "config", "cyberlegion.allow", "make lint")
    imported = person.imports(
        """check: make test
allow: npm ci
defaults: {harness: claude, model: opus, access: edit, args: [-v], attempts: 5, deadline: 1h}
tasks:
- {key: plain, check: a && b}
- {key: other, harness: codex, attempts: 1}
- {key: defined, agent: reviewer}
- {key: script, command: ./format}
- {key: manual, launch: false}
"""
    )
    specs = {task.key: task.spec for task in queries.of_plan(person.hub, person.plan.id)}
    launches = {
        key: [spec.recipe[name] for name in ("harness", "model", "args")] + [spec.recipe["access"]["level"]]
        for key, spec in specs.items()
        if spec.recipe
    }
    assert launches == {
        "plain": ["claude", "opus", ["-v"], "edit"],
        "other": ["codex", None, [], "edit"],
        "defined": ["codex", "gpt-5", [], "read"],
    }
    access = specs["plain"].recipe["access"]
    assert (access["allow"], access["check"]) == (["npm ci", "make lint", "a && b"], "make test")
    assert (specs["script"].command, specs["script"].attempts, specs["script"].deadline) == (
        "./format",
        5,
        3600,
    )
    assert (specs["other"].attempts, specs["manual"].has_launch) == (1, False)
    assert "trust" in str(imported["warnings"])
    assert "'curl'" in str(imported["warnings"]) and "'changes: false'" in str(imported["warnings"])

    plans.add_task(person.actor, "Later on", after=["plain"])
    assert (person["later-on"].spec.recipe["model"], person["later-on"].state) == ("opus", "waiting")
    with pytest.raises(CodedError, match="has a task 'plain'"):
        plans.add_task(person.actor, "Again", key="plain")


def test_an_import_changes_only_what_has_not_started_or_is_parked(person):
    person.imports(CART)
    states.finish(person.hub, person.claims("tax"), None)
    states.park(person.hub, person.claims("coupons"), Outcome.STUCK, "stuck")
    person.claims("audit")

    edited = CART.replace("./coupons", "./mended")
    found = person.faults(edited.replace("claude", "codex") + "onto: main")
    assert [line for line, text in found if "new 'name'" in text] == [3, 5, 6]
    assert person["coupons"].state == "parked"

    again = person.imports(edited.replace("make test", "make all").replace("audit", "new"))
    assert (again["added"], again["changed"], person.plan.check) == (1, 1, "make all")
    assert "still in the plan: audit" in str(again["warnings"])
    coupons = person["coupons"]
    assert (coupons.state, coupons.spec.command, coupons.last_attempt) == ("ready", "./mended", 4)
    assert [person[key].state for key in ("tax", "audit")] == ["done", "running"]


def test_a_done_task_may_be_written_another_way_to_the_same_effect(person):
    person.imports(CART)
    states.finish(person.hub, person.claims("tax"), None)
    tidied = CART.replace(", harness: claude", "") + "defaults: {harness: claude}"
    assert person.imports(tidied)["changed"] == 0
    assert person.imports(tidied.replace("make test", "make all"))["changed"] == 1
    assert person["tax"].state == "done"


def test_a_task_that_is_claimed_during_an_import_is_not_changed(person, monkeypatch):
    person.imports(CART)
    monkeypatch.setattr(person.hub, "check_writable", lambda: person.claims("tax"))
    [(_, text)] = person.faults(CART.replace("key: tax", "key: tax, title: Other") + "- key: more")
    assert "'tax' is running" in text and person["more"] is None


def test_an_import_that_fails_at_its_last_step_leaves_no_plan(person):
    lock = person.repo / ".git/refs/heads/legion/cart.lock"
    lock.parent.mkdir()
    lock.touch()
    with pytest.raises(CodedError, match="make the branch"):
        person.imports(CART)
    assert not person.hub.rows("SELECT 1 FROM plans UNION SELECT 1 FROM tasks")


def test_a_branch_that_is_there_already_is_built_on_only_if_the_plan_says_so(person):
    repo = person.repo
    git(repo, "branch", "legion/cart")
    old = git(repo, "rev-parse", "HEAD")
    commit(repo, {"new.txt": "Since then.\n"})
    [(_, text)] = person.faults(CART)
    assert "onto: legion/cart" in text
    person.imports(CART + "onto: legion/cart")
    assert person.plan.base == old

    git(repo, "branch", "-D", "legion/cart")
    assert "starts again from HEAD" in str(person.imports(CART)["warnings"])
    assert git(repo, "rev-parse", "legion/cart") == git(repo, "rev-parse", "HEAD")


def test_a_plan_with_no_check_says_so_and_takes_up_one_that_is_set_later(person):
    text = "tasks: [{key: a}]"
    assert "no check is set" in str(person.imports(text, "My plan (2).yaml")["warnings"])
    git(person.repo, "config", "cyberlegion.check", "make test")
    person.imports(text, "My plan (2).yaml")
    assert (person.plan.name, person.plan.check) == ("My-plan-2", "make test")
    person.imports(f"check: ''\n{text}", "My plan (2).yaml")
    assert person.plan.check is None


def test_the_default_plan_is_the_only_unfinished_one_else_the_latest(person):
    with pytest.raises(CodedError, match="no plan"):
        plans.find_plan(person.actor)
    for name in ("first", "second"):
        plans.add_task(person.actor, "a", plan=name)
    assert person.plan.name == "second"
    states.cancel(person.hub, person["a"], "not needed")
    assert person.plan.name == "first"
    states.cancel(person.hub, person["a"], "not needed")
    assert person.plan.name == "second"
    with pytest.raises(CodedError, match="there is first, second"):
        plans.find_plan(person.actor, "third")


@pytest.mark.lengthy
def test_the_largest_plan_is_imported_and_no_more(person):
    tasks = [{"key": f"t{n}", "after": [f"t{n - 1}"] if n else []} for n in range(importing.MAX_TASKS)]
    assert person.imports(json.dumps({"defaults": {"harness": "claude"}, "tasks": tasks}))["added"] == 10_000
    assert queries.counts(person.hub, person.plan.id) == {"ready": 1, "waiting": 9_999}
    with pytest.raises(CodedError, match="over 10,000"):
        plans.add_task(person.actor, "One more")
    with pytest.raises(CodedError, match="1 MiB"):
        person.imports(CART + "#" * 2**20)


def test_adding_a_task_warns_if_its_work_would_land_untested(person):
    def warns(title, **keys):
        return "no check" in str(plans.add_task(person.actor, title, **keys).get("warnings"))

    assert [warns("a"), warns("b"), warns("c", check="true"), warns("d", changes=False)] == [
        True,
        True,
        False,
        False,
    ]
