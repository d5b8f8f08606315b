"""`imbridge doctor` tries the token."""

import pytest

from imbridge.config.load import load_config
from imbridge.doctor.forges import check_forge


async def findings(shop):
    shop.team.write_config()
    project = load_config(shop.team.owner.home).projects["shop"]
    return [(each.ok, f"{each.text} {each.fix}") async for each in check_forge("shop", project)]


@pytest.mark.parametrize("shop", ["github", "gitlab"], indirect=True)
async def test_each_fault_is_named_and_nothing_is_written(shop):
    async def says(ok, text):
        ((found_ok, found),) = await findings(shop)
        return found_ok == ok and text in found

    assert await says(True, "default branch is main")
    shop.host.read_only = True
    assert await says(False, "but not push")
    shop.team.settings["forge"]["token"] = "expired"
    assert await says(False, "does not accept the token")
    shop.host.down = True
    assert await says(False, "HTTP 502")
    shop.team.git("remote", "remove", "origin")
    assert await says(False, "no remote of")
    assert {method for method, _, _ in shop.host.requests} == {"GET"}
