"""Pages and the private display, with real agents, Chromium, Xvfb and bubblewrap."""

import base64
import shutil
import socket
from importlib import import_module

import pytest

from tests.adapters.agents.rig import write_files
from tests.conversation import reply_to
from tests.runner.sandbox.servers import owners_proxy, web_server
from tests.screen import order_form
from tests.screen.desk import BLUE, GREEN, MAGENTA, next_picture, owners_desk
from tests.team import run, say, task_of
from tests.tools import free_port, need_programs

# Says where it could move a pointer.
PROBE = """
DISPLAY={outside} xdotool mousemove 7 7 2> /dev/null && echo outside
xdotool mousemove 7 7 && echo private
exit 1
"""


@pytest.fixture
def port(team):
    need_programs("chromium", "Xvfb", "xdotool", "xclip", "dbus-daemon")
    shutil.copy(order_form.__file__, team.project)
    team.file("dev.sh", f"nohup python3 order_form.py {(port := free_port())} > /dev/null 2>&1 &")
    team.settings["screen"] = "private"
    return port


def saved_pictures(team):
    pictures = team.tasks_folder.glob("*/**/attachments/pictures/*.png")
    return sorted(pictures, key=lambda path: path.stat().st_mtime)


def was_sent(path, to_model):
    return base64.b64encode(path.read_bytes()).decode() in to_model


@pytest.mark.parametrize("level", ["trusted", "contained"])
async def test_an_agent_serves_a_form_fills_it_in_and_posts_the_result(team, port, level):
    with owners_desk() as desk:
        team.owner.env["DISPLAY"] = desk.env["DISPLAY"]
        team.file("probe.sh", PROBE.format(outside=desk.env["DISPLAY"]))
        team.with_claude().with_git().settings["level"] = level
        await team.start()
        pointer = desk.pointer
        commands = (
            f"screenshot localhost:{port}",
            f"screen open localhost:{port}",
            "screen click name",
            "screen type 'Ada 李小龙'",
            "screen key tab",
            "screen type $'--one\\ntwo'",
            "screen scroll 600 400 down 30",
            "screen find sen",
            "screen click Send",
            "screen post",
            "screen start sh probe.sh",
        )
        script = "".join(run(f"imbridge-chat {command}") for command in commands)
        await team.sender.mentions(run("sh dev.sh") + script + say("Ordered."))
        phone = await next_picture(team, "page.png")
        assert (phone.size, phone.getpixel((2, 2))) == ((780, 1688), MAGENTA)
        assert (await next_picture(team, "screen.png")).getpixel((640, 600)) == GREEN
        branch = f"imbridge/{task_of(await team.hears('Ordered.'))}"
        assert desk.pointer == pointer

    assert team.git("show", f"{branch}:orders.txt") == "Ada 李小龙|--one\ntwo"
    assert team.git("diff", "--name-only", "main", branch) == "orders.txt\n"
    assert {call["verdict"] for call in team.audit("call")} == {"allow"}  # Chromium's own calls too
    assert any('button "Send"' in call["input"] for call in team.audit("call"))
    assert "ReferenceError: missing is not defined" in team.prompts()
    assert "opened no window.\\nprivate" in team.prompts()

    last = saved_pictures(team)[-1]
    await reply_to(team, team.sender, team.rig.read(last) + say("Seen."), "Seen.")
    assert was_sent(last, team.prompts())
    await team.sender.mentions("screen")
    assert (await next_picture(team, "screen.png")).getpixel((640, 600)) == GREEN
    assert "imbridge-chat screen" in (await reply_to(team, team.sender, "stop", "Ended")).text
    await reply_to(team, team.sender, "screen", "display is not running")
    assert team.processes() == []


@pytest.mark.parametrize("name", ["codex", "gemini", "qwen", "opencode"])
async def test_the_display_outlives_a_command_and_its_picture_reaches_the_model(team, port, name):
    rig = import_module(f"tests.adapters.agents.rigs.{name}").RIG(team.owner.account, team.project)
    async with rig.model():
        write_files(rig.home, rig.home_files())
        team.with_git().settings |= {"agent": name, "level": "contained"}
        team.config["agents"][name] = rig.table()
        if name == "opencode":
            team.config["agents"][name]["model"] = "mock/other-model"  # which sees pictures
        await team.start()
        look = rig.run("imbridge-chat screen look")
        await reply_to(team, team.sender, f"{look} {rig.say('Looked.')}", "Looked.")
        (saved,) = saved_pictures(team)
        if name == "codex":  # its tool opens nothing else, and stays with a resumed session
            await team.stop()
            await team.start()
            shutil.copy(saved, other := team.project / "other.png")
            opening = f"{rig.tool('view_picture', path=str(other))} {look}"
            opening += rig.tool("view_picture", path=str(saved))
        else:
            opening = rig.read(saved)
        await reply_to(team, team.sender, opening, "tokens")  # the footer of any answer
        assert was_sent(saved, rig.sent_to_model())
        assert ("not one of the latest pictures" in rig.sent_to_model()) == (name == "codex")
        await team.sender.mentions("screen")
        assert (await next_picture(team, "screen.png")).size == (1280, 800)


@pytest.mark.on_every_runner
async def test_below_trusted_a_look_is_free_and_input_has_a_card_and_a_grant(team, port):
    await team.start()
    steps = ("look", "move 5 5", "move 6 6", "key Return", "click 5000 1", "start rm README.md")
    await team.sender.mentions("!" + "; ".join(f"imbridge-chat screen {step}" for step in steps))
    card = await team.next_card()
    assert "move at 5, 5" in card.text
    await team.approver.clicks(card, "Allow for this task")
    card = await team.next_card()  # the grant does not cover what the policy can read
    assert "start rm README.md" in card.text
    await team.approver.clicks(card, "Deny")
    answer = (await team.hears("denied it")).text
    assert answer.count("Done: ") == 3
    assert "1280 by 800" in answer
    assert (team.project / "README.md").exists()


async def test_a_rule_that_denies_the_display_also_stops_a_search_by_name(team, port):
    team.settings["rules"] = [{"action": "deny", "tool": "Screen"}]
    await team.start()
    answer = await reply_to(team, team.sender, "!imbridge-chat screen click Send", "rule")
    assert "No element" not in answer.text
    assert any("find Send" in call["input"] for call in team.audit("call"))


async def test_no_display_starts_and_no_other_server_is_reached_without_a_card(team, port):
    team.settings |= {"level": "trusted", "rules": [{"action": "ask", "tool": "Screen"}]}
    await team.start()
    with socket.create_server(("127.0.0.2", port)):  # the owner's, beside the task's
        serve = f"sh dev.sh; until curl -so /dev/null localhost:{port}; do sleep 0.1; done"
        team.file("serve.sh", serve)
        steps = (f"screenshot 127.0.0.2:{port}", f"screen open 127.0.0.2:{port}", "screen key a")
        line = "; ".join(f"imbridge-chat {step}" for step in steps)
        await team.sender.mentions(f"!sh serve.sh; {line}")
        for reason in ("contacts", "contacts", "key a"):
            card = await team.next_card()
            assert reason in card.text
            assert "Xvfb" not in [process.name() for process in team.processes()]
            await team.approver.clicks(card, "Approve" if reason == "key a" else "Deny")
        await team.hears("Done: key a")


async def test_an_address_that_is_not_the_tasks_own_is_a_fetch(team, port):
    async with web_server() as server, owners_proxy() as proxy:
        team.owner.env |= dict.fromkeys(("http_proxy", "https_proxy"), f"http://{proxy.address}")
        team.owner.env["no_proxy"] = "127.0.0.1"
        team.with_git().settings |= {"level": "contained", "allow_hosts": [server.address]}
        await team.start()

        await team.sender.mentions(f"!imbridge-chat screenshot {server.address}/admin")
        card = await team.next_card()
        assert f"http://{server.address}/admin" in card.text
        await team.approver.clicks(card, "Deny")
        await team.hears("denied it")
        assert server.requests == []

        await team.sender.mentions("!imbridge-chat screenshot --no-post http://docs.example/a")
        for reason in ("contacts", "is not listed"):
            card = await team.next_card()
            assert reason in card.text
            await team.approver.clicks(card, "Approve")
        await team.hears("HTTP 200")
        assert all("docs.example" in request for request in proxy.requests)
        assert not any(message.file for message in team.chat.posted)

    await team.sender.mentions("!sh dev.sh; imbridge-chat screenshot file:///etc/passwd")
    await team.hears("Only http: and https:")
    await team.sender.mentions(f"!imbridge-chat screenshot localhost:{port}/orders.zip")
    await team.hears("is a download")
    await team.sender.mentions(f"!imbridge-chat screenshot --desktop --full localhost:{port}")
    whole = await next_picture(team, "page.png")
    assert (whole.width, whole.height > 1200, whole.getpixel((2, 2))) == (1280, True, BLUE)
