"""Recurring jobs on the nights when the clocks change."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from imbridge.tasks.schedules import first_run_after

NEW_YORK = "America/New_York"


def runs(cron, start, count):
    moment, found = datetime.fromisoformat(start).timestamp(), []
    for _ in range(count):
        moment = first_run_after(moment, cron, NEW_YORK)
        found.append(f"{datetime.fromtimestamp(moment, ZoneInfo(NEW_YORK)):%d %H:%M %Z}")
    return found


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 1 * * *", "2026-11-01T01:04-05:00", ["02 01:30 EST", "03 01:30 EST"]),
        ("30 1 * * *", "2026-11-01T01:04-04:00", ["01 01:30 EDT", "02 01:30 EST"]),
        ("30 * * * *", "2026-11-01T01:04-04:00", ["01 01:30 EDT", "01 01:30 EST", "01 02:30 EST"]),
        ("30 2 * * *", "2027-03-14T01:04-05:00", ["14 03:00 EDT", "15 02:30 EDT"]),
        ("0,30 2,3 * * *", "2027-03-14T01:04-05:00", ["14 03:00 EDT", "14 03:30 EDT"]),
        ("30 * * * *", "2027-03-14T01:04-05:00", ["14 01:30 EST", "14 03:30 EDT"]),
    ],
)
def test_a_fixed_time_runs_once_and_an_hourly_job_every_hour(cron, start, expected):
    assert runs(cron, start, len(expected)) == expected


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        (NEW_YORK, "2026-11-01T06:00Z"),
        (NEW_YORK, "2027-03-14T07:00Z"),
        ("Australia/Lord_Howe", "2027-04-03T15:00Z"),  # by half an hour
        ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
        ("America/Santiago", "2026-04-05T03:00Z"),  # at midnight
        ("America/Santiago", "2026-09-06T04:00Z"),
    ],
)
def test_a_job_is_never_due_in_the_past_nor_skips_a_day(zone, change):
    middle = int(datetime.fromisoformat(change).timestamp())
    crons = ("45 1 * * *", "15 2 * * *", "30 23 * * *", "0 0 * * *", "*/20 1 * * *", "5 * * * *")
    for moment in range(middle - 7200, middle + 7200, 300):
        for cron in crons:
            assert 0 < first_run_after(moment, cron, zone) - moment <= 25 * 3600, (cron, moment)
