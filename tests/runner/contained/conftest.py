from functools import partial

import pytest


@pytest.fixture
def shop(shop):
    shop.open = partial(shop.open, level="contained")
    return shop
