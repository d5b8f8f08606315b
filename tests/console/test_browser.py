"""The screens in Chromium, at a phone's size unless a test says otherwise."""

import asyncio
import re
from pathlib import Path

from playwright.async_api import expect

from tests.console.browser import DESKTOP
from tests.conversation import Hold, allow, direct_reply_to, reply_to, waiting_delete
from tests.fakes.forge import hosted
from tests.team import eventually, run, say, task_of, tool

PNG = b"\x89PNG\r\n\x1a\n" + bytes(2_000_000)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name).first


async def shows(page, text):
    await expect(page.locator("body")).to_contain_text(text, use_inner_text=True)


async def test_a_phone_signs_in_and_decides_cards(team, console, browser):
    team.settings["level"] = "read-only"
    await team.start()
    page, address = await browser.page(), await console.link(team.approver)
    await page.goto(console.url)
    await shows(page, "imbridge console --as PERSON")
    await page.goto(address)
    await expect(page).to_have_url(f"{console.url}/")
    assert not team.audit("device")  # a preview of the link does not use it up
    await button(page, "Sign in on this device").tap()
    await shows(page, "No card waits for you.")

    edit = tool("Edit", file_path="README.md", old_string="shop", new_string="store")
    await team.sender.mentions(edit + run("rm README.md"))
    card = await team.next_card()
    await expect(page.locator(".card .added").last).to_have_text("+A store.")
    await expect(page.locator(".card")).to_contain_text(f"Asked by{team.sender.id}")
    await expect(page).to_have_title("(1) Cards · imbridge")
    await expect(button(page, "Approve")).to_have_count(0)
    await console.confirm(team.approver, await page.locator("#no-vote code").inner_text())
    await button(page, "Approve").tap()
    await team.shows(card, f"Approved by {team.approver.id}")

    card = await team.next_card()
    await expect(page.locator(".card .code")).to_have_text("rm README.md")
    await page.get_by_label("Reason, if you deny").fill("we need it")
    await button(page, "Deny").tap()
    await team.shows(card, "we need it")
    await team.hears("denied it: we need it")
    assert (team.project / "README.md").read_text() == "A store.\n"
    await shows(page, "No card waits for you.")


async def test_a_click_in_the_chat_races_one_in_the_console(team, browser):
    await team.start()
    page = await browser.signed_in(team.approver)
    for first in ("chat", "console"):
        report, card = await waiting_delete(team)
        votes = asyncio.Queue()
        await page.route("**/ui/vote", votes.put, times=1)
        await button(page, "Approve").tap()
        on_its_way = await votes.get()
        if first == "chat":
            await team.second_approver.clicks(card, "Deny")
            await on_its_way.continue_()
            await expect(page.locator("#toast .bad")).to_contain_text("already")
            await team.hears("denied it")
        else:
            await on_its_way.continue_()
            await expect(page.locator("#toast")).to_have_text("Approved.")
            assert "already" in await team.second_approver.is_refused(card, "Deny")
            await team.settle()
        assert report.exists() == (first == "chat")
        await expect(page.locator(".card")).to_have_count(0)
    assert [each["outcome"] for each in team.audit("decision")] == ["denied", "approved"]


async def test_a_tap_that_lands_on_a_card_as_it_appears_decides_nothing(team, browser):
    await team.start()
    page = await browser.signed_in(team.approver)
    await page.evaluate(
        """new MutationObserver((_, observer) => {
            const approve = document.querySelector(".card .primary");
            if (!approve) return;
            observer.disconnect();
            approve.click();
        }).observe(document.body, {childList: true, subtree: true})"""
    )
    report, _ = await waiting_delete(team)
    await button(page, "Deny").tap()
    await eventually(lambda: team.audit("decision"))
    assert [each["outcome"] for each in team.audit("decision")] == ["denied"]
    assert report.exists()


async def test_a_task_from_its_start_to_its_pull_request(team, browser, tmp_path):
    async with hosted("github", tmp_path) as forge:
        await forge.publish(team.with_git().project)
        team.settings |= {"forge": forge.settings(poll_seconds=3600), "check": "cat fix.txt"}
        await team.start()
        page = await browser.signed_in(team.approver)
        await link(page, "New task").tap()
        fix = tool("Write", file_path="fix.txt", content="fixed\n")
        await page.get_by_label("What should the agent do?").fill(fix + run("cat README.md"))
        await button(page, "Start task").tap()
        await link(page, "Check passed").wait_for()
        await page.locator("summary", has_text="cat README.md").tap()
        await expect(page.locator("details[open] .output")).to_have_text("A shop.")

        extra = tool("Write", file_path="extra.txt", content="extra\n")
        await page.get_by_label("Reply").fill(extra)
        photo = {"name": "bug.png", "mimeType": "image/png", "buffer": PNG}
        await page.get_by_label("Attach photos or files").set_input_files(photo)
        await shows(page, "📎 bug.png")
        await button(page, "Send").tap()
        await expect(page.locator("li.ended")).to_have_count(2)
        await expect(page.locator("details[open] .output")).to_have_text("A shop.")
        await expect(page.get_by_label("Reply")).to_have_value("")
        kept = Path(re.search("Attached file: (.*)", team.agent.prompts[-1])[1])
        assert kept.read_bytes() == PNG

        await link(page, "Changes").tap()
        await expect(page.locator(".file .name")).to_have_text(["extra.txt", "fix.txt"])
        await button(page, "Undo last turn").tap()
        await shows(page, "Undone: extra.txt")
        await link(page, "Changes").tap()
        await expect(page.locator(".file .added")).to_have_text(["+fixed"])
        await button(page, "Open pull request").tap()
        await page.get_by_text("Read its diff").tap()
        await expect(page.locator(".card .added")).to_have_text("+fixed", use_inner_text=True)
        assert [*await forge.branches()] == ["main"]
        await button(page, "Approve").tap()
        await expect(link(page, "Pull request #")).to_have_attribute("href", re.compile("/pull/"))
        assert len(await forge.branches()) == 2


async def test_typing_survives_updates_and_reloads_while_a_turn_is_followed(team, browser):
    hold = Hold(team)
    await team.start()
    page = await browser.signed_in(team.sender)
    ask = tool("Ask", text="Which colour?", options=["Red", "Blue"], multiple=False)
    await team.sender.mentions(run(hold.command) + ask * 2 + say("**Nearly** there") + "WAIT{600}")
    await link(page, "Tasks").tap()
    await page.locator(".rows a").tap()
    await expect(page.locator(".called .chip")).to_have_text("running")
    reply = page.get_by_label("Reply")
    await reply.press_sequentially("half a")
    await hold.release()
    await button(page, "Blue").wait_for()
    await page.keyboard.type(" thought")
    await expect(reply).to_have_value("half a thought")

    await button(page, "Blue").tap()
    await expect(page.locator(".proposed .chip")).to_have_text(["answered", "waiting"])
    await page.get_by_label("Answer in your own words").fill("green")
    await page.reload()
    await expect(reply).to_have_value("half a thought")
    await page.locator(".card").get_by_role("button", name="Send").tap()
    await expect(page.locator("#draft .bold")).to_have_text("Nearly")
    assert team.agent.received[-2:] == ["Blue", "green"]

    await button(page, "Stop").tap()
    await team.hears(f"Stopped by {team.sender.id}")
    await expect(page.locator("li.ended")).to_contain_text("stopped")
    await expect(page.locator(".said")).to_have_text(["Nearly there"])
    await expect(button(page, "Stop")).to_have_count(0)


async def test_a_cut_stream_a_restart_and_a_proxy_that_holds_streams_back(team, console, browser):
    await team.start()
    page = await browser.signed_in(team.approver)
    task = task_of(await reply_to(team, team.approver, say("one"), "one"))
    await page.goto(f"{console.url}/tasks/{task}")
    streams = team._bridge.console._console._streams._streams
    await eventually(lambda: any(each.task == task for each in streams))
    for stream in streams:
        if stream.is_open:
            stream.request.transport.abort()
    await reply_to(team, team.approver, say("two"), "two")
    await expect(page.locator(".said")).to_have_text(["one", "two"])

    await team.approver.mentions("!rm README.md")
    await button(page, "Approve").wait_for()
    await team.stop()
    await shows(page, "No connection to the bridge")
    await page.get_by_label("Reply").fill(say("three"))
    await button(page, "Send").tap()
    await shows(page, "Try again: nothing happens twice")

    await page.route("**/ui/stream*", lambda route: None)
    await team.start()
    await expect(page.locator("#offline")).to_be_hidden()
    await expect(page.locator(".card")).to_have_count(0)
    await button(page, "Send").tap()
    await expect(page.locator(".said")).to_have_text(["one", "two", "three"])
    await reply_to(team, team.approver, say("four"), "four")
    await expect(page.locator(".said")).to_have_text(["one", "two", "three", "four"])
    assert (team.project / "README.md").exists()


async def test_an_agents_text_never_becomes_markup(team, console, browser):
    markup = '"><img src=x onerror=alert(1)><form id=planted hx-post=/ui/vote hx-trigger=load>'
    await team.with_git().start()
    page = await browser.signed_in(team.approver)
    links = "![x](http://127.0.0.1:9/x.png) [y](javascript:alert(1)) [z](/health)"
    script = tool("Write", file_path="<img src=x>.txt", content=markup) + run("cat *.txt")
    task = task_of(
        await reply_to(team, team.approver, markup + script + say(markup + links), "img")
    )
    await team.approver.mentions(tool("Ask", text=markup, options=[markup], multiple=False))
    await team.sender.mentions(f"!rm '{markup}'")
    await expect(page.locator(".card")).to_have_count(2)

    for path in ("/", "/tasks", f"/tasks/{task}", f"/tasks/{task}/changes", "/audit"):
        await page.goto(console.url + path)
        await shows(page, "<img src=x")
        planted = "#main img, #planted, [hx-post], [onerror], .prose a:not([href^='http'])"
        await expect(page.locator(planted)).to_have_count(0)
    assert not team.audit("decision")


async def test_another_page_on_this_machine_gets_nothing(team, console, browser):
    """As an agent's development server would be, which its person is asked to look at."""
    await team.start()
    page = await browser.signed_in(team.approver)
    token, heard = await page.evaluate("localStorage.token"), []
    report, card = await waiting_delete(team)

    async def serve(reader, writer):
        heard.append((await reader.read(10_000)).decode())
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>An app")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        other = f"http://localhost:{server.sockets[0].getsockname()[1]}"
        await page.goto(f"{console.url}/?url={other}&gatewayUrl={other}&token=x")
        await button(page, "Approve").wait_for()
        assert not heard
        await page.goto(other)
        outcomes = await page.evaluate(
            """async ([url, vote]) => {
                const body = new URLSearchParams({token: vote}), post = {method: "POST", body};
                await fetch(`${url}/ui/vote`, {...post, mode: "no-cors", credentials: "include"})
                    .catch(() => {});
                const socket = new WebSocket(url.replace("http", "ws") + "/ui/stream");
                const opened = new Promise((done) => {
                    socket.onopen = () => done("opened");
                    socket.onerror = () => done("refused");
                });
                const read = fetch(`${url}/ui/`).then(() => "read", () => "refused");
                return [localStorage.length, document.cookie, await opened, await read];
            }""",
            [console.url, card.buttons["Approve"]],
        )
    assert outcomes == [0, "", "refused", "refused"]
    assert not re.search(f"(?i)cookie:|{token}", "".join(heard))
    assert report.exists()
    rebound = await page.goto(console.url.replace("localhost", "rebind.test"))
    assert rebound.status == 403


async def test_schedules_spending_audit_and_health(team, console, browser):
    allow(team, "sh", "wake.sh")
    team.file("wake.sh", "imbridge-chat wake 2h 'water the plants'")
    await team.start()
    await reply_to(team, team.sender, "!sh wake.sh", "wakes up")
    await direct_reply_to(team, team.approver, say("spent"), "spent")
    page, lost = await browser.signed_in(team.approver), await console.sign_in(team.sender)

    async def visit(name):
        await link(page, "More").tap()
        await link(page, name).tap()
        await expect(page.get_by_role("heading", level=1)).to_have_text(name)

    await visit("Schedules")
    await shows(page, "water the plants")
    await page.get_by_role("button", name="Cancel").tap()
    await shows(page, "Nothing is scheduled.")

    await visit("Spending")
    await expect(page.locator(".columns rect")).to_have_count(7)
    await link(page, "Person").tap()
    await expect(page.locator("tbody th")).to_contain_text([team.approver.id, team.sender.id])
    await expect(page.locator("tfoot td")).to_have_text(["2", "120", "$0.01"])

    await visit("Audit log")
    await shows(page, "The chain is whole")
    await page.get_by_text("Filters").tap()
    await page.get_by_label("Kind").select_option("admin")
    await button(page, "Apply").tap()
    await expect(page.locator(".records .gist")).to_contain_text(["cancel"])

    await visit("Health")
    await shows(page, "connected")
    await button(page, "Pause").tap()
    await reply_to(team, team.sender, "!ls", "paused")
    await expect(page.locator(".figures dd").last).to_have_text("1")
    await button(page, "Resume").tap()
    await team.hears("README.md")
    await button(page, f"Sign out {await lost.id()}").tap()
    await shows(page, "is signed out")
    assert (await lost.get("/")).status == 401
    await team.cli("users", "remove", team.approver.id)
    await shows(page, "This device is not signed in.")


async def test_every_screen_fits_reloads_and_goes_back(team, console, browser):
    await team.start()
    task = task_of(await reply_to(team, team.approver, f"find {'x' * 300} {say('y' * 300)}", "yyy"))
    await reply_to(team, team.sender, f"other {say('second')}", "second")
    await team.sender.mentions(f"!rm {'z' * 300}")
    page = await browser.signed_in(team.approver, confirmed=False, color_scheme="dark")
    await link(page, "Tasks").tap()
    await page.get_by_label("Search tasks").press_sequentially("find")
    await expect(page.locator(".rows li")).to_have_count(1)
    await page.locator(".rows a").tap()
    await expect(page).to_have_url(f"{console.url}/tasks/{task}")
    await page.get_by_label("Reply").wait_for()
    await page.go_back()
    await expect(page.get_by_label("Search tasks")).to_have_value("find")
    await expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")

    paths = ("", "tasks", f"tasks/{task}", f"tasks/{task}/changes", "tasks/none", "new")
    for path in (*paths, "schedules", "spending", "audit", "health", "more"):
        await page.goto(f"{console.url}/{path}")
        heading = await page.locator("#heading").inner_text()
        assert await page.evaluate("document.documentElement.scrollWidth") <= 390, path
        unnamed = r"(?m)- (?:button|link|textbox|searchbox|combobox|checkbox|img|navigation):?$"
        assert not re.findall(unnamed, await page.locator("body").aria_snapshot()), path
        await page.locator("#tab-new" if path != "new" else "#tab-tasks").tap()
        await expect(page.locator("#heading")).not_to_have_text(heading)
        await page.go_back()
        await expect(page.locator("#heading")).to_have_text(heading)


async def test_a_desktop_in_chinese_by_keyboard(team, browser):
    await team.start()
    page = await browser.signed_in(team.approver, DESKTOP, locale="zh-CN")
    report, card = await waiting_delete(team)
    await expect(page.locator("#app:not(.settling) .card h2")).to_contain_text("审批")
    await page.get_by_label("拒绝的理由").focus()
    await page.keyboard.type("不要删")
    await page.keyboard.press("Enter")
    await team.shows(card, "Denied by U1002: 不要删")

    await waiting_delete(team)
    await expect(page.locator("#app:not(.settling) .card")).to_have_count(1)
    await page.get_by_label("拒绝的理由").focus()
    while await page.evaluate("document.activeElement.className") != "primary":
        await page.keyboard.press("Tab")
    await page.keyboard.press("Space")
    await eventually(lambda: not report.exists())

    await link(page, "更多").press("Enter")
    await expect(page.get_by_role("heading", name="更多")).to_be_focused()
    await button(page, "English").press("Enter")
    await expect(page.locator("html")).to_have_attribute("lang", "en")
    await link(page, "Audit log").wait_for()
