import os

import pytest

from imbridge.common.errors import Misconfigured
from imbridge.config.load import load_config
from tests.owner import Owner


@pytest.fixture
def owner(tmp_path, monkeypatch):
    """This process takes on the throwaway account's environment."""
    owner = Owner(tmp_path)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in owner.env.items():
        monkeypatch.setenv(name, value)
    return owner


@pytest.fixture
def load(owner):
    def load(text):
        owner.write(text)
        return load_config(owner.home)

    return load


@pytest.fixture
def refusal(load):
    def refusal(text):
        with pytest.raises(Misconfigured) as caught:
            load(text)
        return str(caught.value)

    return refusal
