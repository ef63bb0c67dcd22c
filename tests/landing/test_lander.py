"""What the lander makes of checks, batches and pins, on real git."""

import os
import sys

import psutil
import pytest

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import states, tending
from cyberlegion.legion.landing.record import Checks
from cyberlegion.legion.wake import lander_start
from tests.support.git import git
from tests.support.landing_queue import Queue
from tests.support.repositories import commit, every_repository_if_thorough

AS_PERSON = 'git -C "$CYBERLEGION_MAIN" -c user.name=P -c user.email=p@example.invalid'


@pytest.fixture
def queue(tmp_path, repo, monkeypatch):
    queue = Queue(tmp_path, repo, monkeypatch)
    queue.started = []
    monkeypatch.setattr(lander_start, "start", lambda hub, repo, onto: queue.started.append(hub.root))
    yield queue
    queue.hub.close()


def test_of_two_that_fail_only_together_the_first_lands(queue):
    check = "if [ -e a -a -e b ]; then echo clash; exit 3; fi"
    a, b, c = (queue.entry(name, check=check) for name in "abc")

    assert queue.land(a, b, c) == ["landed", "failed", "landed"]
    assert (queue.files(), queue.pins()) == ({"a", "c"}, [])
    assert (b.why, b.log.splitlines()[-1]) == ("the check exited with status 3", "clash")
    assert git(queue.repo, "status", "--porcelain") == ""


def test_a_conflict_counts_only_with_work_that_landed(queue):
    bad = queue.entry("x", {"bad": "", "same": "x"})
    first, second = (queue.entry(name, {"same": name}) for name in "ab")
    guarded = queue.entry("c", {"tests/t": ""}, protect=["tests"])

    assert queue.land(bad, first, second, guarded) == ["failed", "landed", "conflict", "conflict"]
    assert (second.paths, guarded.cause, guarded.paths) == (["same"], "protected", ["tests/t"])


@pytest.mark.lengthy
@pytest.mark.parametrize("check", ["true", None])
def test_work_that_cannot_be_checked_out_holds_no_other_and_leaves_nothing(queue, check):
    long, entries = "x" * 300, []
    blob = git(queue.repo, "rev-parse", "main:README.md")
    for number, path in enumerate((f"{long}/f", f"folder/{long}/f", f"folder/{long}")):
        git(queue.repo, "update-index", "--add", "--cacheinfo", f"100644,{blob},{path}")
        work = git(queue.repo, "commit-tree", "-p", "main", "-m", "Work", git(queue.repo, "write-tree"))
        git(queue.repo, "read-tree", "--reset", "main")
        git(queue.repo, "branch", f"long{number}", work)
        entries.append(queue.entry(f"long{number}"))
    entries.append(queue.entry("good"))
    for entry in entries:
        entry.checks = Checks(check, None, 60)

    assert queue.land(*entries) == ["held", "held", "held", "landed"]
    assert set(os.listdir(queue.repo)) == {".git", "README.md", "good"}
    assert git(queue.repo, "status", "--porcelain") == ""


@pytest.mark.lengthy
def test_the_checkout_gets_the_files_that_passed_despite_a_replacement_ref(queue):
    good, bad = queue.entry("a"), queue.entry("bad")
    git(queue.repo, "replace", good.commit, bad.commit)

    assert queue.land(good) == ["landed"]
    assert set(os.listdir(queue.repo)) == {".git", "README.md", "a"}


def test_the_pinned_commit_lands_and_a_pin_that_alone_holds_work_stays(queue):
    good, bad = queue.entry("a"), queue.entry("bad")
    git(queue.repo, "branch", "--delete", "--force", "a", "bad")
    git(queue.repo, "-c", "gc.reflogExpireUnreachable=now", "gc", "--quiet", "--prune=now")

    assert queue.land(good, bad) == ["landed", "failed"]
    assert (queue.pins(), bad.pin in bad.why) == ([bad.pin], True)


def test_work_that_a_sandbox_could_not_pin_is_pinned(queue):
    bad = queue.entry("bad")
    git(queue.repo, "update-ref", "-d", bad.pin)
    git(queue.repo, "branch", "--delete", "--force", "bad")

    assert (queue.land(bad), queue.pins()) == (["failed"], [bad.pin])


@pytest.mark.lengthy
def test_a_landing_that_ran_nothing_does_not_vouch_for_the_set_up(queue):
    entries = queue.entry("a"), queue.entry("b", own_check="true")
    for entry in entries:
        entry.checks = Checks(None, "false", 60)

    assert queue.land(*entries) == ["landed", "held"]


def test_a_set_up_that_fails_on_the_bare_target_blames_nobody_even_with_no_shared_check(queue):
    entry = queue.entry("a", own_check="true")
    entry.checks = Checks(None, "false", 60)

    assert (queue.land(entry), entry.cause) == (["held"], "target-red")


@every_repository_if_thorough
def test_files_that_the_check_left_alone_do_not_count_as_changed(queue):
    commit(queue.repo, {"dos.txt": "line\r\n"})
    entry = queue.entry("a", check="touch dos.txt README.md")
    (queue.repo / git(queue.repo, "rev-parse", "--git-path", "info")).mkdir(exist_ok=True)
    (queue.repo / git(queue.repo, "rev-parse", "--git-path", "info/attributes")).write_text("*.txt text\n")

    assert (queue.land(entry), entry.why) == (["landed"], None)


def test_a_commit_by_the_person_during_the_check_means_another_check(queue):
    once = f'[ -e "$T/once" ] || {{ touch "$T/once"; {AS_PERSON} commit -q --allow-empty -m Mine; }}'

    assert queue.land(queue.entry("a", check=once)) == ["landed"]
    assert (queue.runs(), "Mine" in git(queue.repo, "log", "--format=%s")) == (2, True)


def test_work_that_is_there_already_must_still_pass(queue):
    entries = queue.entry("a"), queue.entry("a", own_check="false")
    tip = commit(queue.repo, {"a": "\n"}, "The same, squashed")

    assert queue.land(*entries) == ["landed", "failed"]
    assert (git(queue.repo, "rev-parse", "main"), entries[0].why) == (tip, "main had it already")


def test_a_red_target_holds_until_it_moves(queue):
    commit(queue.repo, {"broken": "yes"})
    check = "! grep yes broken"
    entry = queue.entry("a", check=check)
    assert (queue.land(entry), entry.cause, queue.runs()) == (["held"], "target-red", 3)

    tending.tend(queue.hub)
    assert (queue.states(entry), queue.started) == (["held"], [])

    assert queue.land(queue.entry("repair", {"broken": "no"}, check=check)) == ["landed"]
    assert queue.states(entry) == ["landed"]


def test_an_overlap_holds_one_entry_and_costs_no_check_until_it_is_gone(queue):
    a, b = queue.entry("a"), queue.entry("b")
    (queue.repo / "a").write_text("mine")
    assert (queue.land(a, b), a.paths, queue.runs()) == (["held", "landed"], ["a"], 1)

    tending.tend(queue.hub)
    assert (queue.states(a), queue.started) == (["held"], [])

    (queue.repo / "a").unlink()
    tending.tend(queue.hub)
    assert (len(queue.started), queue.drain(a), queue.runs()) == (1, ["landed"], 2)


@pytest.mark.lengthy
def test_a_lock_left_behind_holds_the_batch_and_costs_one_check(queue):
    a, b, lock = queue.entry("a"), queue.entry("b"), queue.repo / ".git/index.lock"
    lock.touch()
    assert (queue.land(a, b), a.paths, queue.runs()) == (["held", "held"], [str(lock)], 1)

    tending.tend(queue.hub)
    assert queue.started == []

    lock.unlink()
    tending.tend(queue.hub)
    assert queue.drain(a, b) == ["landed", "landed"]


def test_what_a_check_leaves_does_not_make_the_next_pass(queue):
    check = "[ ! -e a -o -e left ] || { touch left; false; }"
    leaver = queue.entry("b", check="true", own_check="touch more")
    user = queue.entry("c", check="true", own_check="test -e more")

    assert queue.land(queue.entry("a", check=check), leaver, user) == ["failed", "landed", "failed"]


def test_a_check_that_mends_tracked_files_has_not_passed_the_commit(queue):
    entry = queue.entry("a", check="[ ! -e a ] || echo mended > a")

    assert (queue.land(entry), entry.paths, queue.files()) == (["failed"], ["a"], set())


def test_a_second_try_that_passes_is_flaky(queue):
    entry = queue.entry("a", check='[ -e "$T/once" ] || ! touch "$T/once"')

    assert (queue.land(entry), entry.flaky) == (["landed"], True)


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("terms", "state", "why"),
    [
        ({"check": "no-such-program"}, "held", "status 127"),
        ({"check": "[ ! -e a ] || sleep 600", "timeout": 1}, "failed", "ended after 1s"),
        ({"check": "read line"}, "held", "status 1"),
        ({"check": "[ ! -e a ] || ! yes | head -c 50000000"}, "failed", "status 1"),
        ({"setup": "[ ! -e a ]"}, "failed", "the set-up exited"),
    ],
)
def test_an_unruly_check_never_passes(queue, terms, state, why):
    entry = queue.entry("a", **terms)

    assert (queue.land(entry), why in entry.why, queue.files()) == ([state], True, set())
    assert len(entry.log) < 20_000


@pytest.mark.lengthy
def test_no_server_outlives_its_check(queue):
    code = "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True).pid)"
    entry = queue.entry("a", check=f'{sys.executable} -c "{code}"')

    assert queue.land(entry) == ["landed"]
    pid = int(entry.log.split()[-1])
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_check_is_nobody_and_imports_from_the_bench(queue, monkeypatch):
    entry = queue.entry("a", {"src/a.py": ""}, check="env")
    venv = queue.repo / ".venv"
    (venv / "lib/python3.11/site-packages").mkdir(parents=True)
    (venv / "lib/python3.11/site-packages/shop.pth").write_text(f"{queue.repo}\n")
    (venv / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    withheld = {"CYBERLEGION_AGENT_ID": "x", "TMUX_PANE": "%1", "GIT_DIR": "/", "VIRTUAL_ENV": str(venv)}
    for name, value in withheld.items():
        monkeypatch.setenv(name, value)

    assert queue.land(entry) == ["landed"]
    env = dict(line.partition("=")[::2] for line in entry.log.splitlines())
    bench = env["CYBERLEGION_BENCH"]
    assert not withheld.keys() & env.keys()
    assert (env["PYTHONPATH"], env["PATH"].split(":")[0]) == (bench, f"{bench}/.venv/bin")
    assert (env["CYBERLEGION_MAIN"], int(env["CYBERLEGION_PORT"]) >= 30000) == (str(queue.repo), True)


def test_a_target_that_is_gone_holds_until_it_is_back(queue):
    entry = queue.entry("a")
    git(queue.repo, "branch", "--move", "main", "other")
    assert (queue.land(entry), entry.cause) == (["held"], "fault")

    git(queue.repo, "branch", "--move", "other", "main")
    tending.tend(queue.hub)
    assert queue.drain(entry) == ["landed"]


@pytest.mark.parametrize("has_moved", [False, True])
def test_git_says_what_became_of_an_entry_whose_lander_died(queue, has_moved):
    entry = queue.entry("a")
    states.submit(queue.hub, [entry])
    states.take(queue.hub, entry)
    states.intend(queue.hub, [entry], entry.commit)
    if has_moved:
        git(queue.repo, "merge", "--quiet", "--ff-only", "a")

    assert (queue.drain(entry), queue.runs(), queue.pins()) == (["landed"], 0 if has_moved else 1, [])


def test_a_copy_of_the_hub_starts_no_lander(queue):
    states.submit(queue.hub, [queue.entry("a")])
    copy = Hub(str(queue.folder / "copy"))
    copy.create_from(queue.hub)

    for hub in (copy, queue.hub):
        tending.tend(hub)
    copy.close()
    assert queue.started == [queue.hub.root]
