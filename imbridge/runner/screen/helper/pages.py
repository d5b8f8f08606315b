"""Load a page in the browser, and take its picture."""

import base64

from . import Failed, Json, Picture
from .browser import Browser

_PHONE = {"width": 390, "height": 844, "deviceScaleFactor": 2, "mobile": True}
_DESKTOP = {"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": False}
_TALLEST = 4000  # CSS pixels; at a phone's scale, the most that models take
_LOAD_SECONDS = 20
_QUIET_SECONDS = 3  # a page that polls is never quiet
_MOST_ERRORS = 5


class Tab:
    """One page, and what happens in it while it loads."""

    def __init__(self, browser: Browser, **window: object) -> None:
        self._browser = browser
        self.target = browser.call(
            "Target.createTarget", url="about:blank", browserContextId=browser.profile, **window
        )["targetId"]
        attached = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)
        self._session = attached["sessionId"]
        self._reached: set[str] = set()  # stages of the latest document's life
        self._status = 0
        self._errors: list[str] = []

    def call(self, method: str, **params: object) -> Json:
        return self._browser.call(method, self._session, **params)

    def load(self, url: str) -> str:
        """Returns what the agent should know about the page."""
        for domain in ("Page", "Network", "Runtime"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self._browser.on_event = self._note
        went = self.call("Page.navigate", url=url)
        if went.get("isDownload"):
            raise Failed("That address is a download, and no page.")
        # An HTTP error with no body has both, and Chromium's page for it is worth a picture.
        if (error := went.get("errorText")) and self._status < 400:
            raise Failed(f"The page could not be loaded: {error}")
        if loaded := self._await("load", _LOAD_SECONDS):
            self._await("networkIdle", _QUIET_SECONDS)
        title = self._browser.call("Target.getTargetInfo", targetId=self.target)["targetInfo"]
        lines = [f"HTTP {self._status}, with the title {title['title'][:200]!r}."]
        lines += [] if loaded else [f"It was still loading after {_LOAD_SECONDS} s."]
        return "\n".join((*lines, *(f"Error in the page: {each}" for each in self._errors)))

    def detach(self) -> None:
        """Or its events would pile up, with nobody to read them."""
        self._browser.call("Target.detachFromTarget", sessionId=self._session)

    def _await(self, stage: str, seconds: float) -> bool:
        if stage not in self._reached:
            self._browser.wait(lambda _: stage in self._reached, seconds)
        return stage in self._reached

    def _note(self, event: Json) -> None:
        params = event["params"]
        is_main = params.get("frameId") == self.target
        match event["method"]:
            case "Page.lifecycleEvent" if is_main and params["name"] == "init":
                self._reached.clear()
            case "Page.lifecycleEvent" if is_main and self._status:
                self._reached.add(params["name"])
            case "Network.responseReceived" if is_main and params["type"] == "Document":
                self._status = params["response"]["status"]
            case "Page.javascriptDialogOpening":  # which would hold up the page
                self._browser.send("Page.handleJavaScriptDialog", self._session, accept=False)
            case "Runtime.exceptionThrown" if len(self._errors) < _MOST_ERRORS:
                details = params["exceptionDetails"]
                text = details.get("exception", {}).get("description") or details["text"]
                self._errors.append(text.partition("\n")[0][:300])


def photograph(browser: Browser, url: str, *, desktop: bool, full: bool) -> Picture:
    tab, device = Tab(browser), _DESKTOP if desktop else _PHONE
    tab.call("Emulation.setDeviceMetricsOverride", **device)
    tab.call("Emulation.setScrollbarsHidden", hidden=True)
    report, area = tab.load(url), {}
    if full:
        size = tab.call("Page.getLayoutMetrics")["cssContentSize"]
        scale = min(1, device["width"] / max(size["width"], 1))  # a wide page is shrunk to fit
        if size["height"] > (tallest := _TALLEST / scale):
            report += "\nThe page is longer than the picture."
        clip = {**size, "height": min(size["height"], tallest), "scale": scale}
        area = {"clip": clip, "captureBeyondViewport": True}
    return Picture(base64.b64decode(tab.call("Page.captureScreenshot", **area)["data"]), report)
