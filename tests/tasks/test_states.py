"""Any order of events, from callers whose reading may be stale, keeps the table's promises."""

import copy
import itertools

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks import queries, states
from cyberlegion.legion.tasks.record import TAKEN, Outcome, Plan, Spec, State

AFTER = {"a": [], "b": [], "c": ["a", "b"]}
EVENTS = {
    "claim": lambda hub, task: states.claim(hub, task, "unit", "base"),
    "submit": lambda hub, task: states.submit(hub, task, "landing", None, None),
    "finish": lambda hub, task: states.finish(hub, task, "commit"),
    "fail": lambda hub, task: states.fail(hub, task, Outcome.EXITED, "why"),
    "send_back": lambda hub, task: states.fail(hub, task, Outcome.CONFLICT, "why", same_worker=True),
    "release": lambda hub, task: states.release(hub, task, "why"),
    "park": lambda hub, task: states.park(hub, task, Outcome.STUCK, "why"),
    "retry": lambda hub, task: states.retry(hub, task, None),
    "resubmit": lambda hub, task: states.resubmit(hub, task, "landing", None),
    "cancel": lambda hub, task: states.cancel(hub, task, "why"),
}
# An event, its task, and how many moves ago the caller read that.
STEP = st.tuples(
    st.sampled_from([*EVENTS, "claim", "claim"]),
    st.sampled_from(list(AFTER)),
    st.sampled_from([0, 0, 0, 1, 2]),
)


def test_every_order_of_events_keeps_the_promises(tmp_path):
    hub, names = Hub(str(tmp_path / "hub")), map(str, itertools.count())

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(st.lists(STEP, min_size=30, max_size=50))
    def holds(steps):
        name = next(names)
        plan = Plan(name, str(tmp_path), name, "main", "base", None, None, 9)
        specs = {key: Spec(key, key, after, attempts=2, command="true") for key, after in AFTER.items()}
        with hub.transaction(durable=False):
            states.add_plan(hub, plan)
            states.put(hub, plan, specs)
            readings = {task.key: [task] for task in queries.of_plan(hub, name)}
            for event, key, age in steps:
                step(hub, readings[key], event, age)
                check(hub, plan, readings)

    holds()
    hub.close()


def step(hub, readings, event, age):
    before, read = readings[-1], readings[max(len(readings) - 1 - age, 0)]
    is_fresh = (read.state, read.attempt) == (before.state, before.attempt) or event == "cancel"
    is_allowed = is_fresh and before.state in states.MOVES[event][0]
    if event == "resubmit":
        is_allowed = is_allowed and bool(queries.attempts(hub, before))
    assert EVENTS[event](hub, copy.copy(read)) == is_allowed
    after = queries.get(hub, before.id)
    if not is_allowed:
        assert after == before
    elif event in ("fail", "send_back") and before.attempts == before.last_attempt:
        assert after.state is State.PARKED
    else:
        assert after.state in states.MOVES[event][1]


def check(hub, plan, readings):
    tasks = {task.key: task for task in queries.of_plan(hub, plan.id)}
    for key, task in tasks.items():
        needs = {tasks[each].state for each in AFTER[key]}
        under_way = [each.id for each in queries.attempts(hub, task) if each.ended_at is None]
        assert under_way == ([task.attempt] if task.state in TAKEN else [])
        assert 0 <= task.attempts <= task.last_attempt
        assert task.state is State.DONE or readings[key][-1].state is not State.DONE
        if task.state is not State.CANCELLED:
            assert (task.state is State.WAITING) == bool(needs - {State.DONE})
        if task.state is State.WAITING:
            assert bool(task.why) == bool(needs & {State.PARKED, State.CANCELLED})
        told = hub.value(
            "SELECT count(*) FROM messages WHERE subject = ?", f"task {key} of {plan.name} is parked"
        )
        assert told == (task.state is State.PARKED)
        if task != readings[key][-1]:
            readings[key].append(task)
