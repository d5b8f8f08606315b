"""Every shell command gets a verdict, and nothing after a forbidden one hides it. None is run."""

import tempfile
from pathlib import Path
from unittest import mock

from imbridge.policy import disk, reasons
from tests.fuzz.inputs import as_text, mutate_text
from tests.policy.world import World
from tests.tools import ROOT

_FILES = sorted((ROOT / "tests/policy/commands").glob("*.txt"))
SEEDS = [
    line.replace("⏎", "\n") for file in _FILES for line in file.read_text("utf-8").splitlines()
]
_RULES = [{"command": "git push origin main"}, {"path": "docs/**"}, {"host": "*.example.invalid"}]
_folder = tempfile.TemporaryDirectory(prefix="fuzz-")
_world = World(Path(_folder.name))


def mutate(data, rng):
    return mutate_text(data, rng, SEEDS)


# The policy's own limit, shortened, so that only work which ignores it takes too long.
@mock.patch.object(disk, "_SECONDS", 2)
def check(data):
    command = as_text(data)
    verdict = _world.verdict(command, rules=_RULES)
    assert reasons.UNCHECKED not in verdict.reasons
    assert all(0 < len(str(reason).encode().decode()) < 250 for reason in verdict.reasons)
    assert _world.action(f"rm -rf /\n{command}", "trusted") == "deny"
