"""`--sample`, with which `make test` runs a part of each cross product and each random run.

Every test function still runs, and so does each of its cases. Without the option, everything does.
"""

import zlib
from collections import Counter, defaultdict

import pytest

_SHORT = 4  # a sample has one round in this many


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, metavar="SEED", help="run a sample: docs/testing.md")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "one_of(name): in a sample, each case runs with one value of that parameter"
    )


@pytest.fixture
def rounds(pytestconfig):
    """Takes the length of a full random run, and gives that of this one."""
    return lambda full: full if pytestconfig.getoption("sample") is None else full // _SHORT


@pytest.hookimpl(trylast=True)  # after `-k`, so that asking for one platform finds all its tests
def pytest_collection_modifyitems(config, items):
    if (seed := config.getoption("sample")) is None:
        return
    cases = defaultdict(list)
    for item in items:
        if name := _sampled_parameter(item):
            others = [repr(each) for key, each in item.callspec.params.items() if key != name]
            file, _, function = item.nodeid.partition("[")[0].partition("::")
            cases[file, function, *others].append(item)
    # The values take turns within a file, so a new test changes nothing in the other files.
    turns, left_out = Counter(), set()
    for (file, *_), variants in cases.items():
        turn = zlib.crc32(file.encode()) + seed + turns[file]
        turns[file] += 1
        left_out |= {*variants} - {variants[turn % len(variants)]}
    items[:] = [item for item in items if item not in left_out]


def _sampled_parameter(item):
    if marker := item.get_closest_marker("one_of"):
        name = marker.args[0]
    elif marker := item.get_closest_marker("on_every_platform"):
        name = None if marker.kwargs.get("always") else "platform"
    else:
        return None
    return name if hasattr(item, "callspec") and name in item.callspec.params else None
