"""When a failed turn is tried again."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyberlegion.legion.harnesses.failures import Cause, Failure
from cyberlegion.legion.lifecycle.backoff import pause, retry_at

HOUR = 3_600_000
NOW = 1000 * HOUR


def wait_after(cause, *, failing_for=0, tries=0, **facts):
    at = retry_at(
        Failure(cause, "", **facts), at=NOW, since=NOW - failing_for, tries=tries, first=30, chance=0
    )
    return at and (at - NOW) / 1000


def test_the_pause_doubles_up_to_fifteen_minutes():
    assert [pause(30, tries, 0) for tries in range(7)] == [30, 60, 120, 240, 480, 900, 900]
    assert (pause(30, 0, 1), pause(30, 10_000, 1)) == (22.5, 675)
    assert pause(3600, 5, 0) == 3600


@given(first=st.floats(0, 900), chance=st.floats(0, 1))
def test_no_setting_makes_a_storm_in_twelve_hours(first, chance):
    failure, at, tries = Failure(Cause.RATE_LIMIT, ""), NOW, 0
    while then := retry_at(failure, at=at, since=NOW, tries=tries, first=first, chance=chance):
        assert at < then <= at + HOUR / 4
        at, tries = then, tries + 1
    assert at >= NOW + 12 * HOUR
    assert tries < 80


@pytest.mark.parametrize("cause", [Cause.LOGIN, Cause.BILLING, Cause.CONTEXT_FULL])
def test_what_waiting_does_not_mend_is_not_retried(cause):
    assert wait_after(cause) is None


def test_a_usage_limit_waits_for_its_reset_however_far_off():
    assert wait_after(Cause.USAGE_LIMIT, resets_at=NOW + 72 * HOUR, failing_for=13 * HOUR) == 72 * 3600 + 30
    assert wait_after(Cause.USAGE_LIMIT, resets_at=NOW + HOUR, continues=True) == 3600


@pytest.mark.parametrize("resets_at", [None, NOW - 1])
def test_a_usage_limit_with_no_reset_ahead_backs_off_slowly(resets_at):
    waits = [wait_after(Cause.USAGE_LIMIT, resets_at=resets_at, tries=tries) for tries in (0, 1, 9)]
    assert waits == [120, 240, 3600]
    assert wait_after(Cause.USAGE_LIMIT, resets_at=resets_at, failing_for=12 * HOUR) is None
