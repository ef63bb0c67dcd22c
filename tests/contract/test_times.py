"""Durations and instants."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyberlegion.contract.times import duration, instant, parse_duration, span


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("500ms", 0.5), ("30s", 30), ("5m", 300), ("1.5h", 5400), ("7d", 604800), (" 2 S ", 2)],
)
def test_a_number_with_a_unit_is_a_duration(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "30", "abc", "s", ".s", "-1s", "1e3s", "infs", "1m30s", "1,5s", "٣s", "1w"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError):
        parse_duration(text)


def test_a_huge_duration_can_still_be_written_and_read_back():
    seconds = parse_duration("9" * 400 + "d")
    assert parse_duration(duration(seconds)) == seconds


def test_a_tiny_duration_is_not_written_as_the_zero_that_means_never():
    assert duration(parse_duration("0.1ms")) == "1ms"


@given(st.integers(0, 10**11))
def test_a_duration_reads_back_as_it_was_written(millis):
    assert round(parse_duration(duration(millis / 1000)) * 1000) == millis


def test_an_instant_is_iso_8601_in_utc():
    assert instant(86_400_007) == "1970-01-02T00:00:00.007Z"


def test_a_span_is_rounded_down_to_one_unit():
    assert [span(seconds) for seconds in (-3, 59, 119, 7200, 200_000)] == ["0s", "59s", "1m", "2h", "2d"]
