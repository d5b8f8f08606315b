"""As someone first tries it: from the wheel, with no Node.js, no chat account and no agent."""

import shutil

from playwright.async_api import expect

from tests.console.browser import Browser
from tests.owner import Owner, Terminal
from tests.package import as_wheel, copy_source, install
from tests.tools import free_port, need_bubblewrap

CTRL_D = "\x04"


async def test_the_wheel_serves_it_beside_the_terminal_chat(chromium, tmp_path):
    need_bubblewrap()
    source, venv, owner = copy_source(tmp_path / "source"), tmp_path / "venv", Owner(tmp_path)
    install(as_wheel(source), venv)
    shutil.rmtree(source)
    owner.link(venv / "bin/imbridge")
    for name in ("node", "npm"):
        (owner.bin / name).unlink(missing_ok=True)  # a link to the real one
        owner.install(name, "exit 127")
    owner.write(f"[console]\nport = {free_port()}\n")
    (report := owner.project / "report.csv").write_text("stale")

    with Terminal(owner) as chat, Terminal(owner) as shell:
        chat.type("imbridge connect\n")
        await chat.shows("`imbridge console` in another terminal")
        await chat.shows("> ")
        shell.type("imbridge console\n")
        link = await shell.shows(r"http://\S+(?=\s)")
        await shell.ends()

        async with Browser(chromium) as browser:
            page = await browser.page()
            await page.goto(link)
            await page.locator("#use-link").tap()
            await chat.shows("has signed in to the console as you")
            chat.type(await page.locator("#no-vote code").inner_text() + "\n")
            await chat.shows("can now decide cards")

            await page.locator("#tab-new").tap()
            await page.get_by_label("What should the agent do?").fill("!rm -v report.csv")
            await page.get_by_role("button", name="Start task").tap()
            await chat.shows("A card is waiting")
            assert report.exists()
            await page.get_by_role("button", name="Approve").tap()
            await expect(page.locator("#transcript .output")).to_have_text("removed 'report.csv'")
            await chat.shows("Approved by")
        assert not report.exists()
        assert not browser.faults
        chat.type(CTRL_D)
        await chat.ends()
