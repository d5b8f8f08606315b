"""Letting people in with a code."""

from tests.conversation import new_code, roles
from tests.team import User, eventually

WRONG = "bbbb-bbbb-bbbb"


async def test_a_code_ends_with_its_time_and_with_a_persons_fifth_guess(team):
    await team.start()
    brief = await new_code(team, "--minutes", "1")
    await team.clock.advance(61)
    code = await new_code(team)
    await team.stranger.writes(brief)
    await team.hears("wrong, used or expired")
    for _ in range(4):
        await team.stranger.writes(WRONG)
    await team.stranger.writes(code)
    await team.hears("Too many wrong codes")
    assert f"{team.chat.name}:{team.stranger.id}" not in await roles(team)

    await User(team.chat, team.chat.user(1)).writes(code)
    await team.hears("Welcome")


async def test_twenty_wrong_guesses_by_anyone_make_a_code_void_and_so_does_cancel(team):
    await team.start()
    code = await new_code(team)
    for number in range(20):
        await User(team.chat, team.chat.user(number % 5)).writes(WRONG)
    await team.stranger.writes(code)
    await eventually(lambda: len(team.audit("refused")) == 21)

    code = await new_code(team)
    assert "void: 1" in (await team.cli("pair", "--cancel")).stdout
    await team.stranger.writes(code)
    await eventually(lambda: len(team.audit("refused")) == 22)
    assert not team.audit("admin")
