"""`admin check`, `gc`, `backup` and `migrate` with plans."""

import os
import shutil
from contextlib import closing

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.admin import backups, collecting, migrating, plans
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.operations import plans as plan_operations
from cyberlegion.legion.operations import reporting, tasks
from cyberlegion.legion.running import runner, stopping
from cyberlegion.legion.tasks import archive, homes, presence, queries, states
from cyberlegion.legion.tasks.report import report
from tests.support.git import git
from tests.support.plan_records import Night

TABLES = ("plans", "tasks", "task_needs", "attempts", "task_events")


@pytest.fixture
def hub(legion):
    with closing(Hub(str(legion.hub))) as opened:
        yield opened


@pytest.fixture
def other(tmp_path):
    with closing(Hub(str(tmp_path / "other"))) as opened:
        yield opened


def sizes(hub, tables=TABLES):
    return [hub.value(f"SELECT count(*) FROM {table}") for table in tables]


def kinds(hub):
    return [kind for kind, _, _ in plans.problems(hub)]


def runner_of(night):
    return bells.Listener(night.hub, "tasks", presence.role(night.plan.id))


def test_gc_takes_finished_plans_and_nothing_that_a_kept_report_needs(hub, repo):
    old = Night(hub, repo, "old", a=[], b=["a"])
    old.land("a", tokens=100)
    old.land("b")
    kept = Night(hub, repo, "kept", c=[], d=[])
    kept.land("c", tokens=700, denials=2)
    kept.park("d", "no")
    before, rows = report(hub, kept.plan), sizes(hub)
    assert collecting.collect(hub, 3600, apply=True)["plans"] == 0
    with runner_of(old):
        assert collecting.collect(hub, 0, apply=False)["plans"] == 0

    preview = collecting.collect(hub, 0, apply=False)
    assert (preview["plans"], preview["units"], preview["landings"]) == (1, 2, 2) and sizes(hub) == rows
    assert collecting.collect(hub, 0, apply=True) == preview
    assert sizes(hub, ("plans", "tasks", "task_needs", "attempts", "landings")) == [1, 2, 0, 2, 1]
    assert queries.history(hub, old.plan.id) == []
    assert report(hub, kept.plan) == before and before["totals"]["tokens"] == 700

    # A gc that was killed after its first turn.
    archive.forget(hub, kept.plan)
    collecting.collect(hub, 0, apply=True)
    assert sizes(hub) == [0] * 5


def test_check_finds_a_dead_runner_orphans_and_work_that_git_lacks(hub, repo):
    night = Night(hub, repo, a=[], b=[], c=[])
    night.land("a")
    assert kinds(hub) == []
    night.record("run")
    night.start("b")
    night.start("c")
    hub.change("DELETE FROM landings WHERE id = ?", night.submit("c").id)
    with runner_of(night):
        assert kinds(hub) == []
    git(repo, "branch", "-f", night.plan.onto, "main")
    found = list(plans.problems(hub))
    assert [kind for kind, _, _ in found] == ["no-runner", "orphaned-task", "orphaned-task", "task-mismatch"]
    assert "unit is gone" in found[1][1] and "landing is gone" in found[2][1]
    assert found[0][2] == "cyberlegion run --plan cart"
    night.record("end", "it was stopped")
    assert "no-runner" not in kinds(hub)


def test_a_backup_controls_no_plan_until_it_is_restored(hub, repo, other, legion):
    night = Night(hub, repo, a=[], b=["a"], c=[])
    night.land("a", tokens=50, denials=1)
    night.start("c")
    night.submit("c")
    night.record("run")
    before = report(hub, night.plan)
    backups.back_up(hub, other.root)
    plan = queries.plan(other, night.plan.id)
    assert report(other, plan)["tasks"][:2] == before["tasks"][:2] and kinds(other) == []
    actor = Actor(legion.env, str(repo), space=other.root)
    with closing(actor.hub):
        for change in (
            lambda: tasks.claim(actor, "b"),
            lambda: tasks.done(actor, "b"),
            lambda: tasks.stuck(actor, "b", why="no"),
            lambda: tasks.cancel(actor, ["b"]),
            lambda: tasks.retry(actor, ["b"]),
            lambda: plan_operations.add_task(actor, "More"),
            lambda: runner.run(actor, plan, runner.Limits()),
            lambda: stopping.stop(actor.hub, plan),
        ):
            with pytest.raises(CodedError) as refusal:
                change()
            assert refusal.value.code == "hub-is-copy"
        assert reporting.report(actor)["tasks"][2]["state"] == "landing"

    hub.close()
    other.close()
    shutil.rmtree(hub.root)
    shutil.move(other.root, hub.root)
    with closing(Hub(hub.root)) as restored:
        assert kinds(restored) == ["no-runner"]
    actor = Actor(legion.env, str(repo))
    with closing(actor.hub):
        rows = reporting.report(actor)["tasks"]
        assert rows[:2] == before["tasks"][:2] and rows[2]["state"] == "parked" and "backup" in rows[2]["why"]
        assert tasks.claim(actor, "b")["key"] == "b"


def test_a_migrated_plan_is_whole_and_goes_on(hub, repo, other):
    Night(other, repo, x=[], y=["x"]).park("x", "its row ids are in the way")
    night = Night(hub, repo, a=[], b=["a"], c=["b"], d=[])
    night.land("a", "Did a", tokens=50, denials=1)
    night.park("d", "no")
    night.start("b")
    before = {row["key"]: row for row in report(hub, night.plan)["tasks"]}
    dead_runner = os.path.join(hub.folder("bells", "tasks"), f"{presence.role(night.plan.id)}-x")
    os.mkfifo(dead_runner)
    hub.close()

    result = migrating.migrate(hub.root, other, dry_run=False)
    assert os.path.exists(dead_runner), "the source was changed"
    assert result["plans"] == 1 and result["skipped"] == []
    assert ("plan-name", "cart-2") in [(it["kind"], it["now"]) for it in result["resolved"]]
    night.hub, night.plan = other, homes.require_control(other, queries.plan(other, night.plan.id))
    after = {row["key"]: row for row in report(other, night.plan)["tasks"]}
    assert [after[key] for key in "acd"] == [before[key] for key in "acd"]
    assert (after["b"]["state"], after["b"]["attempts"]) == ("ready", 0)
    assert [it.event for it in queries.history(other, night.plan.id, night["a"])][-1] == "finish"
    night.land("b")
    assert night["c"].state == "ready"
    rows = sizes(other)
    assert migrating.migrate(hub.root, other, dry_run=False)["plans"] == 0 and sizes(other) == rows


def test_a_plan_under_way_stays_behind_and_a_copy_stays_a_copy(hub, repo, other, tmp_path):
    night = Night(hub, repo, a=[])

    def skipped():
        hub.close()
        result = migrating.migrate(hub.root, other, dry_run=False)
        return result["plans"], [row["code"] for row in result["skipped"]]

    with runner_of(night):
        assert skipped() == (0, ["task-taken"])
    night.start("a")
    night.submit("a")
    assert skipped() == (0, ["land-held", "task-taken"])

    states.cancel(hub, night["a"], "no")
    backups.back_up(hub, str(tmp_path / "copy"))
    assert migrating.migrate(str(tmp_path / "copy"), other, dry_run=False)["plans"] == 1
    assert homes.original_of(other, queries.plan(other, night.plan.id)) == night.plan.home
