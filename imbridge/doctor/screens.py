"""Check what pictures of pages, the private display and the real screen need."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from imbridge.config.model import Project
from imbridge.doctor.report import warning
from imbridge.ports.chat import Finding
from imbridge.runner.launcher import sandbox_problem
from imbridge.runner.screen import needs

_FONTS = {
    "Latin letters": (":lang=en", "fonts-dejavu-core"),
    "Chinese": (":lang=zh-cn", "fonts-wqy-microhei"),
    "emoji": (":color=true", "fonts-noto-color-emoji"),
}
_ACCESSIBILITY_BUS = Path("/usr/share/dbus-1/services/org.a11y.Bus.service")
_SCOPED_SOCKETS = (6, 12)  # the first Linux whose Landlock shuts out abstract sockets


def check_screens(project: Project) -> Iterator[Finding]:
    has_display, no_sandbox = project.screen == "private", sandbox_problem(project)
    if (has_display or project.real_screen) and not needs.has_extra():
        yield Finding(False, "screens need the `desktop` extra", needs.EXTRA)
    if has_display and no_sandbox:
        yield Finding(False, "the private display runs only in a sandbox", str(no_sandbox))
    elif has_display:
        yield from _check_display(project)
    if not no_sandbox:
        for finding in _check_pages():
            # Whoever has not asked for screens gets no warning about them.
            optional = Finding(True, f"optional: {finding.text} ({finding.fix})")
            yield finding if finding.ok or has_display else optional
    if project.real_screen:
        yield from _check_real_screen(project)


def _check_pages() -> Iterator[Finding]:
    if not (browser := needs.find(needs.BROWSER)):
        yield warning("there is no Chromium to show pages", needs.install(needs.BROWSER))
    elif browser.startswith("/snap/") or os.path.realpath(browser).endswith("/snap"):
        fix = "Install Chromium or Google Chrome from a .deb or .rpm, and put it first on PATH."
        yield warning(f"{browser} is a snap, which cannot start in the sandbox", fix)
    else:
        yield Finding(True, f"{browser} can take pictures of pages")
    if not (lister := needs.find("fc-list")):
        packages = (package for _, package in _FONTS.values())
        yield warning("fontconfig is missing", needs.install("fontconfig", *packages))
        return
    for script, (pattern, package) in _FONTS.items():
        if not subprocess.run([lister, pattern], capture_output=True, check=False).stdout:
            yield warning(f"no font has {script}, so pictures show boxes", needs.install(package))


def _check_display(project: Project) -> Iterator[Finding]:
    yield _check_programs("the private display", needs.FOR_DISPLAY)
    if not (needs.find(needs.BUS) and _ACCESSIBILITY_BUS.exists()):
        fix = needs.install(needs.BUS, "at-spi2-core")
        yield warning("elements cannot be found by name without the accessibility bus", fix)
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if kernel < _SCOPED_SOCKETS and project.listed_hosts is None:
        text = "before Linux 6.12, a sandbox with an open network can reach this machine's X server"
        yield warning(text, 'Set `allow_hosts`, or level = "contained".')


def _check_real_screen(project: Project) -> Iterator[Finding]:
    if reason := needs.why_no_real_screen():
        fix = "Start imbridge in an X11 session, or remove `real_screen`."
        yield Finding(False, str(reason), fix)
    elif project.approvals_on_another_device:
        yield _check_programs("input on the real screen", needs.FOR_INPUT)
        text = "an approved click or key on the real screen can do all that you can"
        yield warning(text, "Keep the chat and the console signed out on that screen.")
    else:
        yield Finding(
            True, f"the real screen {os.environ['DISPLAY']} gives pictures, and takes no input"
        )


def _check_programs(what: str, names: tuple[str, ...]) -> Finding:
    if missing := [name for name in names if not needs.find(name)]:
        return Finding(False, f"{what} needs {', '.join(missing)}", needs.install(*missing))
    return Finding(True, f"{what} has {', '.join(names)}")
