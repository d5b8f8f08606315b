from tests.chaos.fleet import run_fleet_storm
from tests.chaos.whole import WholeStorm, run_storm
from tests.fakes.platforms import PLATFORMS
from tests.tools import need_bubblewrap


async def test_a_short_storm_breaks_no_promise(tmp_path):
    need_bubblewrap()
    tally, breaches = await run_storm(tmp_path, faults=28, seed=11)
    assert not breaches
    assert all(tally[f"faults: {fault}"] for fault in WholeStorm.weights)
    assert all(tally[f"requests by platform: {name}"] for name in PLATFORMS)
    assert tally["requests: finished"]


async def test_a_short_storm_among_runners_breaks_no_promise(tmp_path):
    need_bubblewrap()
    tally, breaches = await run_fleet_storm(tmp_path, faults=12, seed=1)
    assert not breaches
    assert tally["faults: kill -9"]
    assert tally["requests: finished"]
