"""An `imbridge-chat` line, a word to a line: it is refused, or it names a time to come."""

from contextlib import suppress

from imbridge.ports.phrase import Problem
from imbridge.ports.teammate import Recur, WakeUp
from imbridge.runner.agent_tools.commands import BadRequest, parse
from imbridge.tasks.schedules import first_run_after
from tests.fuzz.inputs import as_text, mutate_text

_CRONS = ("0 9 * * 1-5", "*/5 1-3,7 L FEB *", "30 2 LW * 5L", "0 0 29 2 MON#5", "1-59/7 2 * 3,10 0")
_ZONES = ("UTC", "Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia")
SEEDS = [
    *(f"schedule\n{cron}\n{zone}\nreport" for cron in _CRONS for zone in _ZONES),
    "schedule\n--quiet\n* * * * *\nAsia/Tokyo\n--\n-x",
    "wake\n1h30m\nlook again",
    "wake\n--quiet\n29d23h59m60s\nlook",
    "subtask\n--agent=codex\n--project\nshop\nfix it",
    'tool\nname\n{"a": [1]}',
    "ask\nWhich?\none\ntwo",
    "send-file\n../a.txt",
    "pr\nA title\nA body",
]
_MOMENTS = (1_774_746_000, 1_792_891_800)  # Berlin's clocks go forward, and have just gone back


def mutate(data, rng):
    return mutate_text(data, rng, [*_CRONS, *_ZONES, *SEEDS])


def check(data):
    try:
        act = parse(as_text(data).split("\n"), "/shop")
    except BadRequest:
        return
    if isinstance(act, WakeUp):
        assert 0 < act.seconds <= 30 * 86400
    if isinstance(act, Recur):
        for moment in _MOMENTS:
            with suppress(Problem):  # it names no time in the future
                assert first_run_after(moment, act.cron, act.zone) > moment
