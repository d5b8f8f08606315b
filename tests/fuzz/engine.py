"""One target under atheris. The inputs that reached new code are kept for the next run."""

import hashlib
import logging
import random
import resource
import sys

import atheris

from tests import fuzz
from tests.tools import TOOLS

# libFuzzer looks at the memory only once a second.
resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30, 4 * 2**30))
logging.disable()

_, name, *flags = sys.argv
with atheris.instrument_imports(include=["imbridge", "adapters", "approvals_cards"]):
    target = fuzz.load(name)
    for seed in fuzz.seeds(target)[:20]:  # the product imports some of its parts on first use
        target.check(seed)

corpus = TOOLS / "fuzz-corpus" / name
corpus.mkdir(parents=True, exist_ok=True)
for seed in fuzz.seeds(target):
    (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def mutate(data, longest, seed):
    rng = random.Random(seed)
    if hasattr(target, "mutate") and rng.random() < 0.7:
        return target.mutate(data, rng)[:longest]
    return atheris.Mutate(data, longest)


atheris.Setup([name, *flags, str(corpus)], target.check, custom_mutator=mutate)
atheris.Fuzz()
