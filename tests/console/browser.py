"""Debian's Chromium, driven by Playwright, as a phone or a desktop."""

import re
import shutil
import subprocess
import time
from contextlib import AsyncExitStack, contextmanager

from playwright.async_api import async_playwright, expect

from tests.fakes.chat import DEADLINE
from tests.tools import clean_environment

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}

_FLAGS = (
    *("--headless", "--remote-debugging-port=0", "--no-sandbox", "--no-first-run"),
    *("--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server", "--no-startup-window"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    # No name leads off this machine, and one stands in for DNS rebinding.
    "--host-resolver-rules=MAP rebind.test 127.0.0.1, MAP * ~NOTFOUND, "
    "EXCLUDE localhost, EXCLUDE 127.0.0.1",
)

expect.set_options(timeout=DEADLINE * 1000)


@contextmanager
def running_chromium(folder):
    """Gives the address to drive it at."""
    command = (shutil.which("chromium"), *_FLAGS, f"--user-data-dir={folder / 'profile'}")
    log, env = folder / "log", clean_environment(folder / "home")
    with log.open("w") as output, subprocess.Popen(command, env=env, stderr=output) as process:
        try:
            deadline = time.monotonic() + DEADLINE
            while not (found := re.search(r"listening on (ws://\S+)\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield found[1]
        finally:
            process.terminate()


class Browser:
    def __init__(self, address, console=None):
        self.faults = []  # errors of scripts, breaches of the page's policy, and outside requests
        self._address = address
        self._console = console
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        playwright = await self._stack.enter_async_context(async_playwright())
        self._browser = await playwright.chromium.connect_over_cdp(self._address)
        return self

    async def __aexit__(self, *error):
        await self._stack.aclose()

    async def page(self, device=PHONE, **options):
        context = await self._browser.new_context(**device, **options)
        self._stack.push_async_callback(context.close)
        context.set_default_timeout(DEADLINE * 1000)
        context.on("request", self._note_request)
        page = await context.new_page()
        page.on("pageerror", self.faults.append)
        page.on("console", lambda m: "Security Policy" in m.text and self.faults.append(m.text))
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    async def signed_in(self, user, device=PHONE, *, confirmed=True, **options):
        page = await self.page(device, **options)
        await page.goto(await self._console.link(user))
        await page.locator("#use-link").click()
        line = await page.locator("#no-vote code").inner_text()
        if confirmed:
            await self._console.confirm(user, line)
            await expect(page.locator("#no-vote")).to_be_hidden()
        return page

    def _note_request(self, request):
        if not re.match(r"http://(localhost|127\.0\.0\.1|rebind\.test):", request.url):
            self.faults.append(request.url)
