"""What `make test` leaves to `make test-full`."""

import pytest

pytest_plugins = ["pytester"]

SUITE = """
import pytest

platforms = pytest.mark.parametrize("platform", "abc")

@pytest.mark.on_every_platform
@platforms
@pytest.mark.parametrize("case", "xyz")
def test_sampled(platform, case): ...

@pytest.mark.on_every_platform(always=True)
@platforms
def test_safety(platform): ...

@pytest.mark.one_of("level")
@pytest.mark.parametrize("level", "pq")
def test_level(level): ...
"""


@pytest.fixture
def chosen(pytester):
    pytester.makeini("[pytest]\nmarkers = on_every_platform")
    pytester.makepyfile(SUITE)

    def collect(*options):
        run = pytester.inline_run("--co", "-p", "tests.sampling", "-p", "no:asyncio", *options)
        items = run.getcall("pytest_collection_finish").session.items
        return {item.name: item.callspec.params for item in items}

    return collect


def test_a_sample_has_every_case_and_platform_and_the_seeds_together_have_all(chosen):
    samples = [chosen(f"--sample={seed}") for seed in range(3)]
    for sample in samples:
        sampled = [each for name, each in sample.items() if name.startswith("test_sampled")]
        assert sorted(each["case"] for each in sampled) == [*"xyz"]
        assert sorted(each["platform"] for each in sampled) == [*"abc"]
        assert len(sample) == 3 + 3 + 1
    assert set().union(*samples) == chosen().keys()
    assert len(chosen()) == 9 + 3 + 2


def test_what_is_asked_for_by_name_is_not_sampled_away(chosen):
    assert len(chosen("--sample=0", "-k", "test_sampled and b]")) == 3
