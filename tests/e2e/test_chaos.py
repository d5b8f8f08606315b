from tests.chaos.fleet import run_fleet_storm
from tests.chaos.storm import run_storm
from tests.tools import need_bubblewrap


async def test_a_short_storm_breaks_no_promise(tmp_path):
    need_bubblewrap()
    tally, breaches = await run_storm(tmp_path, faults=40, seed=7)
    assert not breaches
    assert tally["faults: kill -9"]
    assert tally["requests: finished"]


async def test_a_short_storm_among_runners_breaks_no_promise(tmp_path):
    need_bubblewrap()
    tally, breaches = await run_fleet_storm(tmp_path, faults=16, seed=1)
    assert not breaches
    assert tally["faults: kill -9"]
    assert tally["requests: finished"]
