"""Each fuzz target, briefly and the same each time, and every input that once broke one."""

import random

import pytest

from tests import fuzz
from tests.fuzz.inputs import mutate_text

ROUNDS = 40


@pytest.mark.parametrize("name", fuzz.NAMES)
def test_changed_inputs_are_handled(name):
    target, rng = fuzz.load(name), random.Random(name)
    seeds = fuzz.seeds(target)
    mutate = getattr(target, "mutate", mutate_text)
    for _ in range(ROUNDS):
        data = rng.choice(seeds)
        for _ in range(rng.randint(0, 2)):
            data = mutate(data, rng)
        try:
            target.check(data)
        except Exception as error:
            error.add_note(f"The input: {data!r}")
            raise


@pytest.mark.parametrize(
    "path", sorted(fuzz.FINDINGS.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_finding_stays_fixed(path):
    fuzz.load(path.parent.name).check(path.read_bytes())
