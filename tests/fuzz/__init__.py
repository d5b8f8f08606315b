"""Fuzz the parsers that imbridge has written. Each module in `targets/` is one target.

A target has:
- `SEEDS`, a list of valid inputs, as bytes or text;
- `check(data)`, which raises if the product mishandles those bytes;
- optionally `mutate(data, rng)`, for a format that blind changes seldom leave valid.

`findings/TARGET/` holds the inputs that once failed. `make test` runs them all again.
"""

import pkgutil
from importlib import import_module
from pathlib import Path

FINDINGS = Path(__file__).with_name("findings")
NAMES = [module.name for module in pkgutil.iter_modules([Path(__file__).with_name("targets")])]


def load(name):
    return import_module(f"tests.fuzz.targets.{name}")


def seeds(target):
    return [seed if isinstance(seed, bytes) else seed.encode() for seed in target.SEEDS]
