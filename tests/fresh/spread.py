"""A pytest plug-in for `make fresh`: collect every test, and run the first of each folder."""

import pytest

# These share a folder with other tests, and need programs or packages of their own.
_FILES = ("discord", "feishu", "matrix_encryption", "real_screen", "screens", "notes")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    first = {}
    for item in items:
        is_own_group = item.path.stem.removeprefix("test_") in _FILES
        first.setdefault(item.path if is_own_group else item.path.parent, item)
    items[:] = first.values()
