import pytest

from tests.runner.shop import open_shop


@pytest.fixture
async def shop(tmp_path, monkeypatch):
    async with open_shop(tmp_path, monkeypatch) as shop:
        yield shop
